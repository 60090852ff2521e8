"""The rules of the environment protocol, and the hints for a loop that violates one."""

from sarsalab.engine.answer_key import Mistake
from sarsalab.i18n import Text

# The keys are also the names of the mistakes, which results and course settings store.
VIOLATION_HINTS = {
    "steps_after_end": Text(
        "Your loop takes another step after the episode has terminated. That must end it.",
        "回合已经终止，你的循环却又走了一步。到达终止状态就应结束该回合。",
    ),
    "steps_after_cut": Text(
        "Your loop takes another step after the episode was cut short (truncated, or at its step "
        "limit). That ends it too.",
        "回合已被截断（truncated 或达到步数上限），你的循环却又走了一步。截断同样会结束回合。",
    ),
    "no_steps": Text(
        "Your loop returns without having taken a step through the environment's own step "
        "function. It must move in no other way.",
        "你的循环还没通过环境自己的 step 函数走出一步就返回了。循环只能用这种方式移动。",
    ),
    "no_reset": Text(
        "Your loop takes a step without a reset. Every episode starts with one.",
        "你的循环没有重置就走了一步。每个回合都应从一次重置开始。",
    ),
    "leaves_early": Text(
        "Your loop leaves an episode that has not ended yet. Does it stop a step short, or have a "
        "step limit of its own?",
        "回合尚未结束，你的循环就提前离开了。是少走了一步，还是自己设了步数上限？",
    ),
    "extra_reset": Text(
        "Your loop resets more often than once for each of the episodes asked for.",
        "你的循环重置的次数多于所要求的回合数。每个回合只应重置一次。",
    ),
    "too_few_episodes": Text(
        "Your loop runs fewer episodes than it was asked for.",
        "你的循环运行的回合数少于要求的数目。",
    ),
    "not_an_action": Text(
        "Your loop takes a step with something that is not one of this environment's actions. "
        "Actions are integer indices, counted from 0.",
        "你的循环传入的不是这个环境的合法动作。动作是从 0 开始的整数下标。",
    ),
    "wrong_state": Text(
        "Your loop steps from another state than the one it was last given. Carry the new state "
        "over to the next step.",
        "你的循环没有从最近得到的状态出发。应把新状态带到下一步。",
    ),
}


class ProtocolViolation(BaseException):
    """Stops a loop that violates a rule. A student's `except Exception` does not catch it."""


def get_violation_mistake(violation: str) -> Mistake:
    """Return the mistake that corresponds to a violation of the environment protocol.

    Args:
        violation: The value of `Run["violation"]`.

    Returns:
        The mistake of that name, or `leaves_early` if the violation has no hint of its own.
    """
    name = violation if violation in VIOLATION_HINTS else "leaves_early"
    return Mistake(name, VIOLATION_HINTS[name])
