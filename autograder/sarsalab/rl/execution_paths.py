"""Builds the cases of `Loop.enumerate_paths`, and matches its paths against a student's run."""

from collections.abc import Callable

from sarsalab.rl.episodes import Run, count_steps, list_actions
from sarsalab.rl.training_loop import ExecutionPath, Loop
from sarsalab.workers.comparison import TOLERANCE, values_match
from sarsalab.workers.probe import Case

MAX_ENUMERATED_STEPS = 4  # A longer script is replayed with the student's actions only.


def is_enumerable(loop: Loop, case: Case) -> bool:
    """Return whether the solution has few enough paths through `case` to enumerate them all."""
    return not loop.chooses or count_steps(case["script"]) <= MAX_ENUMERATED_STEPS


def normalize_seed(case: Case) -> Case:
    """Return `case` with seed 0, because the possible paths do not depend on the seed."""
    return case | {"settings": case["settings"] | {"seed": 0}}


def build_forced_case(case: Case, run: Run, extra_settings: Case | None = None) -> Case | None:
    """Build the case in which the solution is forced to take the actions of a student's run.

    Args:
        case: The case that produced `run`.
        run: The student's run.
        extra_settings: Settings that only the replay receives.

    Returns:
        The case, or None if the run has a violation or does not follow the script.
    """
    script = case["script"]
    episodes = run["episodes"]
    expected_lengths = [len(scripted["rewards"]) for scripted in script]
    actual_lengths = [len(recorded["actions"]) for recorded in episodes]
    are_actions_valid = all(0 <= action < case["n_actions"] for action in list_actions(episodes))
    if run["violation"] or actual_lengths != expected_lengths or not are_actions_valid:
        return None
    forced_script = [
        scripted | {"actions": recorded["actions"]}
        for scripted, recorded in zip(script, episodes, strict=True)
    ]
    settings = case["settings"] | (extra_settings or {})
    return case | {"script": forced_script, "settings": settings, "is_forced": True}


def filter_paths_by_actions(paths: list[ExecutionPath], run: Run) -> list[ExecutionPath]:
    """Return the paths that take the same actions as `run`."""
    actions = list_actions(run["episodes"])
    return [path for path in paths if path["actions"] == actions]


def filter_paths_by_learned_values(paths: list[ExecutionPath], run: Run) -> list[ExecutionPath]:
    """Return the paths whose output "learnt" matches that of `run`."""
    actual = run["outcome"].get("learnt")
    return [path for path in paths if values_match(path["outcome"].get("learnt"), actual)]


def contains_run(
    paths: list[ExecutionPath],
    run: Run,
    is_compared: Callable[[str], bool] = lambda output: True,
    tolerance: float = TOLERANCE,
) -> bool:
    """Return whether one of `paths` has the actions, violation and outputs of `run`.

    Args:
        paths: The paths of the solution, or of a known mistake.
        run: The student's run.
        is_compared: Selects the outputs to compare, by name.
        tolerance: The largest accepted absolute error in an output.
    """
    for path in filter_paths_by_actions(paths, run):
        outputs = {name: value for name, value in path["outcome"].items() if is_compared(name)}
        is_same_violation = path["violation"] == run["violation"]
        actual = {name: value for name, value in run["outcome"].items() if name in outputs}
        if is_same_violation and values_match(outputs, actual, tolerance):
            return True
    return False
