"""Checks full training runs against thresholds that calibration measured on the solution.

A check passes at the first run that meets the threshold. It fails only after so many runs that a
correct loop is very unlikely to miss in all of them. The replay, the learning-curve check and the
policy check share their runs.
"""

import json
from collections.abc import Iterator
from statistics import fmean
from typing import TypedDict

from sarsalab.engine.assignment import Assignment
from sarsalab.engine.check_context import Student
from sarsalab.engine.result import Chart
from sarsalab.errors import UsageError
from sarsalab.i18n import Language, Text
from sarsalab.rl.episodes import Run
from sarsalab.rl.replay import replay_run
from sarsalab.rl.replay_feedback import LEARNING_CAUSE
from sarsalab.rl.training_loop import Loop, Training
from sarsalab.workers.comparison import matches_shape
from sarsalab.workers.probe import Case

CALIBRATION_FILE = "calibration.json"  # Beside an assignment's checks. Its keys are loop names.

CHART_TITLE = Text("Your learning curve", "你的学习曲线")
SERIES_LABEL = Text("yours", "你的")
EPISODE_AXIS = Text("episode", "回合")
RETURN_AXIS = Text("return", "回报")
STEPS_AXIS = Text("steps", "步数")
SMOOTHED_AXIS = Text("mean {what}, last {count} episodes", "最近 {count} 回合的平均{what}")
THRESHOLD_MISSED = Text(
    "In {runs} runs, the mean over the curve's last {window} points was at best {best:.4g}. It "
    "should reach {threshold:.4g}.",
    "在 {runs} 次运行中，曲线最后 {window} 个点的平均值最好也只有 {best:.4g}，"
    "应达到 {threshold:.4g}。",
)
NO_RUN_FINISHED = Text(
    "In {runs} runs, training never finished within the steps that a correct solution needs.",
    "在 {runs} 次运行中，训练都没能在正确解法所需的步数内完成。",
)
NO_POLICY_SUCCEEDED = Text(
    "In {runs} runs, the learnt policy never did so.", "在 {runs} 次运行中，学到的策略都没有做到。"
)


class Calibration(TypedDict):
    """One loop's entry in `CALIBRATION_FILE`.

    Attributes:
        witness: A fingerprint that changes whenever the solution's seeded runs do.
        mark: The threshold for a run's final performance.
        runs: The number of runs of the solution that were tested against the threshold.
        misses: How many of those runs failed the "curve" check and the "policy" check.
        tries: The number of runs that a student's loop gets.
        band: The 5th and 95th percentiles of the solution's curve at each point.
    """

    witness: str
    mark: float
    runs: int
    misses: dict[str, int]
    tries: int
    band: list[list[float]]


def check_curve(student: Student, loop: Loop) -> None:
    """Fail the check unless one run's final performance meets the calibrated threshold."""
    training = get_training(loop)
    calibration = _load_calibration(student.assignment, loop)
    performances = []
    for run in _iter_finished_runs(student, loop, calibration["tries"]):
        performance = compute_final_performance(training, run)
        student.figures = [_plot_curve(training, run, calibration["band"], student.language)]
        if is_threshold_met(training, performance, calibration["mark"]):
            return
        performances.append(performance)
    message = THRESHOLD_MISSED.format(
        runs=calibration["tries"],
        window=training.window,
        best=min(performances) if training.counts_steps else max(performances),
        threshold=calibration["mark"],
    )
    student.fail(_describe_training(loop), message, cause=LEARNING_CAUSE)


def check_policy(student: Student, loop: Loop) -> None:
    """Fail the check unless one run's learned policy satisfies `Training.arrives`."""
    training = get_training(loop)
    max_runs = _load_calibration(student.assignment, loop)["tries"]
    assert training.arrives
    for run in _iter_finished_runs(student, loop, max_runs):
        student.figures = [training.plot(run, student.language)] if training.plot else []
        if training.arrives(run):
            return
    student.fail(_describe_training(loop), NO_POLICY_SUCCEEDED.format(runs=max_runs))


