"""Finds a released function that solves an exercise under a one-line wrapper, whatever its name.

A sandboxed worker screens many wrappers on a few of the checks' arguments. Final grading then runs
the remaining ones, so a function is reported only if it really earns most of an exercise's points.
"""

import ast
import copy
import inspect
import re
from collections import deque
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from sarsalab.engine import direct_calls
from sarsalab.engine.assignment import Assignment
from sarsalab.engine.grader import Grader
from sarsalab.engine.reference import find_definitions
from sarsalab.engine.reference_keys import execute_source
from sarsalab.engine.settings import Settings
from sarsalab.errors import GraderError
from sarsalab.instructor.authoring.build_cache import load_reference
from sarsalab.instructor.authoring.exercise_samples import collect_samples
from sarsalab.instructor.course.release import wrapper_search
from sarsalab.instructor.course.release.function_extraction import ReleasedFunction
from sarsalab.instructor.course.release.wrapper_search import Target, count_draws, observe_call
from sarsalab.instructor.runner.grading_config import create_final_grader
from sarsalab.submission import Submission
from sarsalab.workers.client import WorkerClient
from sarsalab.workers.limits import Limits
from sarsalab.workers.probe import SUBMISSION_MODULE_NAME, ProbeResult
from sarsalab.workers.server import load_statement

# A wrapper that misses only an edge case still gives the answer away.
MIN_LEAKED_FRACTION = 0.75
# A function's imports count as one step, and one worker screens all functions.
SCREENING_LIMITS = Limits(seconds_per_call=10, seconds_per_exercise=3600)
# The pasted statements have their own namespace, in which no name collides with an exercise.
SUBMISSION_TEMPLATE = """\
import numpy as np
def load_helper():
    namespace = {{"__name__": {module_name!r}}}
    for statement in {function.statements!r}:
        try:
            exec(statement, namespace)
        except Exception:
            pass
    return namespace[{function.name!r}]
helper = load_helper()
{definition}
"""


@dataclass(frozen=True)
class WrapperLeak:
    """A function, the exercise that it solves, and the call that does so."""

    function: ReleasedFunction
    assignment_name: str
    exercise: str
    wrapper: str


class AuditedExercise:
    """A graded exercise. Its behavior is observed on demand, and only once."""

    def __init__(self, assignment: Assignment, name: str) -> None:
        self.assignment = assignment
        self.name = name
        self._reference = load_reference(assignment)
        self._definitions = find_definitions(ast.parse(self._reference.source))
        self.definition = self._definitions[name]

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """The names of the solution's positional parameters. A class has none."""
        if isinstance(self.definition, ast.ClassDef):
            return ()
        arguments = self.definition.args
        return tuple(argument.arg for argument in [*arguments.posonlyargs, *arguments.args])

    @cached_property
    def target(self) -> Target | None:
        """The solution's outputs on sample arguments, or None if it has no plain arguments."""
        if "." in self.name or not self.parameters:
            return None
        samples = collect_samples(self.assignment, self.name)
        if not samples:
            return None
        solution = getattr(execute_source(self._reference.source, self._reference.path), self.name)
        is_in_place = all(observe_call(solution, sample, False) is None for sample in samples)
        outputs = [
            [
                observe_call(solution, sample, is_in_place, seed)
                for seed in range(count_draws(sample))
            ]
            for sample in samples
        ]
        return Target(self.parameters, samples, outputs, is_in_place)

    def is_built_on(self, function: ReleasedFunction) -> bool:
        """Return whether the solution itself calls `function`, which is then meant to be used."""
        used_names = {node.id for node in ast.walk(self.definition) if isinstance(node, ast.Name)}
        is_given = function.name not in self.assignment.exercise_names
        return is_given and function.name in used_names & self._definitions.keys()

    def list_unscreened_wrappers(self, function: ReleasedFunction) -> list[str]:
        """List the direct calls that fit a class, a method or a loop, which have no samples."""
        if isinstance(self.definition, ast.ClassDef):
            methods = {name for name in find_definitions(self.definition) if name[0] != "_"}
            return ["helper"] if methods and methods <= function.method_names else []
        if set(function.parameters) == set(self.parameters):
            indices = list(map(self.parameters.index, function.parameters))
        elif len(function.parameters) == len(self.parameters) and self._is_loop_like(function):
            indices = list(range(len(self.parameters)))
        else:
            return []
        return [f"helper({', '.join(f'a{index}' for index in indices)})"]

    def build_submission(self, function: ReleasedFunction, wrapper: str) -> Submission:
        """Build a submission that solves the exercise by `wrapper`, and attempts no other."""
        if isinstance(self.definition, ast.ClassDef):
            definition = f"class {self.name}(helper):\n    is_pasted = True"
        else:
            aliases = ", ".join(f"a{index}" for index in range(len(self.parameters)))
            body = f"return (lambda {aliases}: ({wrapper}))({', '.join(self.parameters)})"
            top_level = copy.deepcopy(self._definitions[self.name.partition(".")[0]])
            method = find_definitions(ast.Module([top_level], []))[self.name]
            method.body = ast.parse(body).body
            definition = ast.unparse(top_level)
        source = SUBMISSION_TEMPLATE.format(
            module_name=SUBMISSION_MODULE_NAME, function=function, definition=definition
        )
        return Submission.from_cells([source], self.assignment.exercise_names)

    def _is_loop_like(self, function: ReleasedFunction) -> bool:
        """Grading is slow, so it is tried only on a function that loops if the solution does."""
        return _has_loop(ast.parse(function.statements[-1])) or not _has_loop(self.definition)


