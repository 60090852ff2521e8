"""Experiments on Gymnasium's CartPole: its features, learning curves, and the trained agent."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple, SupportsFloat

import gymnasium as gym
import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from numpy.typing import ArrayLike

from sarsalab.notebook.dials import UNIT_INTERVAL, between
from sarsalab.notebook.experiments import (
    compute_moving_average,
    expand_settings,
    experiment,
    get_episode_label,
    show_table,
    track_progress,
)
from sarsalab.notebook.figures import (
    BLUE,
    GREY,
    ORANGE,
    TEXT_COLOR,
    VALUE_COLORMAP,
    create_panels,
    show_svg,
    shown,
)
from sarsalab.notebook.kernel import words, yours
from sarsalab.notebook.runs import FastGenerator, remembered

from ...autograder.environments import N_FEATURES, RIGHT, make_cart_pole, stripe_features

TIME_LIMIT = 200  # steps
SMOOTHING_WINDOW = 5
FINAL_EPISODES = 20  # the episodes that the table's means cover
STEPS_PER_SECOND = 50
PAUSE_FRAMES = 40  # between the last step and the animation's restart
TRAINING_SPECS = {"alpha_theta": between(0, 100), "alpha_w": UNIT_INTERVAL, "gamma": UNIT_INTERVAL}
# Heat maps show the states in which the cart is at rest in the center.
GRID_ANGLES = np.linspace(-0.21, 0.21, 48)
GRID_ANGULAR_VELOCITIES = np.linspace(-1.5, 1.5, 48)
EXAMPLE_ANGLE, EXAMPLE_ANGULAR_VELOCITY = 0.04, -0.3


class TrainedAgent(NamedTuple):
    """The result of one run of `actor_critic`.

    Attributes:
        theta: The actor's parameters.
        weights: The critic's parameters.
        steps: The number of steps in each episode.
        last_episode: The state after each step of the last episode.
    """

    theta: np.ndarray
    weights: np.ndarray
    steps: np.ndarray
    last_episode: list[np.ndarray]


class EpisodeRecorder(gym.Wrapper[np.ndarray, int, np.ndarray, int]):
    """Records the states of the latest episode in `states`."""

    def reset(self, **options: Any) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode, discarding the previous one."""
        self.states: list[np.ndarray] = []
        return super().reset(**options)

    def step(self, action: int) -> tuple[np.ndarray, SupportsFloat, bool, bool, dict[str, Any]]:
        """Take a step, and record the next state."""
        result = super().step(action)
        self.states.append(result[0])
        return result


def show_stripes() -> None:
    """Draw three of the tilings, and how many tiles each state shares with an example state."""
    grid_features = _compute_grid_features()
    example_features = stripe_features((0.0, 0.0, EXAMPLE_ANGLE, EXAMPLE_ANGULAR_VELOCITY))
    is_shared = grid_features == example_features
    alt = words(
        "Three tilings of slanted stripes. Together, the stripes of one state single out a patch.",
        "三层倾斜的条纹。一个状态所在的各条条纹叠在一起，圈出了一小块区域。",
    )
    with shown(9.5, 2.6, alt) as figure:
        *tiling_panels, overlay = create_panels(figure, 4, sharey=True)
        for index, axes in enumerate(tiling_panels):
            # The example's stripe is dark, and the others alternate between two light colors.
            color_levels = np.where(is_shared[:, :, index], 4, grid_features[:, :, index] % 2)
            _draw_heat_map(axes, color_levels, cmap="Blues", vmin=-0.3, vmax=6)
            axes.set_title(words(f"tiling {index}", f"第 {index} 层"))
        figure.colorbar(_draw_heat_map(overlay, is_shared.sum(axis=2), cmap="Blues"))
        overlay.set_title(words("tiles shared with the dot", "与黑点共用的瓦片数"))
        for axes in (*tiling_panels, overlay):
            axes.plot(EXAMPLE_ANGLE, EXAMPLE_ANGULAR_VELOCITY, "o", mfc=TEXT_COLOR, mec="white")


@experiment("actor_critic", **TRAINING_SPECS)
def balance(*, runs: int = 2, episodes: int = 50, **settings: Any) -> None:
    """Compare the values of `alpha_theta`, `alpha_w` or `gamma`, whichever is given as a list."""
    configurations = expand_settings(settings)
    curves: dict[str, list[np.ndarray]] = {label: [] for label in configurations}
    for label, seed in track_progress(list(product(configurations, range(runs)))):
        curves[label].append(_train_agent(episodes, seed, **configurations[label]).steps)
    alt = words(
        "Learning curves, one for each setting. The table below has the numbers.",
        "每种设置一条学习曲线，数值见下表。",
    )
    with shown(8, 3.2, alt) as figure:
        axes = figure.subplots()
        for label, run_curves in curves.items():
            smoothed_steps = compute_moving_average(np.mean(run_curves, axis=0), SMOOTHING_WINDOW)
            axes.plot(range(1, episodes + 1), smoothed_steps, label=label)
        axes.axhline(TIME_LIMIT, color=GREY, lw=1, label=words("time limit", "时间上限"))
        axes.set_xlabel(get_episode_label(SMOOTHING_WINDOW))
        axes.set(ylabel=words("steps balanced", "保持平衡的步数"), ylim=(0, 1.05 * TIME_LIMIT))
        figure.legend(loc="outside right center")
    final_episodes = min(FINAL_EPISODES, episodes)
    heading = words(
        f"mean steps, last {final_episodes}, run by run",
        f"各次运行最后 {final_episodes} 回合的平均步数",
    )
    rows = [
        [label, ", ".join(f"{steps[-final_episodes:].mean():.0f}" for steps in run_curves)]
        for label, run_curves in curves.items()
    ]
    show_table(["", heading], rows)


