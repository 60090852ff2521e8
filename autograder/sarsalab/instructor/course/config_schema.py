"""The schema of `sarsalab.toml`, and the commented file that a new course starts with."""

# `declare_setting` returns a dataclass field, not a shared default.
# ruff: noqa: RUF009

import textwrap
from dataclasses import dataclass
from datetime import datetime

import tomlkit

from sarsalab.config_schema import MAX_POINTS, Names, declare_setting, get_settings
from sarsalab.i18n import Language
from sarsalab.workers.limits import Limits

FORMAT_VERSION = 3


@dataclass(frozen=True, kw_only=True)
class LateTable:
    """The `[late]` table. Penalties are percentages of the points earned."""

    percent: float = declare_setting(
        "Deducted once from late work. With 100, late work scores zero.", default=0, bounds=(0, 100)
    )
    percent_per_day: float = declare_setting(
        "Deducted for each day or part of a day.", default=0, bounds=(0, 100)
    )
    grace_minutes: float = declare_setting(
        "Work that is at most this late is on time.", default=0, bounds=(0, 100_000)
    )
    due: dict[str, datetime] = declare_setting(
        "Like `[due]`, but a due date that was entered in nbgrader takes precedence.", default={}
    )


@dataclass(frozen=True, kw_only=True)
class LimitsTable:
    """The `[limits]` table. The notebooks state these limits to the students."""

    # Below these ranges correct solutions would fail. Above them one student could stall a class.
    seconds_per_call: float = declare_setting(
        "CPU time for one call, or for one step of a training loop.",
        default=Limits().seconds_per_call,
        bounds=(0.1, 600),
    )
    seconds_per_exercise: float = declare_setting(
        "CPU time for all the checks of one exercise.",
        default=Limits().seconds_per_exercise,
        bounds=(5, 3600),
    )
    memory_mb: int = declare_setting(
        "Memory for one exercise.", default=Limits().memory_mb, bounds=(256, 65_536)
    )


@dataclass(frozen=True, kw_only=True)
class CourseFile:
    """The schema of `sarsalab.toml`."""

    format_version: int = declare_setting(
        "The course's storage format. sarsalab updates it.",
        default=FORMAT_VERSION,
        bounds=(1, FORMAT_VERSION),
    )
    assignments: Names | None = declare_setting(
        "The assignments that the course releases. Upgrading sarsalab does not add any.",
        default=None,  # All available assignments.
    )
    language: Language = declare_setting(
        'The language of the notebooks and the feedback: "en" or "zh".', default="en"
    )
    uncontained: bool = declare_setting(
        "`nbgrader autograde` runs students' code in a sandbox, and refuses to grade without one. "
        "With `true` it grades anywhere, and their code has all your permissions on this machine.",
        default=False,
    )
    keep_stubs: Names = declare_setting(
        "Exercises that remain stubs even if they are worth 0 points.", default=()
    )
    timezone: str = declare_setting(
        'The time zone of the due dates and of the LMS, such as "Asia/Shanghai". Without one, '
        "nbgrader's exchange takes the due dates as UTC.",
        default="",
    )
    due: dict[str, datetime] = declare_setting(
        "The due date of each assignment, such as cliff_walking = 2030-01-31 23:59:00. The "
        "notebook, nbgrader and the late policy use it.",
        default={},
    )
    late: LateTable | None = declare_setting(
        "The late penalty, as a percentage of the points earned.", default=None
    )
    limits: LimitsTable | None = declare_setting(
        "Resource limits for students' code. The notebooks state them.", default=None
    )
    points: dict[str, dict[str, float]] = declare_setting(
        "Autograded points, by assignment and exercise. An exercise with 0 is dropped: students "
        "get its solution as given code. A written question's points are set on its cell, in "
        "source/.",
        default={},
        bounds=(0, MAX_POINTS),
    )
    weights: dict[str, dict[str, float]] = declare_setting(
        'The fraction of the points that a mistake earns, by assignment and "exercise.mistake".',
        default={},
        bounds=(0, 1),
    )
    assignment_weights: dict[str, float] = declare_setting(
        "What each assignment is worth in the term's total. By default, it is worth its points.",
        default={},
        bounds=(0, MAX_POINTS),
    )


def format_default_config() -> str:
    """Return the text of a new `sarsalab.toml`: the common settings, with their descriptions."""
    paragraphs = [
        "# The settings of this course. After a change, run `sarsalab release` again.",
        _format_setting(CourseFile, "format_version"),
        _format_comment(CourseFile, "assignments") + "\nassignments = []",
        _format_setting(CourseFile, "language"),
        _format_setting(CourseFile, "uncontained"),
        _format_setting(CourseFile, "timezone"),
        _format_table("due", CourseFile, []),
        _format_table("late", LateTable, ["percent", "percent_per_day", "grace_minutes"]),
        _format_table("limits", LimitsTable, list(get_settings(LimitsTable))),
        _format_comment(CourseFile, "points"),
    ]
    return "\n\n".join(paragraphs) + "\n"


def _format_table(name: str, schema: type, keys: list[str]) -> str:
    settings = [_format_setting(schema, key) for key in keys]
    return "\n".join([_format_comment(CourseFile, name), f"[{name}]", *settings])


def _format_setting(schema: type, key: str) -> str:
    assignment = tomlkit.dumps({key: get_settings(schema)[key].default}).strip()
    return f"{_format_comment(schema, key)}\n{assignment}"


def _format_comment(schema: type, key: str) -> str:
    description = get_settings(schema)[key].metadata["description"]
    return textwrap.fill(description, width=100, initial_indent="# ", subsequent_indent="# ")
