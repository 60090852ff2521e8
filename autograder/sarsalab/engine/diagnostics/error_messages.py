"""Messages for an exception in a worker, and for a worker that exceeded a limit."""

from collections.abc import Collection

from sarsalab.i18n import Text, join_lines
from sarsalab.submission import Submission, localize_origin
from sarsalab.workers.comparison import is_integer, matches_shape
from sarsalab.workers.limits import Limits
from sarsalab.workers.probe import ProbeResult

MAX_LINE_LENGTH = 300

RAISED_IN_STUDENT_CODE = Text("Your code raised {error}", "你的代码抛出了 {error}")
RAISED_IN_PROBE = Text(
    "The check could not call your code, or not use what it returned: {error}",
    "检查无法调用你的代码，或无法使用它的返回值：{error}",
)
LEFTOVER_STUB = Text(
    "Your code still reaches `raise NotImplementedError()`. Finish that part and delete the line.",
    "你的代码仍会执行到 `raise NotImplementedError()`。请写完这一部分并删除该行。",
)
SOURCE_LINE = Text("  {origin}, line {line}:  {source}", "  {origin}，第 {line} 行：{source}")
# By `StopReason`.
STOP_MESSAGES = {
    "endless": Text(
        "Your code hit the time limit: {call:g} s of CPU time without finishing a call or taking a "
        "step. Look for an endless loop.",
        "你的代码超出时间限制：用了 {call:g} 秒 CPU 时间，仍未完成一次调用或走出一步。"
        "请检查是否有死循环。",
    ),
    "printing": Text(
        "Your code kept printing until it hit the time limit of {call:g} s. Look for an endless "
        "loop.",
        "你的代码不停地打印，直到超出 {call:g} 秒的时间限制。请检查是否有死循环。",
    ),
    "waiting": Text(
        "Your code hit the time limit while it waited for something that never came.",
        "你的代码一直在等待某件不会发生的事，超出了时间限制。",
    ),
    "slow": Text(
        "Your code is too slow for this exercise's time limit of {exercise:g} s of CPU time.",
        "你的代码太慢，无法在本题 {exercise:g} 秒 CPU 时间的限制内完成。",
    ),
    "memory": Text(
        "Your code hit the memory limit of {memory} MB. Look for something that grows without end.",
        "你的代码超出了 {memory} MB 的内存限制。请检查是否有无限增长的数据。",
    ),
    "files": Text(
        "Your code wrote too many files, or too much data. No exercise needs a file.",
        "你的代码写入的文件或数据过多。这些题目都不需要写文件。",
    ),
    "threads": Text(
        "Your code started too many threads. No exercise needs one.",
        "你的代码启动的线程过多。这些题目都不需要使用线程。",
    ),
    "crash": Text(
        "Your code crashed or exited the Python process before it gave a result.",
        "你的代码在给出结果之前使 Python 进程崩溃或退出了。",
    ),
    "garbled": Text(
        "Your code returned far too much, or wrote into the channel that carries its results.",
        "你的代码返回的数据过多，或者向传送结果的通道写入了内容。",
    ),
}


def explain_error(
    result: ProbeResult, submission: Submission, limits: Limits, dependencies: Collection[str]
) -> Text:
    """Explain a probe result that is an exception or a stopped worker.

    Args:
        result: A result without a `value`. It comes from the worker, so it is not trusted.
        submission: The student's code, from which the failing line is quoted.
        limits: The limits to state in the message.
        dependencies: The exercises that this one uses. They have passed, so an error inside one
            is attributed to the line that calls it.

    Returns:
        The message, followed by the failing line if that is known.
    """
    quoted_line = _quote_failing_line(result, submission, dependencies)
    exception_name = result.get("raised")
    stop_reason = "memory" if exception_name == "MemoryError" else result.get("stopped")
    if stop_reason:
        message = STOP_MESSAGES[stop_reason].format(
            call=limits.seconds_per_call,
            exercise=limits.seconds_per_exercise,
            memory=limits.memory_mb,
        )
    elif exception_name == "NotImplementedError":
        message = LEFTOVER_STUB
    else:
        template = RAISED_IN_STUDENT_CODE if quoted_line else RAISED_IN_PROBE
        message = template.format(error=sanitize_line(str(result.get("text", exception_name))))
    return join_lines(message, quoted_line or "")


def sanitize_line(text: str) -> str:
    """Truncate untrusted text, and replace its newlines and control characters with spaces."""
    return "".join(
        character if character.isprintable() else " " for character in text[:MAX_LINE_LENGTH]
    )


def quote_source_line(origin: str, line: int, source: str) -> Text:
    """Format a line of the student's code, with its cell or file and its line number."""
    return SOURCE_LINE.format(
        origin=localize_origin(sanitize_line(origin)),
        line=line,
        source=sanitize_line(source.strip()),
    )


def _quote_failing_line(
    result: ProbeResult, submission: Submission, dependencies: Collection[str]
) -> Text | None:
    origin = result.get("origin")
    line = result.get("line")
    stack = result.get("stack")
    if stack and matches_shape([(str, int, str)], stack):
        for frame_origin, frame_line, function_name in stack:  # Outermost first.
            if function_name.partition(".")[0] in dependencies:
                break
            origin = frame_origin
            line = frame_line
    if not (isinstance(origin, str) and is_integer(line)):
        return None
    # The text comes from the grader's copy of the submission, so a worker cannot choose it.
    source = submission.get_source_line(origin, line)
    return quote_source_line(origin, line, source) if source else None
