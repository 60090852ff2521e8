"""Garbage collector settings for processes that run no student code."""

import gc

ALLOCATIONS_PER_COLLECTION = 100_000


def raise_gc_threshold() -> None:
    """Make the cyclic garbage collector run less often.

    Importing libraries and decoding probe results allocate many small objects, and almost none of
    them is part of a reference cycle.
    """
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
