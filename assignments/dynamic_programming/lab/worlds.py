"""The lesson's four gridworlds, each derived from one of Gymnasium's models."""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym

GOAL_LABEL = "G"
HOLE_LABEL = "×"
CLIFF_START, CLIFF_GOAL = 36, 47

type Outcome = tuple[float, int, float, bool]  # probability, next state, reward, terminated
type OutcomeTable = list[list[list[Outcome]]]  # indexed by state and action


class Gridworld(NamedTuple):
    """A finite Markov decision process whose states are the cells of a grid, row by row.

    Attributes:
        outcomes: The transition model.
        column_count: The grid's width.
        labels: The text of each special state. `GOAL_LABEL` and `HOLE_LABEL` are terminal.
        arrows: The symbol of each action.
    """

    outcomes: OutcomeTable
    column_count: int
    labels: dict[int, str]
    arrows: str = "←↓→↑"

    @property
    def state_count(self) -> int:
        """The number of states, including the terminal ones."""
        return len(self.outcomes)

    @property
    def row_count(self) -> int:
        """The grid's height."""
        return self.state_count // self.column_count

    def is_terminal(self, state: int) -> bool:
        """Return whether `state` is a goal, a hole or part of the cliff."""
        return self.labels.get(state) in (GOAL_LABEL, HOLE_LABEL)


def make_lake() -> Gridworld:
    """Build Gymnasium's slippery 4 by 4 Frozen Lake."""
    env: Any = gym.make("FrozenLake-v1").unwrapped
    label_by_tile = {b"S": "S", b"H": HOLE_LABEL, b"G": GOAL_LABEL}
    labels = {
        state: label_by_tile[tile]
        for state, tile in enumerate(env.desc.flat)
        if tile in label_by_tile
    }
    outcomes = [list(outcomes_by_action.values()) for outcomes_by_action in env.P.values()]
    return Gridworld(outcomes, column_count=4, labels=labels)


def make_corners() -> Gridworld:
    """Build Sutton and Barto's Example 4.1, with a goal in two corners."""
    goals = (0, 15)

    def get_outcome(state: int, next_state: int) -> Outcome:
        reward = 0.0 if state in goals else -1.0
        return 1.0, next_state, reward, next_state in goals

    outcomes = _build_deterministic_model(["GFFF", "FFFF", "FFFF", "SFFG"], get_outcome)
    return Gridworld(outcomes, column_count=4, labels=dict.fromkeys(goals, GOAL_LABEL))


def make_jumps() -> Gridworld:
    """Build Sutton and Barto's Example 3.5, in which states A and B jump to A′ and B′."""
    jump_outcomes = {1: (1.0, 21, 10.0, False), 3: (1.0, 13, 5.0, False)}

    def get_outcome(state: int, next_state: int) -> Outcome:
        if state in jump_outcomes:
            return jump_outcomes[state]
        reward = -1.0 if next_state == state else 0.0
        return 1.0, next_state, reward, False

    outcomes = _build_deterministic_model(["SFFFF", *["FFFFF"] * 4], get_outcome)
    return Gridworld(outcomes, column_count=5, labels={1: "A", 3: "B", 21: "A′", 13: "B′"})


def make_cliff(random_action_probability: float = 0.0) -> Gridworld:
    """Build the grid of `cliff_walking`, in which a random action may replace the selected one."""
    env: Any = gym.make("CliffWalking-v1").unwrapped
    actions = range(4)

    def list_outcomes(state: int, selected_action: int) -> list[Outcome]:
        if state > CLIFF_START:  # the cliff and the goal
            return [(1.0, state, 0.0, True)]
        outcomes = []
        for action, [(_, next_state, reward, terminated)] in env.P[state].items():
            probability = random_action_probability / len(actions)
            if action == selected_action:
                probability += 1 - random_action_probability
            if probability > 0:
                reward = 0.0 if terminated else float(reward)
                outcomes.append((probability, int(next_state), reward, bool(terminated)))
        return outcomes

    model = [[list_outcomes(state, action) for action in actions] for state in range(len(env.P))]
    labels = dict.fromkeys(range(CLIFF_START + 1, CLIFF_GOAL), HOLE_LABEL)
    labels |= {CLIFF_START: "S", CLIFF_GOAL: GOAL_LABEL}
    return Gridworld(model, column_count=12, labels=labels, arrows="↑→↓←")


GRIDWORLD_FACTORIES: dict[str, Callable[[], Gridworld]] = {
    "corners": make_corners,
    "jumps": make_jumps,
    "lake": make_lake,
    "cliff": make_cliff,
}


def _build_deterministic_model(
    layout: list[str], get_outcome: Callable[[int, int], Outcome]
) -> OutcomeTable:
    """Apply `get_outcome(state, next_state)` to each move of a Frozen Lake that is not slippery."""
    env: Any = gym.make("FrozenLake-v1", desc=layout, is_slippery=False).unwrapped
    return [
        [[get_outcome(state, next_state)] for [(_, next_state, *_)] in outcomes_by_action.values()]
        for state, outcomes_by_action in env.P.items()
    ]
