"""Calibrates the checks of training loops on many runs of the solution.

Calibration sets a loop's performance threshold, and the number of runs that must all miss it
before the check fails, so that a correct loop almost never fails by chance.
"""

import json
import math
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from statistics import quantiles

import numpy as np
from tqdm import tqdm

from sarsalab.engine.assignment import Assignment
from sarsalab.engine.reference import Reference
from sarsalab.engine.reference_keys import execute_source
from sarsalab.errors import UsageError
from sarsalab.instructor.digests import hash_bytes
from sarsalab.instructor.file_io import write_file
from sarsalab.instructor.runner.pool import count_usable_cores, get_process_context
from sarsalab.rl import learning_curves
from sarsalab.rl.frequency_tests import compute_chernoff_exponent
from sarsalab.rl.learning_curves import CALIBRATION_FILE, Calibration, get_training
from sarsalab.rl.training_loop import Loop, Training
from sarsalab.workers.serialization import to_json_compatible

MIN_RUNS = 200  # Also what a release uses: fewer calibration runs only mean more tries per check.
FIRST_SEED = 1000  # Grading uses the seeds from 0.
SIGNIFICANCE_LEVEL = 1e-3  # The upper limit of every miss rate holds with 99.9% confidence.
MAX_FALSE_FAILURE_PROBABILITY = 1e-9  # For one check of a correct loop.
MAX_TRIES = 25


@dataclass(frozen=True)
class RunSummary:
    """The measurements of one finished training run."""

    curve: list[float]
    final_performance: float
    passes_policy_test: bool


def calibrate_if_changed(assignment: Assignment) -> None:
    """Calibrate the loops that have no calibration, or whose fingerprint has changed."""
    calibrations = learning_curves.load_calibrations(assignment)
    changed_names = [
        name
        for name in find_trained_loops(assignment)
        if name not in calibrations
        or calibrations[name]["witness"] != compute_fingerprint(assignment, name)
    ]
    calibrate_loops(assignment, changed_names, MIN_RUNS)


def calibrate_loops(
    assignment: Assignment, names: Sequence[str], runs: int, jobs: int | None = None
) -> None:
    """Calibrate loops, and update the assignment's calibration file after every one.

    Args:
        assignment: The assignment that defines the loops.
        names: Keys of `find_trained_loops`.
        runs: The number of runs from which to estimate the miss rates.
        jobs: The number of processes. Defaults to one per core.

    Raises:
        UsageError: `runs` is below `MIN_RUNS`, or the solution misses too often.
    """
    if runs < MIN_RUNS:
        raise UsageError(f"Calibration needs at least {MIN_RUNS} runs, but --runs is {runs}.")
    for name in names:
        calibration = _calibrate_loop(assignment, name, runs, jobs)
        print(
            f"{name}: a correct solution fails by chance with a probability below "
            f"{compute_false_failure_bound(calibration):.1e}"
        )
        _store_calibration(assignment, name, calibration)


def find_trained_loops(assignment: Assignment) -> dict[str, Loop]:
    """Find, by name, the loops with a `training` among the globals of the check modules."""
    loops = {}
    for exercise in assignment.exercises:
        module = assignment.import_module("autograder", exercise.checks_file)
        for value in vars(module).values():
            if isinstance(value, Loop) and value.training:
                loops[value.name] = value
    return loops


def compute_fingerprint(assignment: Assignment, name: str) -> str:
    """Hash two seeded runs of a loop, which change with its rules or settings but not its text."""
    training = get_training(find_trained_loops(assignment)[name])
    summaries = [_run_training(assignment, name, seed) for seed in (0, 1)]
    observations = [
        (_round_values(summary.curve), summary.passes_policy_test) if summary else None
        for summary in summaries
    ]
    has_policy_test = bool(training.arrives)
    inputs = [observations, training.settings, training.window, training.max_steps, has_policy_test]
    # Calibration files store this value, so its encoding must not change.
    return hash_bytes(json.dumps(inputs).encode())[:16]


def count_required_runs(misses: int, runs: int) -> int:
    """Count the independent runs that must all miss before a check may fail."""
    miss_rate = min(compute_upper_limit(misses, runs), 0.99)
    return math.ceil(math.log(MAX_FALSE_FAILURE_PROBABILITY) / math.log(miss_rate))


def compute_false_failure_bound(calibration: Calibration) -> float:
    """Bound the probability that a correct loop fails any of its calibrated checks."""
    return sum(
        compute_upper_limit(misses, calibration["runs"]) ** calibration["tries"]
        for misses in calibration["misses"].values()
    )


