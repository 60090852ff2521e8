"""Grades every Cosmic Ray mutant of the solutions.

A mutant that passes must be listed, with the reason, in equivalent_mutants.toml.

Killed mutants are cached in build/, because adding a case cannot revive one. Delete the cache after
removing or changing a case.

Usage: python -m tests.corpus.measure_mutants [ASSIGNMENT ...]
"""

import ast
import difflib
import hashlib
import re
import sys
import tomllib
from dataclasses import dataclass, replace
from itertools import count, takewhile
from textwrap import dedent, indent

from cosmic_ray.mutating import mutate_code
from cosmic_ray.plugins import get_operator, operator_names
from tqdm import tqdm

from sarsalab.engine.exercise_runner import ExerciseRunner, Program
from sarsalab.engine.reference import SOLUTION_REGION
from sarsalab.engine.settings import Settings
from sarsalab.instructor.runner.grading_config import create_final_grader
from sarsalab.submission import Statement
from sarsalab.workers.limits import Limits
from tests.support import BUNDLED_ASSIGNMENTS, ROOT, get_reference_source, make_submission

CACHE_PATH = ROOT / "build/killed_mutants.txt"
# Many mutants never terminate. `find_survivors` verifies that the solution meets this timeout.
SETTINGS = Settings(limits=Limits(seconds_per_call=0.5))


@dataclass(frozen=True)
class Mutant:
    assignment: str
    exercise: str
    changed_line: str
    source: str  # The whole solution.

    @property
    def digest(self):
        return hashlib.sha256(self.source.encode()).hexdigest()


def iter_mutations(code):
    for name in operator_names():
        operator_class = get_operator(name)
        if not operator_class.arguments():
            operator = operator_class()
            yield from takewhile(bool, (mutate_code(code, operator, index) for index in count()))


def iter_mutants(assignment_name):
    source = get_reference_source(assignment_name)
    definitions = ast.parse(source).body
    exercise_by_definition = {
        name.split(".")[0]: name for name in BUNDLED_ASSIGNMENTS[assignment_name].exercise_names
    }
    for region in SOLUTION_REGION.finditer(source):
        line_number = source.count("\n", 0, region.start())
        definition = [node for node in definitions if node.lineno <= line_number][-1]
        indentation = source[source.rfind("\n", 0, region.start()) + 1 : region.start()]
        code = dedent(indentation + region[0]) + "\n"
        for mutated_code in iter_mutations(code):
            diff = difflib.ndiff(code.splitlines(), mutated_code.splitlines())
            body = indent(mutated_code, indentation).strip()
            yield Mutant(
                assignment=assignment_name,
                exercise=exercise_by_definition[definition.name],
                changed_line=" ".join(line[2:].strip() for line in diff if line.startswith("+")),
                source=source[: region.start()] + body + source[region.end() :],
            )


def passes_checks(grader, submission, mutant):
    runner = ExerciseRunner(
        assignment=grader.assignment,
        exercise=mutant.exercise,
        submission=submission,  # Used only to quote source lines in messages.
        program=Program([Statement("mutant", 1, mutant.source)]),
        key=grader.key,
        settings=grader.settings,
        launcher=grader.launcher,
        fatal_statements={},
    )
    return runner.is_correct()


def find_survivors(assignment_name, mutants):
    CACHE_PATH.parent.mkdir(exist_ok=True)
    CACHE_PATH.touch()
    killed_digests = set(CACHE_PATH.read_text(encoding="utf-8").split())
    pending_mutants = [mutant for mutant in mutants if mutant.digest not in killed_digests]
    solution = get_reference_source(assignment_name)
    submission = make_submission(assignment_name, solution)
    survivors = []
    with (
        create_final_grader(BUNDLED_ASSIGNMENTS[assignment_name], SETTINGS) as grader,
        CACHE_PATH.open("a", encoding="utf-8", buffering=1) as cache_file,
    ):
        for mutant in {mutant.exercise: mutant for mutant in pending_mutants}.values():
            if not passes_checks(grader, submission, replace(mutant, source=solution)):
                sys.exit(f"The solution of {mutant.exercise} fails with {SETTINGS.limits}.")
        for mutant in tqdm(pending_mutants, assignment_name, leave=False, disable=None):
            if passes_checks(grader, submission, mutant):
                survivors.append(mutant)
            else:
                print(mutant.digest, file=cache_file)
    return survivors


def load_equivalent_patterns():
    path = ROOT / "tests/corpus/equivalent_mutants.toml"
    entries = tomllib.loads(path.read_text(encoding="utf-8"))
    return [pattern for entry in entries.values() for pattern in entry["lines"]]


def measure_assignment(assignment_name):
    """Print an assignment's figures, and return the survivors that are not listed as equivalent."""
    mutants = list({mutant.digest: mutant for mutant in iter_mutants(assignment_name)}.values())
    survivors = find_survivors(assignment_name, mutants)
    patterns = load_equivalent_patterns()
    unexplained = [
        mutant
        for mutant in survivors
        if not any(re.search(pattern, mutant.changed_line) for pattern in patterns)
    ]
    print(
        f"{assignment_name}: {len(mutants)} mutants, {len(mutants) - len(survivors)} killed, "
        f"{len(survivors) - len(unexplained)} equivalent, {len(unexplained)} unexplained",
        flush=True,
    )
    for mutant in unexplained:
        print(f"  {mutant.exercise}: {mutant.changed_line}", flush=True)
    return unexplained


def main():
    unexplained = [measure_assignment(name) for name in sys.argv[1:] or BUNDLED_ASSIGNMENTS.names]
    return 1 if any(unexplained) else 0


if __name__ == "__main__":
    sys.exit(main())
