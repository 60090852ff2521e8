"""The probe and the messages behind `Student.call`, which lets a check use a plain `assert`."""

import base64
import functools
import pickle
import traceback
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sarsalab.i18n import Text, join_lines
from sarsalab.workers.comparison import format_value
from sarsalab.workers.probe import Case, declare_result_shape
from sarsalab.workers.serialization import encode_json

MAX_ARGUMENT_LENGTH = 200  # Characters in a message.
MAX_ASSERTION_LENGTH = 600

ACTUAL_VALUE = Text("yours: {actual}", "你的：{actual}")
FAILED_ASSERTION = Text("This does not hold: {assertion}", "这一条不成立：{assertion}")
UNUSABLE_RESULT = Text("The check could not use that: {error}", "检查无法使用这个结果：{error}")


def encode_call(
    name: str, arguments: Sequence[object], keyword_arguments: Mapping[str, object]
) -> Case:
    """Encode a call as a case of `call_directly`.

    Pickle is safe only from the grader to the worker. The untrusted reply is always JSON.

    Returns:
        The pickled arguments, and a JSON copy of them that identifies the case in a recording.
    """
    pickled = base64.b64encode(pickle.dumps((arguments, keyword_arguments))).decode()
    as_data = encode_json([arguments, keyword_arguments], keep_types=True)
    return {"name": name, "pickled": pickled, "as_data": as_data}


@declare_result_shape({"result": object, "arrays": list})
def call_directly(code: ModuleType, name: str, pickled: str, as_data: object) -> dict[str, object]:
    """Call the function `name` in `code`, and return its result and its array arguments."""
    arguments, keyword_arguments = pickle.loads(base64.b64decode(pickled))
    function: Any = functools.reduce(getattr, name.split("."), code)
    result = function(*arguments, **keyword_arguments)
    return {"result": result, "arrays": list_array_arguments(arguments, keyword_arguments)}


def list_array_arguments(
    arguments: Sequence[object], keyword_arguments: Mapping[str, object]
) -> list[NDArray[Any]]:
    """Return the arguments that are NumPy arrays, which the function may modify in place."""
    values = [*arguments, *keyword_arguments.values()]
    return [value for value in values if isinstance(value, np.ndarray)]


def format_call(
    name: str, arguments: Sequence[object], keyword_arguments: Mapping[str, object]
) -> Text:
    """Format a call as Python source."""
    parts = [_format_argument(value) for value in arguments]
    parts += [f"{key}={_format_argument(value)}" for key, value in keyword_arguments.items()]
    return join_lines(f"{name}({', '.join(parts)})")


def format_call_result(call: Text, result: object) -> Text:
    """Format a call, with the student's result on the next line."""
    return join_lines(call, ACTUAL_VALUE.format(actual=format_value(result)))


def explain_check_exception(error: BaseException) -> Text:
    """Explain an exception in a check. An assertion without a message is shown as its source."""
    if not isinstance(error, AssertionError):
        return UNUSABLE_RESULT.format(error=type(error).__name__)
    if message := str(error).strip():
        return join_lines(message[:MAX_ASSERTION_LENGTH])
    return FAILED_ASSERTION.format(assertion=traceback.extract_tb(error.__traceback__)[-1].line)


def _format_argument(value: object) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return repr(value)[:MAX_ARGUMENT_LENGTH]