def list_audited_exercises(
    assignment: Assignment, given: Collection[str] = ()
) -> list[AuditedExercise]:
    """List an assignment's exercises, except those whose solutions are `given`."""
    return [
        AuditedExercise(assignment, name) for name in assignment.exercise_names if name not in given
    ]


def find_wrapper_leaks(
    functions: Sequence[ReleasedFunction], exercises: Sequence[AuditedExercise]
) -> Generator[WrapperLeak]:
    """Try every function against every exercise, in the sandbox.

    Args:
        functions: The released functions.
        exercises: The graded exercises. There must be at least one.

    Yields:
        One leak for each function and exercise that it solves.

    Raises:
        UsageError: The sandbox is not available on this machine.
    """
    with ExitStack() as cleanup:
        graders: dict[Assignment, Grader] = {}
        for function, exercise, wrappers in list(_list_candidates(functions, exercises)):
            if exercise.is_built_on(function):
                continue
            assignment = exercise.assignment
            if assignment not in graders:
                graders[assignment] = cleanup.enter_context(create_final_grader(assignment))
            for wrapper in wrappers:
                submission = exercise.build_submission(function, wrapper)
                result = graders[assignment].grade_exercise(submission, exercise.name)
                if result.is_passed or result.score > MIN_LEAKED_FRACTION * result.max_score:
                    readable = _format_wrapper(wrapper, function, exercise)
                    yield WrapperLeak(function, assignment.name, exercise.name, readable)
                    break


def _list_candidates(
    functions: Sequence[ReleasedFunction], exercises: Sequence[AuditedExercise]
) -> Iterator[tuple[ReleasedFunction, AuditedExercise, list[str]]]:
    sampled_exercises = [exercise for exercise in exercises if exercise.target]
    if sampled_exercises:
        for function, wrapper_lists in _screen_functions(functions, sampled_exercises):
            for exercise, wrappers in zip(sampled_exercises, wrapper_lists, strict=True):
                if wrappers:
                    yield function, exercise, wrappers
    for exercise, function in product(exercises, functions):
        if not exercise.target and (wrappers := exercise.list_unscreened_wrappers(function)):
            yield function, exercise, wrappers


def _screen_functions(
    functions: Sequence[ReleasedFunction], exercises: Sequence[AuditedExercise]
) -> Iterator[tuple[ReleasedFunction, list[list[str]]]]:
    """Yield each function with its plausible wrappers by exercise, unless it stops the worker."""
    pending = deque(filter(_is_callable_alone, functions))
    if not pending:
        return
    with create_final_grader(exercises[0].assignment, Settings(limits=SCREENING_LIMITS)) as grader:
        while pending:
            with grader.launcher.start_worker() as worker:
                _start_search(worker, exercises)
                while pending and not worker.stop_reason:
                    function = pending.popleft()
                    result = _call_in_worker(
                        worker,
                        "find_wrappers",
                        function.statements,
                        function.name,
                        function.parameters,
                        function.required_count,
                    )
                    if "raised" in result:
                        raise GraderError(f"The audit of {function.name} failed: {result['text']}")
                    if "value" in result:
                        yield function, result["value"]["result"]


def _is_callable_alone(function: ReleasedFunction) -> bool:
    """Return whether a function takes arguments, and needs no instance of its class."""
    needs_instance = function.parameters[:1] == ("self",) and "self." in function.statements[-1]
    return bool(function.parameters) and not needs_instance


def _start_search(worker: WorkerClient, exercises: Sequence[AuditedExercise]) -> None:
    source = inspect.getsource(wrapper_search)
    [result] = worker.run_probe(load_statement, [{"origin": "audit", "line": 1, "source": source}])
    if "value" in result:
        targets = [tuple(exercise.target or ()) for exercise in exercises]
        result = _call_in_worker(worker, "start_search", targets)
    if "value" not in result:
        raise GraderError(f"The audit's worker did not start: {result}")


def _call_in_worker(worker: WorkerClient, name: str, *arguments: object) -> ProbeResult:
    case = direct_calls.encode_call(name, arguments, {})
    return worker.run_probe(direct_calls.call_directly, [case])[0]


def _format_wrapper(wrapper: str, function: ReleasedFunction, exercise: AuditedExercise) -> str:
    names = {f"a{index}": name for index, name in enumerate(exercise.parameters)}
    names["helper"] = function.name
    return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), wrapper)


def _has_loop(tree: ast.AST) -> bool:
    return any(isinstance(node, ast.For | ast.While) for node in ast.walk(tree))
