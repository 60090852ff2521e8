"""Grades the correct solutions on additional random cases, to detect invalid hidden cases.

Usage: python -m tests.corpus.measure_draws
"""

import sys
from collections import defaultdict
from unittest.mock import patch

from tqdm import tqdm

from sarsalab.engine.grader import SubmissionGrader
from sarsalab.engine.reference_keys import FinalAnswerKey
from tests.corpus.support import load_entries
from tests.support import get_shared_grader, list_failed_exercises

SEED_COUNT = 10
get_cases_for_one_seed = FinalAnswerKey.get_extra_cases


def get_cases_for_many_seeds(key, check, first_seed):
    distinct_cases = {
        repr(case): case
        for seed in range(first_seed, first_seed + SEED_COUNT)
        for case in get_cases_for_one_seed(key, check, seed)
    }
    return list(distinct_cases.values())


def main():
    entries = load_entries("right")
    result_memos = defaultdict(dict)
    failure_count = 0
    with patch.object(FinalAnswerKey, "get_extra_cases", get_cases_for_many_seeds):
        for entry in tqdm(entries, disable=None):
            grader = SubmissionGrader(
                get_shared_grader(entry.assignment),
                entry.submission,
                result_memos[entry.assignment],
            )
            if failed_exercises := list_failed_exercises(grader.grade_all()):
                failure_count += 1
                print(entry, *failed_exercises, flush=True)
    print(f"{failure_count} of {len(entries)} correct solutions fail with {SEED_COUNT} seeds.")
    return 1 if failure_count else 0


if __name__ == "__main__":
    sys.exit(main())
