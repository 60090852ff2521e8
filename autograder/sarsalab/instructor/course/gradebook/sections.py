"""Infers who is in a section together from the downloads, because no LMS's download says so."""

from collections import defaultdict
from collections.abc import Mapping

from sarsalab.instructor.course.gradebook.repository import AssignmentGradebook

type DownloadKey = tuple[str, str | None]  # The assignment and `Entry.import_id`.


class Sections:
    """The students whose work has come in the same download, in any assignment.

    Args:
        gradebook: The gradebook of any assignment of the course.
        main_ids: The main id of each person who has several ids, by their other ids.
    """

    def __init__(self, gradebook: AssignmentGradebook, main_ids: Mapping[str, str]) -> None:
        self._main_ids = main_ids
        self._submitter_ids: dict[DownloadKey, set[str]] = defaultdict(set)
        download_keys = defaultdict(list)
        sheet_keys = defaultdict(list)
        for student_id, assignment, import_id, has_work in gradebook.list_course_imports():
            main_id = self.get_main_id(student_id)
            if has_work:
                self._submitter_ids[assignment, import_id].add(main_id)
                download_keys[main_id].append((assignment, import_id))
            elif import_id:
                sheet_keys[main_id].append((assignment, import_id))
        # A sheet may cover several sections, so it counts only for a student without any work.
        self._keys = sheet_keys | download_keys

    def get_main_id(self, student_id: str) -> str:
        """Return the id under which the person's results are counted."""
        return self._main_ids.get(student_id, student_id)

    def compute_submission_rates(self, submitter_ids: set[str]) -> dict[str, float]:
        """Compute how much of each student's section has submitted an assignment.

        Args:
            submitter_ids: The students who have work for the assignment.

        Returns:
            By main id, for each student without work who has known classmates: the largest fraction
            of the other students of one of their downloads who are in `submitter_ids`.
        """
        main_ids = set(map(self.get_main_id, submitter_ids))
        counts = {key: len(ids & main_ids) for key, ids in self._submitter_ids.items()}
        rates: dict[str, float] = {}
        for main_id in self._keys.keys() - main_ids:
            for key in self._keys[main_id]:
                member_ids = self._submitter_ids.get(key, set())
                if classmate_count := len(member_ids) - (main_id in member_ids):
                    rates[main_id] = max(rates.get(main_id, 0), counts[key] / classmate_count)
        return rates
