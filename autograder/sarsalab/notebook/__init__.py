"""The functions that a lesson's cells call, and the authoring API for its figures.

A lesson's `lab` may import the names in `__all__` of this package and of these modules:

    dials          the values that an experiment's parameters accept
    experiments    the `experiment` decorator, progress bars, learning curves and tables
    figures        Matplotlib figures and hand-written SVG
    kernel         the student's definitions, the given code and the lesson's language
    runs           caching and faster sampling for training runs

Modules whose names start with an underscore are internal.
"""

from sarsalab.notebook._readiness import ready
from sarsalab.notebook._selfcheck import check, total
from sarsalab.notebook._startup import lab_of, start

__all__ = ["check", "lab_of", "ready", "start", "total"]
