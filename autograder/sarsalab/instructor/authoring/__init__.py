"""Builds from an assignment's files: notebooks, calibration, validation and recording."""
