"""Extreme magnitudes for edge cases.

Results are compared to 1e-9, which is less than the rounding error of a large number. These are
powers of two, so every correct formula gives exactly the same result for small multiples of them,
provided that all other factors are powers of two as well.
"""

HUGE = 2.0**900  # Exposes clipping, `float32`, and a finite number that stands for infinity.
HUGE_TABLE = [[-2 * HUGE, -HUGE], [-4 * HUGE, -8 * HUGE]]  # Action values, by state and action.
# A factor of TINY is significant when it multiplies a value of LARGE.
TINY = 2.0**-40
LARGE = 2.0**42