def get_training(loop: Loop) -> Training:
    """Return `loop.training`, or raise `ValueError` if it is None."""
    if not loop.training:
        raise ValueError(
            f"The Loop {loop.name} has no `training`, which this check needs. Pass a `Training`."
        )
    return loop.training


def compute_curve(training: Training, run: Run) -> list[float]:
    """Compute the learning curve from the environment's record, not from the loop's outputs."""
    if training.curve:
        return training.curve(run)
    returns = [sum(episode["rewards"]) for episode in run["episodes"]]
    if training.smoothing > 1:
        returns = [
            fmean(returns[max(stop - training.smoothing, 0) : stop])
            for stop in range(1, len(returns) + 1)
        ]
    return [-value for value in returns] if training.counts_steps else returns


def compute_final_performance(training: Training, run: Run) -> float:
    """Return the mean of the last `training.window` points of the learning curve."""
    return fmean(compute_curve(training, run)[-training.window :])


def is_threshold_met(training: Training, performance: float, threshold: float) -> bool:
    """Return whether `performance` is at least as good as `threshold`."""
    return performance <= threshold if training.counts_steps else performance >= threshold


def load_calibrations(assignment: Assignment) -> dict[str, Calibration]:
    """Return an assignment's calibrations by loop name. There are none before its first build."""
    path = assignment.get_directory("autograder") / CALIBRATION_FILE
    return json.loads(path.read_bytes()) if path.exists() else {}


def _load_calibration(assignment: Assignment, loop: Loop) -> Calibration:
    if calibration := load_calibrations(assignment).get(loop.name):
        return calibration
    raise UsageError(
        f"{loop.name} has no calibrated threshold in {CALIBRATION_FILE}. "
        f"Run `sarsalab release {assignment.root}`."
    )


def _describe_training(loop: Loop) -> Text:
    return loop.describe_case({"settings": get_training(loop).settings})


def _plot_curve(training: Training, run: Run, band: list[list[float]], language: Language) -> Chart:
    x_label, y_label = training.axes or _get_default_axes(training)
    series = {SERIES_LABEL[language]: compute_curve(training, run)}
    return Chart(CHART_TITLE[language], x_label[language], y_label[language], series, band)


def _get_default_axes(training: Training) -> tuple[Text, Text]:
    y_label = STEPS_AXIS if training.counts_steps else RETURN_AXIS
    if training.smoothing > 1:
        y_label = SMOOTHED_AXIS.format(what=y_label, count=training.smoothing)
    return EPISODE_AXIS, y_label


def _iter_finished_runs(student: Student, loop: Loop, max_runs: int) -> Iterator[Run]:
    """Yield the runs that finish. Each is made once, when the first check needs it."""
    settings = get_training(loop).settings
    for seed in range(max_runs):
        if seed == len(student.runs):
            student.runs.append(_train_and_replay(student, loop, settings | {"seed": seed}))
        if not student.runs[seed]["violation"]:
            yield student.runs[seed]
    if all(run["violation"] for run in student.runs):
        student.fail(_describe_training(loop), NO_RUN_FINISHED.format(runs=max_runs))


def _train_and_replay(student: Student, loop: Loop, settings: Case) -> Run:
    training = get_training(loop)
    run: Run = student.observe(loop.train, [{"settings": settings}], loop.describe_case)[0]
    if not run["violation"] and not _is_complete(training, run):
        # A `World` would have reported a violation, so this record is forged.
        run["violation"] = "too_few_episodes"
    if run["violation"] != "out_of_steps":
        case = {"n_actions": training.n_actions, "script": run["episodes"], "settings": settings}
        extra_settings = {"extras": run["extras"]} if training.replay else None
        replay_run(student, loop, case, run, ["actions", *training.outputs], extra_settings)
    return run


def _is_complete(training: Training, run: Run) -> bool:
    episodes = run["episodes"]
    return (
        matches_shape(training.extras, run["extras"])
        and len(episodes) == training.settings["n_episodes"]
        and all(episode["rewards"] for episode in episodes)
        and all(len(episode["states"]) == len(episode["rewards"]) + 1 for episode in episodes)
    )
