"""The exception for errors that a student can fix without reading a traceback."""


class CellError(Exception):
    """Stops the current cell, and a Run All, showing only the message.

    Raise it for an invalid argument or a missing step, with a message that gives the remedy.
    """

    def _render_traceback_(self) -> list[str]:
        """Return the lines that IPython shows instead of a traceback."""
        return [str(self)]
