"""The parameter specifications that several experiments share."""

from sarsalab.notebook.dials import UNIT_INTERVAL, ParameterSpec, between

REWARD_SPEC = between(-100, 100)  # for any quantity on the scale of a reward
CONFIDENCE_SPEC = between(0, 100)
STEP_SIZE_SPEC = ParameterSpec(
    lambda value: value is None or (UNIT_INTERVAL.accepts(value) and value > 0),
    "None, or a number above 0 and at most 1",
    "None，或者大于 0 且不超过 1 的数",
)
