"""Explanations of why an exercise failed: known mistakes, hints and warnings."""
