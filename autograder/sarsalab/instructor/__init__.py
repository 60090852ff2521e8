"""Instructor tools: final grading, the sandbox, course management and reports.

This package is never released to students, and a sandboxed worker cannot read it.
"""
