"""Validates the mistake names under `[weights.<assignment>]` in `sarsalab.toml`."""

from collections.abc import Collection
from difflib import get_close_matches

from sarsalab.engine.assignment import Assignment
from sarsalab.engine.reference import Reference
from sarsalab.rl.function_checks import CHANGES_ARGUMENT, REUSES_RESULT
from sarsalab.rl.replay import EXTRA_RESET

# The checks detect these in any exercise, so mistakes.toml does not list them.
MINOR_MISTAKES = (CHANGES_ARGUMENT, REUSES_RESULT, EXTRA_RESET)


def validate_weight_names(names: Collection[str], assignment: Assignment) -> None:
    """Check that each "exercise.mistake" name is a weighted mistake of `assignment`.

    Raises:
        ValueError: A name is unknown, or its mistake has no weight to override.
    """
    if not names:
        return  # Reading every assignment's reference would slow down each command.
    valid_names = _list_weighted_mistakes(assignment)
    for name in names:
        if name not in valid_names:
            [nearest_name] = get_close_matches(name, valid_names, n=1, cutoff=0)
            raise ValueError(
                f"[weights.{assignment.name}] has {name!r}, which has no weight. "
                f"The nearest is {nearest_name!r}."
            )


def _list_weighted_mistakes(assignment: Assignment) -> list[str]:
    names = []
    for exercise, mistakes in Reference(assignment).mistakes.items():
        names += [mistake.id for mistake in mistakes if mistake.weight is not None]
        names += [f"{exercise}.{mistake.name}" for mistake in MINOR_MISTAKES]
    return names
