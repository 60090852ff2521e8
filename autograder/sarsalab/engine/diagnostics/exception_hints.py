"""Hints for the exceptions that beginners often cause. They have names, but no weights."""

import re
from typing import NamedTuple

from sarsalab.engine.answer_key import Mistake
from sarsalab.engine.diagnostics.error_messages import MAX_LINE_LENGTH
from sarsalab.i18n import Text
from sarsalab.workers.probe import ProbeResult

RETURNS_NOTHING = Mistake(
    "returns_nothing",
    Text(
        "Your function returns None here. Does every path through it end in a `return`?",
        "你的函数在这里返回了 None。它的每条分支都以 `return` 结束吗？",
    ),
)
WRONG_SHAPE = Mistake(
    "wrong_shape",
    Text(
        "What you return has another shape than the docstring asks for: more or fewer values, "
        "values in another order, or a sequence in place of a number.",
        "返回值的形状与文档字符串的要求不符：值的个数或顺序不对，或者把序列和单个数弄混了。",
    ),
)
# These hints apply even if the traceback has no line of the student's code.
_CALL_HINTS = ("wrong_arguments", "endless_loop")
# A missing attribute of the student's own class, whose name is capitalized.
_STUDENT_ATTRIBUTE_PATTERN = re.compile(r"^AttributeError: '(?!None)[A-Z]")


class _ExceptionHint(NamedTuple):
    pattern: str  # Searched for in the exception's last line, or in the stop reason.
    en: str
    zh: str


