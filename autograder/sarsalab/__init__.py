"""Autograded reinforcement-learning homework. docs/architecture.md describes the subpackages.

Students receive every subpackage except `instructor`, so none of the others may contain the
solution of an exercise.
"""

# The `pytest11` entry point names this package, not the plugin module. In a released directory,
# pytest imports that release's copy of the package, and older releases lack the module.
pytest_plugins = ["sarsalab.pytest_guard"]