@experiment("actor_critic", **TRAINING_SPECS)
def watch(
    episodes: int = 50,
    alpha_theta: float = 0.3,
    alpha_w: float = 0.5,
    gamma: float = 0.99,
    seed: int = 0,
) -> None:
    """Train your `actor_critic`, animate its last episode, and draw its policy and values."""
    agent = _train_agent(episodes, seed, alpha_theta, alpha_w, gamma)
    _show_animation(agent.last_episode, episode_number=episodes)
    grid_features = _compute_grid_features()
    action_chances = yours("action_chances")
    right_probabilities = [
        [action_chances(agent.theta, features)[RIGHT] for features in row] for row in grid_features
    ]
    state_values = agent.weights[grid_features].sum(axis=2)
    alt = words(
        "Two maps over the pole's angle and its rate of turning.",
        "杆的角度与角速度平面上的两幅图。",
    )
    with shown(9, 3.2, alt) as figure:
        left, right = create_panels(figure, 2, sharey=True)
        figure.colorbar(_draw_heat_map(left, right_probabilities, cmap="PuOr_r", vmin=0, vmax=1))
        figure.colorbar(_draw_heat_map(right, state_values, cmap=VALUE_COLORMAP))
        left.set_title(words("The actor: chance of pushing right", "行动器：向右推的概率"))
        right.set_title(words("The critic: value of the state", "评判器：状态的价值"))


def _train_agent(
    episodes: int, seed: int, alpha_theta: float = 0.3, alpha_w: float = 0.5, gamma: float = 0.99
) -> TrainedAgent:
    settings = (episodes, seed, alpha_theta, alpha_w, gamma)
    return remembered(["actor_critic"], _train_uncached, *settings)


def _train_uncached(
    episodes: int, seed: int, alpha_theta: float, alpha_w: float, gamma: float
) -> TrainedAgent:
    env = EpisodeRecorder(make_cart_pole(TIME_LIMIT))
    env.reset(seed=int(seed))
    rng = FastGenerator(seed)
    theta = np.zeros((2, N_FEATURES))
    weights = np.zeros(N_FEATURES)
    returns = yours("actor_critic")(
        env, theta, weights, stripe_features, episodes, alpha_theta, alpha_w, gamma, rng
    )
    steps = np.asarray(returns, dtype=float)  # every step's reward is 1
    return TrainedAgent(theta, weights, steps, env.states)


def _compute_grid_features() -> np.ndarray:
    """Return the active features, indexed by angular velocity, angle and tiling."""
    return np.array(
        [
            [stripe_features((0, 0, angle, angular_velocity)) for angle in GRID_ANGLES]
            for angular_velocity in GRID_ANGULAR_VELOCITIES
        ]
    )


def _draw_heat_map(axes: Axes, values: ArrayLike, **options: Any) -> AxesImage:
    extent = (*GRID_ANGLES[[0, -1]], *GRID_ANGULAR_VELOCITIES[[0, -1]])
    axes.set_xlabel(words("angle (right is +)", "角度（向右为正）"))
    if axes is axes.figure.axes[0]:
        axes.set_ylabel(words("angular velocity", "角速度"))
    return axes.imshow(values, extent=extent, origin="lower", aspect="auto", **options)


def _show_animation(states: Sequence[np.ndarray], episode_number: int) -> None:
    """Display an episode as an SVG animation, which the browser plays without rendered frames."""
    frames = np.pad(np.array(states), ((0, PAUSE_FRAMES), (0, 0)), mode="edge")
    positions, _, angles, _ = frames.T
    outcome = words(
        f"Episode {episode_number}: balanced for {len(states)} of {TIME_LIMIT} steps",
        f"第 {episode_number} 回合：平衡了 {len(states)} 步（上限 {TIME_LIMIT} 步）",
    )
    show_svg(
        '<svg xmlns="http://www.w3.org/2000/svg" width="560" height="180" '
        'viewBox="-280 -155 560 180" font-family="sans-serif" font-size="14" text-anchor="middle">'
        '<rect x="-280" y="-155" width="560" height="180" fill="white"/>'
        f'<text y="-132" fill="{TEXT_COLOR}">{outcome}</text>'
        f'<path d="M-265-6V16H265V-6" fill="none" stroke="{GREY}" stroke-width="3"/>'
        f"<g>{_render_motion('translate', 100 * positions)}"
        f'<rect x="-24" y="-8" width="48" height="22" rx="4" fill="{BLUE}"/>'
        f'<path d="M0 0V-105" stroke="{ORANGE}" stroke-width="8" stroke-linecap="round">'
        f"{_render_motion('rotate', np.degrees(angles))}</path></g></svg>",
        words("A cart balances a pole. ", "小车托着一根杆。") + outcome,
    )


def _render_motion(transform_type: str, keyframes: np.ndarray) -> str:
    values = ";".join(f"{value:.1f}" for value in keyframes)
    return (
        f'<animateTransform attributeName="transform" type="{transform_type}" '
        f'repeatCount="indefinite" values="{values}" '
        f'dur="{len(keyframes) / STEPS_PER_SECOND:.2f}s"/>'
    )
