"""Figures of the learned values over the state space, and of their greedy policy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from sarsalab.notebook.experiments import experiment, track_progress
from sarsalab.notebook.figures import TEXT_COLOR, create_panels, shown
from sarsalab.notebook.kernel import words, yours

from .learning import TrainedAgent, train_agent
from .state_space import (
    GRID_POSITIONS,
    GRID_VELOCITIES,
    TILING_COUNT_SPEC,
    V_RANGE,
    X_MAX,
    X_MIN,
    FeatureEncoder,
    State,
    compute_features,
    compute_grid_features,
    draw_heat_map,
)
from .valley import show_animation

N_ACTIONS = 3
NEVER_UPDATED = N_ACTIONS  # shown instead of an action for a state whose values are all zero
# By action, and then for NEVER_UPDATED. They differ in lightness, so they work in grayscale too.
POLICY_COLORS = ["#3d8fc4", "#ffffff", "#f5c766", "#b5b5b5"]
SURFACE_STRIDE = 2


@experiment("TileCoder", "semi_gradient_update", n_tilings=TILING_COUNT_SPEC)
def update_once(state: State, alpha: float, n_tilings: Sequence[int]) -> None:
    """Draw how one update, from zero weights towards a target of -1, generalizes to other states.

    Args:
        state: The updated state, as (x, v).
        alpha: The step size.
        n_tilings: The numbers of tilings to compare.
    """
    action = 0
    alt = words(
        "Maps of all states, shaded where one update has changed the value.",
        "状态平面图，阴影处的价值被这一次更新改变。",
    )
    with shown(9.5, 3, alt) as figure:
        panels = create_panels(figure, len(n_tilings), sharey=True)
        for axes, tiling_count in zip(panels, n_tilings, strict=True):
            tile_coder = yours("TileCoder")(tiling_count)
            weights = np.zeros((N_ACTIONS, tile_coder.n_features))
            features = compute_features(tile_coder, state)
            yours("semi_gradient_update")(weights, features, action, -1.0, None, None, True, alpha)
            values = _compute_grid_values(weights, tile_coder)[:, :, action]
            image = draw_heat_map(axes, values, cmap="Blues_r", vmin=-alpha, vmax=0)
            axes.plot(*state, "o", mfc="white", mec=TEXT_COLOR, markersize=4)
            updated_value = yours("q_values")(weights, features)[action]
            axes.set_title(f"n_tilings = {tiling_count}\nq = {updated_value:.2f}")
        figure.colorbar(image, ax=panels, label=words("value after the update", "更新后的价值"))


@experiment("semi_gradient_sarsa")
def show_optimism(steps: Sequence[int]) -> None:
    """Draw the cost-to-go during the first episode, after each number of `steps`."""
    alt = words(
        "Maps of all states, shaded where the first episode has raised the cost.",
        "状态平面图，阴影处的剩余代价在第一个回合中升高。",
    )
    with shown(9.5, 3, alt) as figure:
        panels = create_panels(figure, len(steps), sharey=True)
        agents = [train_agent(1, max_steps=max_steps) for max_steps in steps]
        costs = [_compute_cost_to_go(agent) for agent in agents]
        for axes, cost, agent in zip(panels, costs, agents, strict=True):
            image = draw_heat_map(axes, cost, cmap="Oranges", vmin=0, vmax=np.max(costs))
            [step_count] = agent.steps
            axes.set_title(words(f"After {step_count:g} steps", f"{step_count:g} 步之后"))
        figure.colorbar(image, ax=panels, label=words("cost-to-go", "剩余代价"))


@experiment("semi_gradient_sarsa")
def show_cost_to_go(episodes: Sequence[int], alpha: float = 0.5, seed: int = 0) -> None:
    """Plot the estimated steps to the goal as a surface, after each number of `episodes`."""
    agents = [train_agent(count, alpha=alpha, seed=seed) for count in track_progress(episodes)]
    x, v = np.meshgrid(GRID_POSITIONS[::SURFACE_STRIDE], GRID_VELOCITIES[::SURFACE_STRIDE])
    alt = words(
        "The cost-to-go as a landscape over position and velocity.",
        "剩余代价在位置—速度平面上构成的曲面。",
    )
    with shown(10, 3.8, alt) as figure:
        # These are Axes3D, for which Matplotlib has no type annotations.
        panels: list[Any] = create_panels(figure, len(agents), subplot_kw={"projection": "3d"})
        for axes, agent in zip(panels, agents, strict=True):
            cost = _compute_cost_to_go(agent, SURFACE_STRIDE)
            axes.plot_surface(x, v, cost, cmap="viridis", rasterized=True)
            count = len(agent.steps)
            axes.set_title(words(f"After episode {count}", f"第 {count} 回合之后"), y=0.97)
            axes.set(xlabel=words("position x", "位置 x"), ylabel=words("velocity v", "速度 v"))
            axes.set(xticks=[-1.2, -0.5, 0.5], yticks=[-0.07, 0, 0.07])
            axes.set_box_aspect(None, zoom=0.88)
            axes.view_init(elev=38, azim=-60)
            axes.tick_params(labelsize=8, pad=0)


@experiment("semi_gradient_sarsa", "greedy_rollout")
def show_policy(episodes: int, alpha: float = 0.5, seed: int = 0) -> None:
    """Train for `episodes`, then draw each state's greedy action and one greedy episode."""
    agent = train_agent(episodes, alpha=alpha, seed=seed)
    rng = np.random.default_rng(0)
    policy = _compute_grid_policy(agent, rng)
    positions = np.array(yours("greedy_rollout")(agent.weights, agent.tile_coder, seed))
    # The last difference is not a velocity, because the final position is clipped at the goal.
    velocities = np.diff(positions, prepend=positions[0])[:-1]
    actions = _infer_actions(agent, positions[:-1], velocities, rng)
    labels = [
        words("push left", "向左推"),
        words("coast", "滑行"),
        words("push right", "向右推"),
        words("never updated", "从未更新"),
    ]
    alt = words(
        "A map of the greedy action by position and velocity, and one drive.",
        "各位置和速度下的贪心动作，以及一次行驶。",
    )
    with shown(9.5, 4, alt) as figure:
        left, right = create_panels(figure, 2, width_ratios=(3, 2))
        draw_heat_map(left, policy, cmap=ListedColormap(POLICY_COLORS), vmin=0, vmax=NEVER_UPDATED)
        left.plot(positions[:-1], velocities, color=TEXT_COLOR, lw=2, scalex=False, scaley=False)
        left.plot(positions[0], 0, "o", mfc="white", mec=TEXT_COLOR, mew=2)
        left.set_title(words("The greedy action, and one drive", "贪心动作与一次行驶的轨迹"))
        handles = [
            Patch(fc=color, ec=TEXT_COLOR, label=label)
            for label, color in zip(labels, POLICY_COLORS, strict=True)
        ]
        figure.legend(handles=handles, loc="outside lower left", ncols=len(handles))
        _draw_timeline(right, positions, actions)


