"""Generates a course's `source/`, `release/` and `standalone/` from assignment definitions."""
