"""Upgrades of courses and assignments that an earlier version stored."""
