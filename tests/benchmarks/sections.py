"""The sections of the benchmark. Each measures one kind of work, and yields table rows."""

from collections.abc import Callable, Iterator
from itertools import islice

from sarsalab.instructor.authoring.calibration import find_trained_loops
from tests.benchmarks import sarsalab_commands as commands
from tests.benchmarks.baseline_graders import ASSIGNMENT, OtterBaseline
from tests.benchmarks.canvas_download import CanvasDownload
from tests.benchmarks.context import BenchmarkContext
from tests.benchmarks.corpus_solutions import iter_corpus_solutions
from tests.benchmarks.measurement import MarginalCost, create_temporary_directory, select_median
from tests.benchmarks.tables import (
    Row,
    Table,
    format_peak_memory,
    format_seconds,
    make_grader_row,
    make_speedup_row,
    make_target_row,
    make_time_limit_row,
    make_usage_row,
)
from tests.support import BUNDLED_ASSIGNMENTS

# A known mistake of weight 0.5, in an exercise that is worth 5 points.
MISTAKE_NAME = "q_values.mean_of_weights"
MISTAKE_IMPLEMENTATION = {"q_values": "return w[:, features].mean(axis=1)"}
MANUAL_GRADE = 7


def measure_class(context: BenchmarkContext) -> Iterator[Row]:
    class_size = context.sizes.class_size
    baseline_seconds = context.baseline_cost.with_feedback.wall_seconds
    yield make_speedup_row(
        f"`sarsalab grade`, {class_size} submissions, per submission",
        context.class_usage.wall_seconds / class_size,
        baseline_seconds,
        min_speedup=12,
    )


def measure_corpus_class(context: BenchmarkContext) -> Iterator[Row]:
    class_size = context.sizes.class_size
    sample_size = context.sizes.sample_size
    sources = islice(iter_corpus_solutions(), max(class_size, 1 + sample_size))
    students = [context.student_factory.create_student_from_source(source) for source in sources]
    baseline = context.get_nbgrader_baseline(include_training=True)
    baseline_cost = MarginalCost(
        baseline.measure_grading(students[:1]).with_feedback,
        baseline.measure_grading(students[: 1 + sample_size]).with_feedback,
        sample_size,
    )
    yield make_speedup_row(
        f"`sarsalab grade`, {class_size} solutions assembled from the corpus, per submission",
        commands.measure_grade(students[:class_size]).wall_seconds / class_size,
        baseline_cost.wall_seconds,
        min_speedup=12,
    )


def compare_graders(context: BenchmarkContext) -> Iterator[Row]:
    sarsalab_cost = MarginalCost.from_total(context.class_usage, context.sizes.class_size)
    yield make_grader_row("`sarsalab grade`", sarsalab_cost, sarsalab_cost)
    students = context.create_students(1 + context.sizes.additional_count)[1:]
    for include_training in (True, False):
        if include_training:
            suffix = ""
            serial_cost = context.baseline_cost
        else:
            suffix = ", no training test"
            serial_cost = context.measure_nbgrader(include_training=False)
        yield make_grader_row(f"nbgrader{suffix}", serial_cost.with_feedback, sarsalab_cost)

        parallel_cost = context.measure_nbgrader(include_training=include_training, process_count=2)
        label = f"Two nbgrader processes{suffix}"
        yield make_grader_row(label, parallel_cost.with_feedback, sarsalab_cost)

        otter_usage = OtterBaseline(include_training=include_training).measure_grading(students)
        otter_cost = MarginalCost.from_total(otter_usage, len(students))
        yield make_grader_row(f"`otter run`{suffix}", otter_cost, sarsalab_cost)


def measure_download(context: BenchmarkContext) -> Iterator[Row]:
    class_size = context.sizes.class_size
    seconds_without_course = context.class_usage.wall_seconds
    usage = CanvasDownload(context.course, context.create_students(class_size)).measure_grading()
    overhead = usage.wall_seconds / seconds_without_course - 1
    yield make_target_row(
        "The same from a download into a course, with the marking page and feedback zip",
        f"{format_seconds(usage.wall_seconds / class_size)}, {overhead:+.0%}",
        "at most +25%",
        is_met=overhead <= 0.25,
    )


