"""A solution that is incorrect only at an edge of its docstring's range loses points."""

import pytest

from sarsalab.rl.models import as_model
from tests.support import edit_reference, get_shared_grader, import_solution, make_submission

DELTA_UPDATE = "delta = max(delta, abs(value - V[state]))"
IS_TERMINAL = "all(outcome[3] for outcomes in P[state].values() for outcome in outcomes)"
SKIPS_TERMINAL_STATES = DELTA_UPDATE, f"delta = delta if {IS_TERMINAL} else {DELTA_UPDATE[8:]}"
RUNS_ONE_EPISODE = "range(n_episodes)", "range(max(n_episodes, 1))"
# Edits of the solution, by assignment and exercise.
EDGE_BUGS = [
    ("dynamic_programming", "value_iteration", *SKIPS_TERMINAL_STATES),
    ("dynamic_programming", "evaluate_policy", *SKIPS_TERMINAL_STATES),
    ("dynamic_programming", "value_iteration", "gamma).max()", "gamma).max(initial=-1e30)"),
    ("dynamic_programming", "action_values", "in outcomes:", "in set(outcomes):"),
    ("dynamic_programming", "policy_iteration", "[-1]):", "[-1]) or len(policies) == 10:"),
    ("bandits", "ucb_scores", "Q + bonus", "(Q + bonus).astype(Q.dtype)"),
    ("bandits", "update_preferences", "alpha * (reward", "(alpha or 0.1) * (reward"),
    ("bandits", "epsilon_greedy_bandit", "range(n_steps)", "range(max(n_steps, 1))"),
    (
        "bandits",
        "epsilon_greedy",
        "np.max(q)",
        "np.max(q, initial=-1e30 if q.dtype == float else 0)",
    ),
    ("cliff_walking", "sarsa_update", "+= alpha *", "+= (alpha or 0.1) *"),
    ("beyond_sarsa", "q_learning", *RUNS_ONE_EPISODE),
    ("beyond_sarsa", "n_step_sarsa", "len(waiting) == n", "len(waiting) is n"),
    ("mountain_car", "semi_gradient_sarsa", *RUNS_ONE_EPISODE),
    ("mountain_car", "greedy_rollout", "range(max_steps)", "range(max(max_steps, 1))"),
    ("policy_gradient", "reinforce", *RUNS_ONE_EPISODE),
]


@pytest.mark.parametrize(("assignment_name", "exercise", "old_text", "new_text"), EDGE_BUGS)
def test_edge_bug_loses_points(assignment_name, exercise, old_text, new_text):
    source = edit_reference(assignment_name, old_text, new_text)
    submission = make_submission(assignment_name, source)
    result = get_shared_grader(assignment_name).grade_exercise(submission, exercise)
    assert 0 < result.score < result.max_score


def test_value_iteration_continues_after_only_a_terminal_state_changes():
    P = as_model([[[(1.0, 1, 0.0, False)]], [[(1.0, 1, 1.0, True)]]])
    values = import_solution("dynamic_programming").value_iteration(P, 0.9, 1e-5)
    assert values.tolist() == [0.9, 1]
    source = edit_reference("dynamic_programming", *SKIPS_TERMINAL_STATES)
    submission = make_submission("dynamic_programming", source)
    result = get_shared_grader("dynamic_programming").grade_exercise(submission, "value_iteration")
    assert result.messages[0].endswith("expected: [0.9, 1.0]\nyours:    [0.0, 1.0]")