def compute_upper_limit(misses: int, runs: int) -> float:
    """Compute the upper confidence limit of a miss rate, from the Chernoff bound."""
    for rate in np.linspace(misses / runs, 1, 10_000):
        if compute_chernoff_exponent(misses, runs, rate) > -math.log(SIGNIFICANCE_LEVEL):
            return float(rate)
    return 1.0


def _calibrate_loop(assignment: Assignment, name: str, runs: int, jobs: int | None) -> Calibration:
    training = get_training(find_trained_loops(assignment)[name])
    # The threshold comes from separate pilot runs, so the miss rates are unbiased.
    pilot_count = max(runs // 4, 100)
    summaries = _run_trainings(assignment, name, runs + pilot_count, jobs)
    test_runs = summaries[:runs]
    threshold = _choose_threshold(training, summaries[runs:])

    finished_runs = [run for run in test_runs if run]
    threshold_hits = sum(
        learning_curves.is_threshold_met(training, run.final_performance, threshold)
        for run in finished_runs
    )
    policy_hits = sum(run.passes_policy_test for run in finished_runs)
    misses = {"curve": runs - threshold_hits, "policy": runs - policy_hits}
    tries = count_required_runs(max(misses.values()), runs)
    if tries > MAX_TRIES:
        checks_path = assignment.get_file("autograder", assignment.get_exercise(name).checks_file)
        raise UsageError(
            f"{checks_path}: of {runs} training runs of the solution, "
            f"{runs - len(finished_runs)} run out of steps and {misses['policy']} fail the "
            "greedy-policy test. Choose training settings with which it learns."
        )

    curves = [summary.curve for summary in summaries if summary]
    band = np.percentile(curves, [5, 95], axis=0).T
    return Calibration(
        witness=compute_fingerprint(assignment, name),
        mark=threshold,
        runs=runs,
        misses=misses,
        tries=tries,
        band=[_round_values(limits) for limits in band.tolist()],
    )


def _choose_threshold(training: Training, pilot_runs: Sequence[RunSummary | None]) -> float:
    """Return the final performance that 99% of the pilot runs reach, to four digits."""
    performances = [run.final_performance for run in pilot_runs if run]
    worst = 0.0
    if len(performances) > 1:
        percentiles = quantiles(performances, n=100)
        worst = percentiles[-1] if training.counts_steps else percentiles[0]
    # Round toward the lenient side: a deterministic loop has the same performance in every run.
    digits = 3 - math.floor(math.log10(abs(worst) or 1))
    margin = 10.0**-digits
    return round(worst + margin if training.counts_steps else worst - margin, digits)


def _run_trainings(
    assignment: Assignment, name: str, run_count: int, jobs: int | None
) -> list[RunSummary | None]:
    seeds = range(FIRST_SEED, FIRST_SEED + run_count)
    with ProcessPoolExecutor(jobs or count_usable_cores(), get_process_context()) as executor:
        summaries = executor.map(partial(_run_training, assignment, name), seeds, chunksize=4)
        return list(tqdm(summaries, f"Calibrating {name}", run_count, unit="run", disable=None))


def _run_training(assignment: Assignment, name: str, seed: int) -> RunSummary | None:
    """Train the solution once. Return None if the run does not finish."""
    loop = find_trained_loops(assignment)[name]
    training = get_training(loop)
    reference = Reference(assignment)
    solution = execute_source(reference.source, reference.path)
    run = to_json_compatible(loop.train(solution, {**training.settings, "seed": seed}))
    if run["violation"]:
        return None
    return RunSummary(
        curve=learning_curves.compute_curve(training, run),
        final_performance=learning_curves.compute_final_performance(training, run),
        passes_policy_test=not training.arrives or bool(training.arrives(run)),
    )


def _store_calibration(assignment: Assignment, name: str, calibration: Calibration) -> None:
    """Write one loop per line, so that a diff shows which loop has changed."""
    calibrations = learning_curves.load_calibrations(assignment) | {name: calibration}
    rows = [f"{json.dumps(key)}: {json.dumps(calibrations[key])}" for key in sorted(calibrations)]
    content = "{\n" + ",\n".join(rows) + "\n}\n"
    write_file(assignment.get_directory("autograder") / CALIBRATION_FILE, content.encode())


def _round_values(values: Sequence[float]) -> list[float]:
    """Round to three significant digits."""
    return [float(f"{value:.3g}") for value in values]
