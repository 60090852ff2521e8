"""Counts the grader's errors and diagnoses on the corpus, for docs/validation.md.

Usage: python -m tests.corpus.measure_verdicts
"""

from concurrent.futures import ProcessPoolExecutor
from functools import cache

from tqdm import tqdm

from sarsalab.session import create_practice_grader
from tests.corpus.support import load_entries
from tests.support import BUNDLED_ASSIGNMENTS, get_shared_grader, list_failed_exercises

MAX_NAMES_SHOWN = 9


@cache
def get_practice_grader(assignment_name):
    return create_practice_grader(BUNDLED_ASSIGNMENTS[assignment_name])


def classify_entry(entry):
    """Return whether the entry belongs to each of the reported categories."""
    result = get_shared_grader(entry.assignment).grade_submission(entry.submission)
    failed_exercises = set(list_failed_exercises(result))
    practice_grader = get_practice_grader(entry.assignment)
    if not entry.exercise:
        practice_result = practice_grader.grade_submission(entry.submission)
        return {
            "correct": True,
            "false failures": bool(failed_exercises),
            "false failures in the self-check": bool(list_failed_exercises(practice_result)),
        }
    practice_result = practice_grader.grade_exercise(entry.submission, entry.exercise)
    diagnosis = result.exercises[entry.exercise].mistake
    return {
        "incorrect": True,
        "false passes": entry.exercise not in failed_exercises,
        "another exercise also fails": bool(failed_exercises - {entry.exercise}),
        "diagnosed as labelled": bool(diagnosis) and diagnosis == entry.mistake,
        "diagnosed differently": bool(diagnosis) and diagnosis != entry.mistake,
        "detected by the self-check": practice_result.status == "failed",
    }


def main():
    entries = load_entries("right") + load_entries("wrong")
    with ProcessPoolExecutor() as pool:
        results = list(tqdm(pool.map(classify_entry, entries, chunksize=4), total=len(entries)))
    names_by_category = {}
    for entry, categories in zip(entries, results, strict=True):
        for category, is_member in categories.items():
            names = names_by_category.setdefault(category, [])
            if is_member:
                names.append(str(entry))
    for category, names in names_by_category.items():
        print(f"{category}: {len(names)}", *(names if len(names) <= MAX_NAMES_SHOWN else []))


if __name__ == "__main__":
    main()
