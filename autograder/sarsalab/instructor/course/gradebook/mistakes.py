"""The diagnosed mistakes of a result, in the form that `Entry.mistakes` stores."""

from itertools import zip_longest

from sarsalab.engine.result import Result


def list_mistakes(result: Result) -> dict[str, list[list[str]]]:
    """Return [name, hint] of each diagnosed mistake, by the name of its exercise."""
    mistakes = {}
    for exercise, exercise_result in result.exercises.items():
        if exercise_result.mistake:
            names = exercise_result.mistake.split("+")
            hints = exercise_result.hint.split("\n\n", len(names) - 1)
            mistakes[exercise] = [list(pair) for pair in zip_longest(names, hints, fillvalue="")]
    return mistakes
