"""The term report: every enrolled student by every assignment that has been set."""
