"""Runs a lesson's cells in a real kernel, and inspects their outputs."""

import base64
import os
import re
import signal
from contextlib import contextmanager

from jupyter_client.manager import start_new_kernel
from nbformat.v4 import output_from_msg

from sarsalab.engine.settings import Settings
from sarsalab.instructor.authoring.notebook_builder import build_source_notebook
from tests.support import BUNDLED_ASSIGNMENTS

TIMEOUT_SECONDS = 120  # ends a hung test; it is not a performance requirement
OUTPUT_MESSAGE_TYPES = ("stream", "display_data", "execute_result", "error")


def get_code_cells(notebook):
    """Return the source of each code cell, by cell id."""
    return {cell.id: cell.source for cell in notebook.cells if cell.cell_type == "code"}


def build_solved_cells(assignment, language="en"):
    """Return the code cells of a bundled assignment with its solutions, by cell id."""
    notebook = build_source_notebook(BUNDLED_ASSIGNMENTS[assignment], Settings(language))
    return get_code_cells(notebook)


class Kernel:
    """A running IPython kernel, driven as JupyterLab drives it."""

    def __init__(self, manager, client):
        self._manager = manager
        self._client = client

    def run(self, source, cell_id=None, interrupt_on_text=None, deleted_cell_ids=()):
        """Execute a cell.

        Args:
            source: The cell's code.
            cell_id: The cell's id. None imitates an editor that sends no ids.
            interrupt_on_text: If given, the kernel is interrupted once the cell prints this text.
            deleted_cell_ids: The cells to report as deleted since the previous execution.

        Returns:
            The cell's outputs, in nbformat's representation.
        """
        content = {"code": source, "silent": False, "store_history": True, "stop_on_error": False}
        metadata = {"cellId": cell_id, "deletedCells": list(deleted_cell_ids)}
        request = self._client.session.msg("execute_request", content, metadata=metadata)
        self._client.shell_channel.send(request)
        outputs = []
        while True:
            message = self._client.get_iopub_msg(timeout=TIMEOUT_SECONDS)
            if message["parent_header"].get("msg_id") != request["msg_id"]:
                continue
            if message["content"].get("execution_state") == "idle":
                return outputs
            if message["msg_type"] in OUTPUT_MESSAGE_TYPES:
                outputs.append(output_from_msg(message))
            if interrupt_on_text and interrupt_on_text in message["content"].get("text", ""):
                self._manager.interrupt_kernel()
                interrupt_on_text = None

    def run_all(self, cells):
        """Execute the sources in `cells` in order, and return their outputs by cell id."""
        return {cell_id: self.run(source, cell_id) for cell_id, source in cells.items()}


@contextmanager
def start_kernel(directory, **extra_environment):
    """Yield a `Kernel` that runs in `directory`, with its own IPython profile."""
    environment = {**os.environ, "IPYTHONDIR": str(directory / ".ipython"), **extra_environment}
    # A shell's background job ignores SIGINT, and the kernel would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    manager, client = start_new_kernel(cwd=str(directory), env=environment)
    try:
        yield Kernel(manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def get_output_text(outputs):
    """Return the plain text of all `outputs`, including tracebacks."""
    return "\n".join(_get_plain_text(output) for output in outputs)


def find_errors(outputs):
    """Return the outputs that Jupyter shows in red, and that nbgrader counts as a failure."""
    return [
        output
        for output in outputs
        if output.output_type == "error" or output.get("name") == "stderr"
    ]


def extract_figures(outputs):
    """Return the SVG document of each figure in `outputs`, as bytes."""
    html = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    return [base64.b64decode(data) for data in re.findall('image/svg.xml;base64,(.*?)"', html)]


def _get_plain_text(output):
    if output.output_type == "error":
        return "\n".join(output.traceback)
    if output.output_type == "stream":
        return output.text
    return output.data["text/plain"]