@experiment("semi_gradient_sarsa", "greedy_rollout")
def watch(episodes: int, alpha: float = 0.5, seed: int = 0) -> None:
    """Train for `episodes`, then animate your `greedy_rollout`."""
    agent = train_agent(episodes, alpha=alpha, seed=seed)
    show_animation(list(yours("greedy_rollout")(agent.weights, agent.tile_coder, seed)))


def _compute_grid_values(
    weights: np.ndarray, tile_coder: FeatureEncoder, stride: int = 1
) -> np.ndarray:
    """Return the action values of the sample states, indexed by velocity, position and action."""
    q_values = yours("q_values")
    return np.array(
        [
            [np.array(q_values(weights, features)) for features in row]
            for row in compute_grid_features(tile_coder, stride)
        ]
    )


def _compute_cost_to_go(agent: TrainedAgent, stride: int = 1) -> np.ndarray:
    values = _compute_grid_values(agent.weights, agent.tile_coder, stride)
    return -np.asarray(values.max(axis=2))


def _compute_grid_policy(agent: TrainedAgent, rng: np.random.Generator) -> np.ndarray:
    """Return each sample state's greedy action, or `NEVER_UPDATED`."""
    epsilon_greedy = yours("epsilon_greedy")
    values = _compute_grid_values(agent.weights, agent.tile_coder)
    actions = np.array([[epsilon_greedy(q, 0.0, rng) for q in row] for row in values])
    return np.where(values.any(axis=2), actions, NEVER_UPDATED)


def _infer_actions(
    agent: TrainedAgent, positions: np.ndarray, velocities: np.ndarray, rng: np.random.Generator
) -> list[int]:
    """Return the greedy action at each step of a rollout, which itself reports only positions."""
    # The wall stops the car, and rounding can put a difference of positions just out of range.
    velocities = np.where(positions > X_MIN, np.clip(velocities, *V_RANGE), 0.0)
    actions = []
    for state in zip(positions, velocities, strict=True):
        q = np.array(yours("q_values")(agent.weights, compute_features(agent.tile_coder, state)))
        actions.append(yours("epsilon_greedy")(q, 0.0, rng))
    return actions


def _draw_timeline(axes: Axes, positions: np.ndarray, actions: Sequence[int]) -> None:
    """Plot the position against the step, over a background in the color of each action."""
    axes.imshow(
        [actions],
        cmap=ListedColormap(POLICY_COLORS),
        vmin=0,
        vmax=NEVER_UPDATED,
        aspect="auto",
        extent=(0, len(actions), -1.25, 0.6),
        interpolation="nearest",
    )
    axes.plot(positions, color=TEXT_COLOR, lw=2)
    axes.axhline(X_MAX, color=TEXT_COLOR, lw=1, ls="--")
    axes.set(xlabel=words("step", "步"), ylabel=words("position x", "位置 x"))
    axes.set_title(words("The same drive over time", "同一次行驶随时间的变化"))
    axes.text(2, 0.48, words("flag", "旗子"), va="top")
