"""The cells that the kernel has executed, whether or not the notebook has been saved."""

from collections.abc import Collection
from pathlib import Path
from traceback import walk_tb
from typing import NamedTuple

from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult, InteractiveShell

from sarsalab.submission import Statement, Submission


class _CellFailure(NamedTuple):
    execution_count: int
    line: int  # of the top-level statement that raised, or 0 if no statement ran


class ExecutionHistory:
    """IPython's input history, with the cell id and the error of each execution.

    An execution is identified by its execution count, which Jupyter shows beside the cell as [7].
    """

    def __init__(self, shell: InteractiveShell) -> None:
        assert shell.history_manager
        self._shell = shell
        self._sources = shell.history_manager.input_hist_raw  # by execution count, from 1
        self._cell_ids: dict[int, str] = {}  # by execution count
        self._deleted_cell_ids: set[str] = set()
        self._failures: dict[str, _CellFailure] = {}  # by `Statement.origin`
        shell.events.register("pre_run_cell", self._record_cell)
        shell.events.register("post_run_cell", self._record_failure)

    @property
    def has_cell_ids(self) -> bool:
        """Whether the editor sends cell ids. Without them, an edited cell looks like a new one."""
        return len(self._sources) - 1 in self._cell_ids

    def list_sources(self, include_deleted: bool = False) -> list[str]:
        """List the source of each execution, in order.

        Args:
            include_deleted: Whether to keep the code of cells that have since been deleted.

        Returns:
            One string per execution. It is empty if the cell was executed again later or was
            deleted, because the submitted file will not contain that code.
        """
        latest_counts = {
            cell_id: count
            for count, cell_id in self._cell_ids.items()
            if include_deleted or cell_id not in self._deleted_cell_ids
        }
        obsolete_counts = self._cell_ids.keys() - latest_counts.values()
        return [
            "" if count in obsolete_counts else source
            for count, source in enumerate(self._sources[1:], start=1)
        ]

    def build_submission(
        self, exercises: Collection[str], include_deleted: bool = False
    ) -> Submission:
        """Parse `list_sources` as a submission, with helper modules from the working directory."""
        return Submission.from_cells(self.list_sources(include_deleted), exercises, Path.cwd())

    def find_failed_execution(self, statement: Statement) -> int | None:
        """Return the statement's execution count if its cell raised before the statement ended."""
        failure = self._failures.get(statement.origin)
        last_line = statement.line + statement.source.count("\n")
        if failure is not None and failure.line <= last_line:
            return failure.execution_count
        return None

    def _record_cell(self, info: ExecutionInfo) -> None:
        # Not every editor reports which cell it executes, or which cells were deleted.
        if kernel := getattr(self._shell, "kernel", None):
            self._deleted_cell_ids.update(kernel.get_parent()["metadata"].get("deletedCells", ()))
        if info.store_history and (cell_id := getattr(info, "cell_id", None)):
            self._cell_ids[len(self._sources)] = cell_id
            self._deleted_cell_ids.discard(cell_id)

    def _record_failure(self, result: ExecutionResult | None) -> None:
        if result is None or result.success or not result.execution_count:
            return
        frames = walk_tb(getattr(result.error_in_exec, "__traceback__", None))
        notebook_lines = (line for frame, line in frames if frame.f_globals is self._shell.user_ns)
        count = len(self._sources) - 1
        self._failures[f"cell {count}"] = _CellFailure(count, next(notebook_lines, 0))
