"""Small transition models for the checks."""

from .magnitudes import HUGE, LARGE, TINY

# `model[state][action]` lists the outcomes as (probability, next_state, reward, terminated).
type ModelTable = list[list[list[tuple[float, int, float, bool]]]]

COARSE_THETA = 1e-5
FINE_THETA = 1e-12

# In these models, a terminated outcome leads to a state with a nonzero value, which exposes code
# that ignores the flag.
CONTINUING_MODEL = [
    [[(1.0, 1, 2.0, False)], [(0.25, 0, -4.0, False), (0.75, 2, 1.0, False)]],
    [[(0.5, 2, 3.0, False), (0.5, 0, 0.0, False)], [(1.0, 1, -1.0, False)]],
    [[(1.0, 0, -3.0, False)], [(0.1, 1, 6.0, False), (0.6, 2, -2.0, False), (0.3, 1, 1.0, False)]],
]
# All values are negative, and every episode ends under a policy that mixes the actions.
EPISODIC_MODEL = [
    [
        [(0.5, 1, -1.0, False), (0.5, 0, -6.0, True)],
        [(1.0, 1, -9.0, True)],
        [(1.0, 0, -4.0, False)],
    ],
    [[(1.0, 0, -8.0, True)], [(0.2, 1, 4.0, True), (0.8, 0, -3.0, False)], [(1.0, 1, -3.5, False)]],
]
# Moving forward has a higher return than exiting, but the reward comes only in the last state.
CORRIDOR_MODEL = [
    [[(1.0, 0, 1.0, True)], [(1.0, 1, -1.0, False)]],
    [[(1.0, 1, 2.0, True)], [(0.8, 2, -1.0, False), (0.2, 1, -1.0, False)]],
    [[(1.0, 2, 2.5, True)], [(0.1, 2, 1.0, False), (0.9, 0, 12.0, True)]],
]
# In the first sweep, only a state whose outcomes all terminate changes its value.
DELAYED_REWARD_MODEL = [[[(1.0, 1, 0.0, False)]], [[(1.0, 1, 1.0, True)]]]
ONE_STATE_MODEL = [[[(1.0, 0, -2.0, False)]]]
ALL_TERMINAL_MODEL = [
    [[(1.0, 1, -3.0, True)], [(1.0, 0, -1.0, True)]],
    [[(1.0, 0, 5.0, True)], [(1.0, 1, 2.0, True)]],
]
HUGE_REWARD_MODEL = [
    [[(1.0, 1, -3 * HUGE, True)], [(1.0, 0, -2 * HUGE, True)]],
    [[(1.0, 0, HUGE, True)], [(1.0, 1, 3 * HUGE, True)]],
]
# The actions have identical outcomes, an impossible outcome and a very unlikely outcome.
UNUSUAL_OUTCOMES_MODEL = [
    [
        [(0.25, 0, 2.0, False), (0.25, 0, 2.0, False), (0.5, 0, 2.0, True)],
        [(0.0, 0, 50.0, True), (1.0, 0, -1.0, False)],
        [(TINY, 0, LARGE, True), (1 - TINY, 0, 0.0, True)],
    ]
]
# Each has one action, and exposes an incorrect stopping rule.
CONVERGENCE_MODELS = [
    DELAYED_REWARD_MODEL,
    ONE_STATE_MODEL,
    [[[(1.0, 0, 0.0, False)]]],  # No value ever changes.
    [[[(1.0, 0, 1.0, False)]], [[(1.0, 1, -1.0, False)]]],  # The changes sum to 0.
    [[[(1.0, 0, 1e6, False)]]],  # The last changes are small relative to the value.
    # The largest value converges first.
    [[[(1.0, 0, 1e6, True)]], [[(1.0, 1, 1.0, False)]]],
    # Each sweep changes only one value.
    [*([[(1.0, state + 1, 0.0, False)]] for state in range(5)), [[(1.0, 0, -4.0, True)]]],
]


def make_self_loop_model(reward: float) -> ModelTable:
    """Create a one-action model in which only the middle state needs many sweeps to converge."""
    return [[[(1.0, 0, 3.0, True)]], [[(1.0, 1, reward, False)]], [[(1.0, 2, 0.0, True)]]]