def measure_gradebook_updates(context: BenchmarkContext) -> Iterator[Row]:
    count = context.sizes.manual_grade_count
    students = context.student_factory.create_students_with_answers(count, MISTAKE_IMPLEMENTATION)
    download = CanvasDownload(context.course, students)
    download.measure_grading()

    usage = download.measure_manual_grade_import(MANUAL_GRADE)
    download.verify_final_grades(97.5 + MANUAL_GRADE)
    label = f"Importing manual grades for {count} students"
    yield make_time_limit_row(label, usage.wall_seconds, max_seconds=5)

    usage = download.measure_weight_change(MISTAKE_NAME, 0.2)
    download.verify_final_grades(96 + MANUAL_GRADE)
    label = f"Applying a changed weight to {count} students"
    yield make_time_limit_row(label, usage.wall_seconds, max_seconds=5)


def measure_slow_submissions(context: BenchmarkContext) -> Iterator[Row]:
    for description, student in context.student_factory.create_slow_students().items():
        usage = commands.measure_grade([student])
        label = f"CPU time of a submission with {description}"
        yield make_time_limit_row(label, usage.cpu_seconds, max_seconds=25)


def measure_single_submission(context: BenchmarkContext) -> Iterator[Row]:
    [student] = context.create_students(1)
    baseline_seconds = context.baseline_cost.with_feedback.small_run.wall_seconds
    release_directory = commands.copy_release(context.course, ASSIGNMENT)
    measure_by_location = {
        "the checkout": lambda: commands.measure_pytest_in_checkout(student),
        "a release": lambda: commands.measure_pytest_in_release(release_directory, student),
    }
    for location, measure in measure_by_location.items():
        yield make_speedup_row(
            f"`pytest autograder/` in {location}, one submission, cold",
            context.measure_median(measure).wall_seconds,
            baseline_seconds,
            min_speedup=5,
        )


def measure_course(context: BenchmarkContext) -> Iterator[Row]:
    sample_size = context.sizes.sample_size
    students = context.create_students(1 + sample_size)
    small_run = context.measure_median(
        lambda: commands.measure_nbgrader_autograde(context.course, students[:1])
    )
    large_run = commands.measure_nbgrader_autograde(context.course, students)
    label = "`nbgrader autograde` in a sarsalab course"
    yield make_speedup_row(
        f"{label}, per additional submission",
        MarginalCost(small_run, large_run, sample_size).wall_seconds,
        context.baseline_cost.autograde.wall_seconds,
        min_speedup=3,
        baseline_name="unmodified nbgrader",
    )
    yield make_usage_row(f"{label}, one submission", small_run)


def measure_regrade(context: BenchmarkContext) -> Iterator[Row]:
    class_size = context.sizes.class_size
    first_run = context.class_usage
    students = context.create_students(class_size + context.sizes.repeat_count)
    usage = select_median(
        commands.measure_grade(
            [replacement, *students[1:class_size]],
            directory=context.class_directory,
            expected_cached_count=class_size - 1,
        )
        for replacement in students[class_size:]
    )
    yield make_target_row(
        f"Regrade after one of {class_size} submissions changed",
        f"{format_seconds(usage.wall_seconds)}; "
        f"the first run took {format_seconds(first_run.wall_seconds)}",
        "3 s",
        is_met=usage.wall_seconds <= 3,
    )


