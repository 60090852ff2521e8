"""The sizes of a benchmark run, and the measurements that several of its sections share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tests.benchmarks.baseline_graders import ASSIGNMENT, NbgraderBaseline
from tests.benchmarks.measurement import (
    MarginalCost,
    ResourceUsage,
    create_temporary_directory,
    select_median,
)
from tests.benchmarks.sarsalab_commands import measure_grade, measure_release
from tests.benchmarks.synthetic_class import Student, StudentFactory


@dataclass(frozen=True)
class Sizes:
    """The values of the size options. `SIZE_OPTIONS` in `__main__.py` describes them."""

    class_size: int
    large_class_size: int
    manual_grade_count: int
    additional_count: int
    sample_size: int
    repeat_count: int
    calibration_run_count: int


@dataclass(frozen=True)
class NbgraderCost:
    autograde: MarginalCost
    with_feedback: MarginalCost


class BenchmarkContext:
    """Makes each shared measurement once, when a section first needs it."""

    def __init__(self, sizes: Sizes) -> None:
        self.sizes = sizes
        self.class_directory = create_temporary_directory()
        self._nbgrader_baselines: dict[bool, NbgraderBaseline] = {}

    @cached_property
    def course(self) -> Path:
        """A released course. Creating it warms the disk and bytecode caches before any timing."""
        course = create_temporary_directory()
        measure_release(course)
        return course

    @cached_property
    def student_factory(self) -> StudentFactory:
        return StudentFactory(self.course, ASSIGNMENT)

    @cached_property
    def class_usage(self) -> ResourceUsage:
        """The first `sarsalab grade` run, whose results remain in `class_directory`."""
        students = self.create_students(self.sizes.class_size)
        return measure_grade(students, directory=self.class_directory)

    @cached_property
    def baseline_cost(self) -> NbgraderCost:
        """The baseline of the targets: one nbgrader process, with the training test."""
        return self.measure_nbgrader(include_training=True, repeat_count=self.sizes.repeat_count)

    def create_students(self, count: int, assignment: str = ASSIGNMENT) -> list[Student]:
        return StudentFactory(self.course, assignment).create_correct_students(count)

    def measure_median(self, measure: Callable[[], ResourceUsage]) -> ResourceUsage:
        return select_median(measure() for _ in range(self.sizes.repeat_count))

    def get_nbgrader_baseline(self, *, include_training: bool) -> NbgraderBaseline:
        if include_training not in self._nbgrader_baselines:
            [model_student] = self.create_students(1)
            self._nbgrader_baselines[include_training] = NbgraderBaseline(
                model_student, include_training=include_training
            )
        return self._nbgrader_baselines[include_training]

    def measure_nbgrader(
        self, *, include_training: bool, process_count: int = 1, repeat_count: int = 1
    ) -> NbgraderCost:
        """Measure nbgrader's cost per submission, excluding its start-up."""
        baseline = self.get_nbgrader_baseline(include_training=include_training)
        students = self.create_students(1 + self.sizes.additional_count)
        small_runs = [
            baseline.measure_grading(students[:1], process_count) for _ in range(repeat_count)
        ]
        large_run = baseline.measure_grading(students, process_count)
        additional_count = self.sizes.additional_count * process_count
        small_autograde = select_median(run.autograde for run in small_runs)
        small_with_feedback = select_median(run.with_feedback for run in small_runs)
        return NbgraderCost(
            MarginalCost(small_autograde, large_run.autograde, additional_count),
            MarginalCost(small_with_feedback, large_run.with_feedback, additional_count),
        )
