"""Building blocks for experiments, the lab functions that run a student's code."""

import functools
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
from IPython.display import display
from tqdm import tqdm

from sarsalab.notebook._argument_validation import validate_arguments
from sarsalab.notebook._errors import CellError
from sarsalab.notebook._readiness import ready
from sarsalab.notebook.dials import ParameterSpec, is_list
from sarsalab.notebook.figures import validate_series_count
from sarsalab.notebook.kernel import words

__all__ = [
    "compute_moving_average",
    "expand_settings",
    "experiment",
    "get_episode_label",
    "show_table",
    "track_progress",
]

_PARAMETER_SYMBOLS = {"alpha": "α", "gamma": "γ", "epsilon": "ε", "lam": "λ"}


def experiment[**Parameters](
    *exercises: str, **specs: ParameterSpec
) -> Callable[[Callable[Parameters, None]], Callable[Parameters, None]]:
    """Make a decorator that validates an experiment's arguments and runs it only when `ready`.

    The student's code runs in the kernel, where an endless loop would hang the notebook. The
    decorated function therefore runs only once `exercises` pass their checks. It raises
    `CellError` for an invalid argument, a keyboard interrupt or a floating-point overflow.

    A parameter's annotation decides whether it takes a list. `int`, `float` and `bool` take one
    value. `Sequence[...]` takes one or several, and always receives a list. Any other annotation
    receives either, unchanged. A `**settings` parameter takes the names in `specs`.

    Args:
        *exercises: The names of the exercises that the experiment calls.
        **specs: The valid values of each parameter. A parameter that is not named here is
            validated by `dials.DEFAULT_SPECS`, if that has its name.

    Returns:
        The decorator.
    """

    def decorate_experiment(function: Callable[Parameters, None]) -> Callable[Parameters, None]:
        @functools.wraps(function)
        def run_experiment(*args: Parameters.args, **kwargs: Parameters.kwargs) -> None:
            call = validate_arguments(function, args, kwargs, specs)
            try:
                if ready(*exercises):
                    with np.errstate(over="raise"):
                        function(*call.args, **call.kwargs)
            except KeyboardInterrupt:
                raise CellError(words("Stopped.", "已停止。")) from None
            except (FloatingPointError, OverflowError):
                raise CellError(
                    words(
                        "The values grew without bound. Try a smaller alpha.",
                        "价值发散了。请试试更小的 alpha。",
                    )
                ) from None

        return run_experiment

    return decorate_experiment


def track_progress[Item](items: Sequence[Item]) -> Iterable[Item]:
    """Iterate over `items`, one per training run, with a progress bar that is erased at the end."""
    return tqdm(
        items,
        desc=words("Training", "训练中"),
        bar_format="{desc} {bar:24} {n_fmt}/{total_fmt} [{elapsed}<{remaining}]",
        leave=False,
        file=sys.stdout,  # Jupyter shows stderr in red
    )


def expand_settings(settings: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Expand the one setting that is a list into the configurations to compare.

    Args:
        settings: An experiment's keyword arguments, such as `{"alpha": [0.1, 0.5], "gamma": 1}`.

    Returns:
        One copy of `settings` per item of the list, keyed by a legend label such as "α = 0.1".

    Raises:
        CellError: Unless exactly one setting is a list, of at most six items.
    """
    varied_names = [name for name, value in settings.items() if is_list(value)]
    if len(varied_names) != 1:
        raise CellError(
            words(
                "Give exactly one setting as a list of values, such as [0.1, 0.5], and no other.",
                "请把恰好一个参数写成取值列表，例如 [0.1, 0.5]，其余参数各给一个值。",
            )
        )
    [name] = varied_names
    validate_series_count(len(settings[name]))
    symbol = _PARAMETER_SYMBOLS.get(name, name)
    return {f"{symbol} = {value}": {**settings, name: value} for value in settings[name]}


def compute_moving_average(values: np.ndarray, window: int) -> np.ndarray:
    """Smooth a learning curve with a trailing moving average.

    Args:
        values: A one-dimensional array.
        window: The number of values in each mean. The first `window - 1` means use fewer.

    Returns:
        An array of the same length as `values`.
    """
    weights = np.ones(window)
    length = len(values)
    window_sums = np.convolve(values, weights)[:length]
    window_sizes = np.convolve(np.ones(length), weights)[:length]
    return window_sums / window_sizes


def get_episode_label(window: int) -> str:
    """Return the x-axis label of a curve that is averaged over `window` episodes."""
    return words(f"episode (moving average of {window})", f"回合（{window} 回合滑动平均）")


def show_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Display a table, as HTML with a plain-text alternative.

    Args:
        header: The column headings.
        rows: The text of each row's cells. Like the headings, it is escaped, not read as HTML.
    """
    body = "".join(_render_row("td", row) for row in rows)
    html = (
        '<table style="font-size:1em;margin-left:0">'
        f"<thead>{_render_row('th', header)}</thead><tbody>{body}</tbody></table>"
    )
    text = "\n".join(" | ".join(row) for row in (header, *rows))
    display({"text/html": html, "text/plain": text}, raw=True)


def _render_row(cell_tag: str, cells: Sequence[str]) -> str:
    return "<tr>" + "".join(f"<{cell_tag}>{escape(cell)}</{cell_tag}>" for cell in cells) + "</tr>"