def measure_large_class(context: BenchmarkContext) -> Iterator[Row]:
    class_size = context.sizes.class_size
    large_size = context.sizes.large_class_size
    normal_seconds = context.class_usage.wall_seconds / class_size
    usage = commands.measure_grade(context.create_students(large_size))
    large_seconds = usage.wall_seconds / large_size
    overhead = large_seconds / normal_seconds - 1
    label = f"`sarsalab grade`, {large_size:,} submissions"
    yield make_target_row(
        f"{label}, per submission",
        f"{format_seconds(large_seconds)}, {overhead:+.0%} compared with {class_size} submissions",
        "at most +10%",
        is_met=overhead <= 0.1,
    )
    yield make_target_row(
        f"{label}, peak memory",
        format_peak_memory(usage),
        "under 1 GB",
        is_met=usage.peak_megabytes < 1000,
    )


def measure_self_checks(context: BenchmarkContext) -> Iterator[Row]:
    for assignment in BUNDLED_ASSIGNMENTS.names:
        loop_names = list(find_trained_loops(BUNDLED_ASSIGNMENTS[assignment]))
        [student] = context.create_students(1, assignment)
        seconds_by_exercise = commands.measure_self_checks(
            commands.copy_release(context.course, assignment), student, context.sizes.repeat_count
        )
        for exercise, seconds in seconds_by_exercise.items():
            yield make_time_limit_row(
                f"`{assignment}`: `{exercise}`",
                seconds,
                max_seconds=2 if exercise in loop_names else 0.3,
                table=Table.SELF_CHECKS,
            )


def measure_other_classes(context: BenchmarkContext) -> Iterator[Row]:
    count = context.sizes.sample_size
    label = f"`sarsalab grade`, {count} submissions"
    for assignment in BUNDLED_ASSIGNMENTS.names:
        usage = commands.measure_grade(context.create_students(count, assignment), assignment)
        yield make_usage_row(f"{label}: correct `{assignment}`", usage)

    factory = context.student_factory
    students_by_description = {
        "correct, with duplicates": factory.create_correct_students(count, is_unique=False),
        "70% wrong, 20% with an infinite loop": factory.create_mostly_wrong_students(count),
        "correct, with 20 MB of outputs each": factory.create_students_with_outputs(count, 20),
    }
    for description, students in students_by_description.items():
        yield make_usage_row(f"{label}: {description}", commands.measure_grade(students))


def measure_commands(context: BenchmarkContext) -> Iterator[Row]:
    usage = commands.measure_release(context.course)
    yield make_usage_row("`sarsalab release`, repeated with nothing changed", usage)

    usage = context.measure_median(lambda: commands.measure_release(create_temporary_directory()))
    label = f"`sarsalab release`, a new course with {len(BUNDLED_ASSIGNMENTS.names)} assignments"
    yield make_time_limit_row(label, usage.wall_seconds, max_seconds=5)

    yield make_usage_row("`sarsalab --help`", context.measure_median(commands.measure_help))


def measure_run_all(context: BenchmarkContext) -> Iterator[Row]:
    for assignment in BUNDLED_ASSIGNMENTS.names:
        [student] = context.create_students(1, assignment)
        usage = commands.measure_run_all(commands.copy_release(context.course, assignment), student)
        label = f"Run All, `{assignment}`, solved"
        yield make_time_limit_row(label, usage.wall_seconds, max_seconds=15)


def measure_calibration(context: BenchmarkContext) -> Iterator[Row]:
    run_count = context.sizes.calibration_run_count
    label = f"`sarsalab calibrate --assignment {ASSIGNMENT} --runs {run_count}`"
    yield make_usage_row(label, commands.measure_calibrate(ASSIGNMENT, run_count))


SECTIONS: dict[str, Callable[[BenchmarkContext], Iterator[Row]]] = {
    "class": measure_class,
    "corpus-class": measure_corpus_class,
    "peers": compare_graders,
    "download": measure_download,
    "marks": measure_gradebook_updates,
    "stalling": measure_slow_submissions,
    "single": measure_single_submission,
    "course": measure_course,
    "regrade": measure_regrade,
    "self-check": measure_self_checks,
    "other-classes": measure_other_classes,
    "commands": measure_commands,
    "run-all": measure_run_all,
    "calibration": measure_calibration,
    "large": measure_large_class,
}
