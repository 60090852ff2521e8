"""Detects code that may work on the student's machine but not on the grader's, or the reverse."""

import importlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

from sarsalab.engine.diagnostics.error_messages import sanitize_line
from sarsalab.i18n import Text
from sarsalab.submission import TOKEN_PATTERN, Dependencies

UNLISTED_LIBRARY = Text(
    "The code imports `{name}`, which is not one of the assignment's libraries.",
    "代码导入了 `{name}`，它不是本作业使用的库。",
)
MISSING_LIBRARY = Text(
    "The code imports `{name}`, which is neither installed here nor among the submitted files.",
    "代码导入了 `{name}`，但这里没有安装它，所交的文件中也没有它。",
)
VERSION_DEPENDENT_NAME = Text(
    "The code uses `{name}`, which some versions of {package} lack.",
    "代码用到了 `{name}`，而 {package} 的某些版本没有它。",
)
MISSING_NAME = Text(
    "The code uses `{name}`, which {package} {version} lacks.",
    "代码用到了 `{name}`，而 {package} {version} 没有它。",
)
DATA_FILE = Text(
    "The code opens a file, but it cannot read any file during grading. Put the data in the code.",
    "代码打开了文件，但评分时它读不到任何文件。请把数据直接写在代码里。",
)
SUBPROCESS = Text(
    "The code may start another process, which is not allowed during grading.",
    "代码可能会启动其他进程，而评分时不允许这样做。",
)
DYNAMIC_LOOKUP = Text(
    "The code looks up names through `{name}`, and the grader may not have run the statements "
    "that define them.",
    "代码通过 `{name}` 访问名字，评分程序可能没有运行给这些名字赋值的语句。",
)

_NOTEBOOK_LIBRARIES = {"IPython", "ipywidgets"}  # Installed on both machines.
# The names that were added or removed between Colab's versions (NumPy 2.1, Python 3.13) and the
# grader's (NumPy 2.6, Python 3.15). To update them, compare `dir(module)` in the two environments.
_VERSION_DEPENDENT_NAMES = {
    "numpy": {"in1d", "row_stack", "trapz", "matvec", "minmax", "top_k", "vecmat"},
    "math": {"fmax", "fmin", "integer", "isnormal", "issubnormal", "signbit"},
    "functools": {"Placeholder"},
    "heapq": {"heapify_max", "heappop_max", "heappush_max", "heappushpop_max", "heapreplace_max"},
    "operator": {"is_none", "is_not_none"},
}
_MEMBER_PATTERN = re.compile(rf"\b(np|{'|'.join(_VERSION_DEPENDENT_NAMES)})(?:\.| import )(\w+)")
_FILE_READ_PATTERN = re.compile(
    r"\b(?:open|load|loadtxt|genfromtxt|fromfile|read_(?:csv|text|bytes))\("
)
_SUBPROCESS_PATTERN = re.compile(r"\b(?:multiprocessing|subprocess|ProcessPoolExecutor)\b")
_DYNAMIC_LOOKUP_PATTERN = re.compile(r"(?<![\w.])(?:globals|eval|exec)(?=\()")


@dataclass(frozen=True)
class Hazard:
    """A dependency of the code on its environment.

    Attributes:
        message: The message for the student and the instructor.
        fails_here: Whether the code fails on this machine, and not only on some other one.
    """

    message: Text
    fails_here: bool


def find_hazards(dependencies: Dependencies) -> Iterator[Hazard]:
    """Yield the portability hazards of the code that an exercise depends on."""
    for library in sorted(set(dependencies.libraries) - _NOTEBOOK_LIBRARIES):
        is_missing = not _is_installed(library)
        message = MISSING_LIBRARY if is_missing else UNLISTED_LIBRARY
        yield Hazard(message.format(name=library), is_missing)
    code = "\n".join(
        _strip_strings_and_comments(statement.source) for statement in dependencies.statements
    )
    yield from _find_version_hazards(code)
    if _FILE_READ_PATTERN.search(code):
        yield Hazard(DATA_FILE, True)
    if _SUBPROCESS_PATTERN.search(code):
        yield Hazard(SUBPROCESS, True)
    if match := _DYNAMIC_LOOKUP_PATTERN.search(code):
        yield Hazard(DYNAMIC_LOOKUP.format(name=f"{match[0]}()"), True)


def _find_version_hazards(code: str) -> Iterator[Hazard]:
    for alias, member in dict.fromkeys(_MEMBER_PATTERN.findall(code)):
        module_name = "numpy" if alias == "np" else alias
        if member not in _VERSION_DEPENDENT_NAMES[module_name]:
            continue
        is_missing = not hasattr(importlib.import_module(module_name), member)
        is_numpy = module_name == "numpy"
        python_version = f"{sys.version_info.major}.{sys.version_info.minor}"
        message = (MISSING_NAME if is_missing else VERSION_DEPENDENT_NAME).format(
            name=sanitize_line(f"{alias}.{member}"),
            package="NumPy" if is_numpy else "Python",
            version=np.__version__ if is_numpy else python_version,
        )
        yield Hazard(message, is_missing)


def _strip_strings_and_comments(source: str) -> str:
    return TOKEN_PATTERN.sub(lambda token: "" if token[0][0] in "\"'#" else token[0], source)


def _is_installed(library: str) -> bool:
    try:
        return find_spec(library) is not None
    except ValueError:  # The module is loaded but has no spec, as `__main__` can be.
        return False
