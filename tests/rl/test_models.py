"""The lookup limit stops a sweep that never converges, but not an inefficient one."""

from tests.support import (
    edit_reference,
    get_reference_source,
    get_shared_grader,
    grade_source,
    list_failed_exercises,
    make_submission,
)

ASSIGNMENT = "dynamic_programming"
INEFFICIENT_SOURCE = """
def action_values(P, V, state, gamma):
    q = [0.0] * len(P[0])
    for a in range(len(P[state])):
        for i in range(len(P[state][a])):
            future = 0 if P[state][a][i][3] else V[P[state][a][i][1]]
            q[a] += P[state][a][i][0] * (P[state][a][i][2] + gamma * future)
    return np.array(q)

def evaluate_policy(P, policy, gamma, theta):
    V = np.zeros(len(P))
    while True:
        old, V = V, np.zeros(len(P))
        for s in P:
            for a in P[s]:
                V[s] += policy[s, a] * action_values(P, old, s, gamma)[a]
        if abs(V - old).max() < theta:
            return V
"""


def test_inefficient_sweeps_pass():
    result = grade_source(ASSIGNMENT, get_reference_source(ASSIGNMENT) + INEFFICIENT_SOURCE)
    assert not list_failed_exercises(result)


def test_infinite_sweeps_are_diagnosed_and_score_zero():
    source = edit_reference(ASSIGNMENT, "if delta < theta:", "if delta < 0:")
    submission = make_submission(ASSIGNMENT, source)
    result = get_shared_grader(ASSIGNMENT).grade_exercise(submission, "value_iteration")
    assert (result.score, result.mistake) == (0, "never_stops")
