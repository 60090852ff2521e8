"""The due dates in `sarsalab.toml`, which the notebook, nbgrader and the late policy share."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError


@dataclass(frozen=True)
class Calendar:
    """A course's due dates. All are local times without `tzinfo`.

    Attributes:
        timezone: The IANA name of the course's time zone, or "" for UTC.
        due_dates: The `[due]` table.
        default_due_dates: The `[late.due]` table, which yields to a date entered in nbgrader.

    Raises:
        ValueError: The time zone is unknown, or the tables give one assignment different dates.
    """

    timezone: str = ""
    due_dates: dict[str, datetime] = field(default_factory=dict)
    default_due_dates: dict[str, datetime] = field(default_factory=dict)

    def __post_init__(self) -> None:
        try:
            self.get_zone()
        except ZoneInfoNotFoundError, ValueError, OSError:
            raise ValueError(
                f'timezone must be a name such as "Asia/Shanghai", not {self.timezone!r}.'
            ) from None
        for name, due_date in self.due_dates.items():
            if self.default_due_dates.get(name, due_date) != due_date:
                raise ValueError(f"[due] and [late.due] give {name} different dates. Remove one.")

    def get_zone(self) -> tzinfo:
        """Return the course's time zone."""
        return ZoneInfo(self.timezone) if self.timezone else UTC

    def get_local_due_date(self, assignment: str) -> datetime | None:
        """Return the due date on the LMS's clock, or None if the file sets none."""
        return self.due_dates.get(assignment) or self.default_due_dates.get(assignment)

    def get_utc_due_date(self, assignment: str, entered_date: datetime | None) -> datetime | None:
        """Return the due date that applies, in UTC and without `tzinfo`, as nbgrader stores it.

        Args:
            assignment: The name of the assignment.
            entered_date: The date that the instructor entered in nbgrader, if any.

        Returns:
            The date in `[due]`, or else `entered_date`, or else the one in `[late.due]`, or None.
        """
        local_date = self.get_local_due_date(assignment)
        if local_date is None or (entered_date and assignment not in self.due_dates):
            return entered_date
        return local_date.replace(tzinfo=self.get_zone()).astimezone(UTC).replace(tzinfo=None)

    def format_due_date(self, assignment: str) -> str:
        """Return a text such as "2030-01-31 23:59 (Asia/Shanghai)", or "" without a due date."""
        local_date = self.get_local_due_date(assignment)
        if local_date is None:
            return ""
        text = local_date.isoformat(" ", "minutes")
        return f"{text} ({self.timezone})" if self.timezone else text
