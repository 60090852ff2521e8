"""A side view of the valley, with an animation of the car."""

from collections.abc import Sequence

import numpy as np

from sarsalab.notebook.experiments import experiment
from sarsalab.notebook.figures import BLUE, GREEN, GREY, ORANGE, RED, TEXT_COLOR, show_svg
from sarsalab.notebook.kernel import CellError, words, yours

from .state_space import X_MAX, X_MIN

ACTION_KEYS = "<.>"  # how a plan spells each action
START_POSITION = -0.5
STEPS_PER_SECOND = 35
PAUSE_FRAMES = 35  # between the last step and the animation's restart
CAR_SVG = (
    f'<path d="M-17-6v-7l7-2l4-7h12l5 7l6 2v7z" fill="{RED}"/>'
    '<path d="M-7-15l3-5h9l3 5z" fill="white"/>'
    f'<circle cx="-9" cy="-5" r="4.5" fill="{TEXT_COLOR}"/>'
    f'<circle cx="9" cy="-5" r="4.5" fill="{TEXT_COLOR}"/>'
)


def show_valley() -> None:
    """Draw the valley, with the car at its start position."""
    [(x, y)] = _convert_to_pixels(np.array([START_POSITION]))
    start_label = _render_text(x, y - 40, words("start", "起点"))
    wall_label = _render_text(75, 60, words("wall", "左墙"))
    car = f'<g transform="translate({x:.1f} {y:.1f})">{CAR_SVG}</g>'
    alt = words(
        "A car in a valley, between a wall on the left and a flag on the right hill.",
        "山谷中的小车：左边是墙，右边的山顶上有旗子。",
    )
    _show_scene(start_label + wall_label + car, alt)


@experiment("mountain_car_step")
def drive(plan: str) -> None:
    """Drive from x = -0.5 with your `mountain_car_step`, and animate the result.

    Args:
        plan: One character per step: < pushes left, . coasts, > pushes right. Spaces are ignored.

    Raises:
        CellError: If `plan` is empty or contains another character.
    """
    keys = "".join(str(plan).split())
    if not keys or set(keys) - set(ACTION_KEYS):
        raise CellError(words("Write the plan with < . >", "请用 < . > 写出驾驶方案。"))
    mountain_car_step = yours("mountain_car_step")
    positions = [START_POSITION]
    velocity = 0.0
    for key in keys:
        position, velocity, _, done = mountain_car_step(
            positions[-1], velocity, ACTION_KEYS.index(key)
        )
        positions.append(position)
        if done:
            break
    show_animation(positions)


def show_animation(positions: Sequence[float]) -> None:
    """Display an episode as an SVG animation, which the browser plays without rendered frames."""
    steps = len(positions) - 1
    max_position = max(positions)
    if max_position >= X_MAX:
        outcome = words(f"At the flag in {steps} steps!", f"{steps} 步到达旗子！")
    else:
        outcome = words(
            f"No flag after {steps} steps. Furthest: x = {max_position:.2f}",
            f"走了 {steps} 步，没有到达。最远到 x = {max_position:.2f}",
        )
    # A dot per step shows the episode in viewers that do not play animations.
    points = _convert_to_pixels(np.array(positions, dtype=float))
    trail = "".join(f'<circle cx="{x:.1f}" cy="{y + 7:.1f}" r="1.6"/>' for x, y in points)
    content = (
        f'<g fill="{BLUE}" opacity=".5">{trail}</g>'
        f"<g>{CAR_SVG}{_render_motion(positions)}</g>{_render_text(290, 28, outcome)}"
    )
    _show_scene(content, words("The car drives. ", "小车在行驶。") + outcome)


def _render_motion(positions: Sequence[float]) -> str:
    """Return the SVG elements that move their parent along the road and tilt it to the slope."""
    frames = np.pad(np.array(positions, dtype=float), (0, PAUSE_FRAMES), mode="edge")
    dx, dy = (_convert_to_pixels(frames + 0.01) - _convert_to_pixels(frames - 0.01)).T
    keyframes = {
        "translate": [f"{x:.1f} {y:.1f}" for x, y in _convert_to_pixels(frames)],
        "rotate": [f"{angle:.1f}" for angle in np.degrees(np.arctan2(dy, dx))],
    }
    return "".join(
        f'<animateTransform attributeName="transform" type="{kind}" values="{";".join(values)}" '
        f'dur="{len(frames) / STEPS_PER_SECOND:.2f}s" additive="sum" repeatCount="indefinite"/>'
        for kind, values in keyframes.items()
    )


def _convert_to_pixels(positions: np.ndarray) -> np.ndarray:
    """Return the (x, y) pixel coordinates of the road at each position."""
    return np.column_stack([50 + 300 * (positions - X_MIN), 140 - 80 * np.sin(3 * positions)])


def _show_scene(content: str, alt: str) -> None:
    """Display the SVG elements in `content` in front of the road, the wall and the flag."""
    road = _convert_to_pixels(np.linspace(X_MIN, X_MAX, 80))
    road_points = " ".join(f"{x:.1f},{y:.1f}" for x, y in road)
    wall_x, wall_y = road[0]
    flag_x, flag_y = road[-1]
    tick_positions = np.array([-1.2, -0.9, -0.6, -0.3, 0, 0.5])
    ticks = "".join(
        _render_text(x, 262, f"{position:g}")
        for position, (x, _) in zip(tick_positions, _convert_to_pixels(tick_positions), strict=True)
    )
    show_svg(
        '<svg xmlns="http://www.w3.org/2000/svg" width="610" height="275" viewBox="0 0 610 275" '
        'font-family="sans-serif" font-size="14" text-anchor="middle">'
        '<rect width="610" height="275" fill="white"/>'
        f'<polygon points="{wall_x},245 {road_points} {flag_x},245" fill="{GREEN}" opacity=".15"/>'
        f'<polyline points="{road_points}" fill="none" stroke="{GREEN}" stroke-width="2.5"/>'
        f'<path d="M{wall_x - 3} 245V{wall_y - 60:.0f}" stroke="{GREY}" stroke-width="6"/>'
        f'<path d="M{flag_x} {flag_y:.0f}v-40l24 9l-24 9" fill="{ORANGE}" stroke="{TEXT_COLOR}"/>'
        f"{ticks}{_render_text(595, 262, 'x')}{content}</svg>",
        alt,
    )


def _render_text(x: float, y: float, text: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" fill="{TEXT_COLOR}">{text}</text>'
