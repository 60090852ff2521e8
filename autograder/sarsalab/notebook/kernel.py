"""Access to the student's running notebook: its definitions, given code and language."""

from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from sarsalab.engine.reference_keys import execute_source
from sarsalab.i18n import Text
from sarsalab.notebook._errors import CellError
from sarsalab.notebook._state import get_grader

__all__ = ["CellError", "given", "words", "yours"]


def words(en: str, zh: str) -> str:
    """Select the text in the lesson's language.

    Args:
        en: The English text.
        zh: The Chinese text. If it is empty, the English text is used in both languages.

    Returns:
        `en` or `zh`, according to the language that was passed to `start`.
    """
    return Text(en, zh)[get_grader().settings.language]


def given(name: str) -> Any:
    """Look up a name in the code that the assignment gives to students.

    Args:
        name: The name of a given constant, function or class.

    Returns:
        Its original value, even if the notebook has since reassigned it.
    """
    return getattr(execute_source(get_grader().key.starter), name)


def yours(name: str) -> Any:
    """Look up a name in the student's notebook.

    Args:
        name: A global name, usually that of an exercise's function or class.

    Returns:
        The value that the kernel holds for it now.

    Raises:
        CellError: If no executed cell has defined it.
    """
    try:
        return InteractiveShell.instance().user_ns[name]
    except KeyError:
        raise CellError(
            words(f"Run the cell that defines {name}.", f"请先运行定义 {name} 的单元格。")
        ) from None