# By mistake name. The first match wins.
_EXCEPTION_HINTS = {
    "leftover_stub": _ExceptionHint(
        r"^NotImplementedError",
        "The stub's `raise` line is still reached. Delete it, and see that every path has code.",
        "仍会执行到题目原有的 `raise` 那一行。请删除它，并确认每条分支都写了代码。",
    ),
    "undefined_name": _ExceptionHint(
        r"^NameError",
        "This name is not defined where you use it. Check its spelling against the parameters, and "
        "whether it needs `self.` or `np.` in front, or an import.",
        "这个名字在使用处没有定义。请对照参数检查拼写，看看前面是否缺少 `self.` 或 `np.`，"
        "或者是否忘了导入。",
    ),
    "used_before_set": _ExceptionHint(
        r"^UnboundLocalError",
        "This variable is read before it has been given a value. Set it before the loop, or on "
        "every branch.",
        "这个变量在赋值之前就被读取了。请在循环之前，或在每条分支中给它赋值。",
    ),
    "old_random_method": _ExceptionHint(
        r"^AttributeError: .*Generator' object",
        "A `Generator` has other methods than `np.random`: `rng.random()` for a number below 1, "
        "`rng.integers(n)` for a whole number below n, and `rng.choice(items)`.",
        "`Generator` 的方法与 `np.random` 不同：`rng.random()` 给出小于 1 的数，"
        "`rng.integers(n)` 给出小于 n 的整数，另有 `rng.choice(items)`。",
    ),
    "uses_none": _ExceptionHint(
        r"^(Type|Attribute)Error: .*NoneType",
        "A value here is None. A function that updates in place returns nothing, so do not assign "
        "its result; a function without a `return` gives None too.",
        "这里有一个值是 None。原地更新的函数没有返回值，不要把它的结果赋给变量；"
        "没有 `return` 的函数也会返回 None。",
    ),
    "list_and_array_confused": _ExceptionHint(
        r"^AttributeError: '(numpy\.ndarray|list|tuple)'|list indices must|multiply sequence",
        "Lists and arrays differ: a list has `append` and `index`, while only an array has `max`, "
        "`shape`, arithmetic and indices such as `[i, j]`. `np.array(...)` makes one from a list.",
        "列表和数组不同：列表有 `append` 和 `index`；只有数组才有 `max`、`shape`、整体运算以及 "
        "`[i, j]` 这样的下标。`np.array(...)` 可以把列表变成数组。",
    ),
    "no_such_attribute": _ExceptionHint(
        r"^AttributeError",
        "This object has nothing of that name. Check the spelling. A function from another cell is "
        "called without `self.`, and an attribute exists only once it has been set.",
        "这个对象没有这个属性。请检查拼写。调用其他单元格中的函数时不加 `self.`；"
        "属性要先赋值才存在。",
    ),
    "index_not_integer": _ExceptionHint(
        r"only integers, slices|must be of integer|indices must be|interpreted as an integer",
        "An index or a count must be an integer. `/` and `np.floor` give floats: use `//` or "
        "`int`. `np.max(a, b)` takes b for an axis: the larger of two is `max(a, b)`.",
        "下标和个数必须是整数。`/` 和 `np.floor` 的结果是浮点数，请用 `//` 或 `int`。"
        "`np.max(a, b)` 会把 b 当作轴；两数中较大的一个是 `max(a, b)`。",
    ),
    "too_many_indices": _ExceptionHint(
        r"too many indices|invalid index to scalar|not subscriptable|^(numpy\S*)?AxisError",
        "You index or reduce something with fewer dimensions than that needs. Print its "
        "`np.shape`. A function is called with `(...)`, not `[...]`.",
        "你使用的下标或轴比这个对象的维数多。请打印它的 `np.shape`。"
        "调用函数要用 `(...)`，而不是 `[...]`。",
    ),
    "index_out_of_bounds": _ExceptionHint(
        r"^IndexError",
        "An index is past the end. Are two indices in the wrong order, is one off by one, or have "
        "you assumed a size that the checks vary?",
        "下标越界了。是两个下标的顺序反了、差了一，还是把检查中会变化的尺寸写成了固定值？",
    ),
    "wrong_unpacking": _ExceptionHint(
        r"values to unpack|cannot unpack",
        "The number of names on the left is not the number of values on the right. See what that "
        "call returns, and what yours should.",
        "左边的变量个数与右边的值的个数不一致。请核对那个调用返回了什么，以及你的函数应当返回什么。",
    ),
    "wrong_arguments": _ExceptionHint(
        r"^TypeError: .*(positional argument|keyword argument|multiple values|required argument)",
        "A call does not fit the function's parameters. Compare the two, and keep each stub's "
        "signature as it was given.",
        "调用与函数的参数不匹配。请对照两者，并保持题目给出的函数签名不变。",
    ),
    "not_callable": _ExceptionHint(
        r"not callable",
        "Something that is no function is followed by `(...)`. Is a `*` missing, should it be "
        "`[...]`, or has a variable taken a function's name?",
        "不是函数的东西后面跟了 `(...)`。是漏了 `*`、应该用 `[...]`，还是变量与函数重名了？",
    ),
    "function_not_called": _ExceptionHint(
        r"^TypeError: .*'(builtin_function_or_method|method|function)'",
        "A function is used as if it were its result. It needs `()` to be called.",
        "函数被当成了它的结果来使用。调用函数需要加上 `()`。",
    ),
    "xor_for_power": _ExceptionHint(
        r"for \^|bitwise_xor",
        "In Python a power is written `**`. `^` is something else.",
        "Python 中的乘方写作 `**`，`^` 是另一种运算。",
    ),
    "array_as_number": _ExceptionHint(
        r"truth value of an array|element with a sequence|arrays can be converted",
        "A whole array stands where one value is needed. Is an index, a sum or a maximum missing?",
        "需要单个值的地方却是整个数组。是不是漏了下标、求和或取最大值？",
    ),
    "shapes_differ": _ExceptionHint(
        r"broadcast|shape mismatch|not aligned|mismatch in its core",
        "Two arrays here have shapes that do not fit together. Print the `np.shape` of each.",
        "这里两个数组的形状不匹配。请分别打印它们的 `np.shape`。",
    ),
    "divides_by_zero": _ExceptionHint(
        r"^ZeroDivisionError",
        "A divisor is 0 for this input. Is it the quantity that the formula divides by?",
        "对于这个输入，除数为 0。它真的是公式中应当作除数的量吗？",
    ),
    "endless_loop": _ExceptionHint(
        r"^(endless|printing|RecursionError)",
        "Your code never finishes. Does what the loop's condition tests ever change in the loop?",
        "你的代码停不下来。请确认循环条件所检查的量在循环内部会发生变化。",
    ),
}


def is_starter_stub_error(result: ProbeResult) -> bool:
    """Return whether the starter's stub ran, because the student's definition did not load."""
    return result.get("raised") == "NotImplementedError" and not result.get("origin")


def find_exception_hint(result: ProbeResult) -> Mistake | None:
    """Select a hint for an exception or a stopped worker.

    Returns:
        A mistake without a weight, or None. Its text is fixed, so it reveals nothing that the
        worker sent.
    """
    if is_starter_stub_error(result):
        return None
    error_text = str(result.get("stopped") or result.get("text", ""))[:MAX_LINE_LENGTH]
    for name, hint in _EXCEPTION_HINTS.items():
        if not re.search(hint.pattern, error_text):
            continue
        is_in_student_code = bool(result.get("origin"))
        if (
            is_in_student_code
            or name in _CALL_HINTS
            or _STUDENT_ATTRIBUTE_PATTERN.search(error_text)
        ):
            return Mistake(name, Text(hint.en, hint.zh))
        # The probe raised the exception while it was using the student's return value.
        return RETURNS_NOTHING if name == "uses_none" else WRONG_SHAPE
    return None
