"""Executes an instructor's notebook, and renders it as a page that needs no network."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import override

import jinja2
import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from latex2mathml.converter import convert
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbconvert.exporters import HTMLExporter
from nbconvert.filters.ansi import strip_ansi
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode

from sarsalab.errors import UsageError
from sarsalab.i18n import Language

# JupyterLab's appearance, without the scripts that nbconvert would load from a CDN.
_PAGE_TEMPLATE = """\
{% extends "lab/index.html.j2" %}
{% block html_head_js %}{% endblock %}
{% block html_head_js_mathjax %}{% endblock %}
{% block html_head_js_mermaidjs %}{% endblock %}
{% block html_head_css %}
<style>
main { max-width: 1040px; margin: 0 auto; }
math[display="block"] { overflow-x: auto; padding: 4px 0; }
.jp-InputPrompt, .jp-OutputPrompt { display: none; }
.jp-InputArea-editor { overflow-x: auto; }
</style>
{% endblock %}
"""


def execute_notebook(notebook: NotebookNode, directory: Path, file_name: str) -> None:
    """Run every cell with this Python interpreter, in a temporary copy of `directory`.

    Args:
        notebook: Receives the outputs, except those on stderr: progress bars and warnings.
        directory: The files that the notebook needs.
        file_name: The name under which the notebook is saved in the copy, for `total()` to read.

    Raises:
        UsageError: A cell raises an exception, or the kernel dies.
    """
    with tempfile.TemporaryDirectory(prefix="sarsalab-") as temporary_directory:
        working_directory = shutil.copytree(
            directory, Path(temporary_directory, "notebook"), copy_function=shutil.copyfile
        )
        path = working_directory / file_name
        path.write_text(nbformat.writes(notebook), encoding="utf-8")
        environment = os.environ | {
            "IPYTHONDIR": str(Path(temporary_directory, "ipython")),  # No startup files.
            "JPY_SESSION_NAME": str(path),
        }
        # Without kernel directories, "python3" is this interpreter and not a user's kernel.
        manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        client = NotebookClient(
            notebook, km=manager, record_timing=False, coalesce_streams=True, startup_timeout=600
        )
        try:
            client.execute(
                cwd=str(working_directory),
                env=environment,
                stderr=subprocess.DEVNULL,
                cleanup_kc=True,
            )
        except (CellExecutionError, DeadKernelError) as error:
            raise UsageError(f"{file_name} does not run. {strip_ansi(str(error))}") from None
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]


def render_notebook_html(
    notebook: NotebookNode, directory: Path, title: str, language: Language
) -> str:
    """Render a trusted notebook as one HTML document.

    Args:
        notebook: The notebook, with its outputs.
        directory: The directory to which the paths of its images are relative.
        title: The document's title.
        language: The document's language.

    Returns:
        The document, with the images embedded and the formulas as MathML.
    """

    @jinja2.pass_context
    def render_markdown(context: jinja2.runtime.Context, source: str) -> str:
        renderer = _MathMlRenderer(
            escape=False,
            attachments=context.get("cell", {}).get("attachments", {}),
            embed_images=True,
            path=str(directory),
            exclude_anchor_links=True,
        )
        return str(MarkdownWithMath(renderer=renderer).render(source))

    exporter = HTMLExporter(
        raw_template=_PAGE_TEMPLATE,
        filters={"markdown2html": render_markdown},
        language_code=language,
    )
    page, _ = exporter.from_notebook_node(notebook, {"metadata": {"name": title}})
    return page


class _MathMlRenderer(IPythonRenderer):
    """Renders formulas as MathML, which browsers display without MathJax."""

    @override
    def block_math(self, body: str) -> str:
        return _convert_formula(body, "block") or super().block_math(body)

    @override
    def inline_math(self, body: str) -> str:
        return _convert_formula(body, "inline") or super().inline_math(body)


def _convert_formula(tex: str, display: str) -> str:
    """Return MathML, or "" if `tex` is invalid or unsupported."""
    try:
        return convert(tex, display=display)
    except Exception:  # The exceptions of latex2mathml have no common base class.
        return ""
