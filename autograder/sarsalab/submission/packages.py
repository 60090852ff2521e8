"""The packages that every worker has, and that a student's own module can never shadow."""

import sys

GRADER_PACKAGES = ("sarsalab", "autograder")  # Notebooks of format 1 import the second.
_LIBRARIES = ("gymnasium", "matplotlib", "numpy", "tqdm")
INSTALLED_PACKAGES = sys.stdlib_module_names | {*_LIBRARIES, *GRADER_PACKAGES}
