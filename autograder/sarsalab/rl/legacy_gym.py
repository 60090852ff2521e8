"""Detects a loop written for the API of Gym before version 0.26, which most tutorials still use."""

from collections.abc import Callable
from typing import Any

from sarsalab.engine.answer_key import Mistake
from sarsalab.i18n import Text
from sarsalab.rl.recording_env import WorldEnv
from sarsalab.workers.probe import patch_attributes

OLD_GYM_INTERFACE = Mistake(
    "old_gym_interface",
    Text(
        "Your loop expects the interface of the old Gym. In Gymnasium, `reset` returns two things "
        "and `step` five.",
        "你的循环用的是旧版 Gym 的接口。在 Gymnasium 中，`reset` 返回两个值，`step` 返回五个值。",
    ),
)


def needs_legacy_api(run_loop: Callable[[], bool]) -> bool:
    """Return whether a loop fails with Gymnasium's API and succeeds with the legacy one.

    Args:
        run_loop: Runs the loop in a `WorldEnv` and returns whether it succeeded.
    """
    current_reset = WorldEnv.reset
    current_step = WorldEnv.step

    def reset(env: WorldEnv, **options: object) -> Any:
        return current_reset(env)[0]

    def step(env: WorldEnv, action: int) -> tuple[Any, float, bool, dict[str, Any]]:
        state, reward, terminated, truncated, info = current_step(env, action)
        return state, reward, terminated or truncated, info

    def can_run(**legacy_methods: object) -> bool:
        try:
            with patch_attributes(WorldEnv, **legacy_methods):
                return run_loop()
        except Exception:
            return False

    if can_run():
        return False
    return can_run(reset=reset, step=step) or can_run(reset=reset) or can_run(step=step)
