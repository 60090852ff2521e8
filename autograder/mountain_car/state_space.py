"""The bounds of Mountain Car's state space, as the students are given them."""

X_MIN, X_MAX = -1.2, 0.5
V_MIN, V_MAX = -0.07, 0.07


def get_state_at(x_fraction: float, v_fraction: float) -> list[float]:
    """Return the state at these fractions of the position range and the velocity range."""
    x = (1 - x_fraction) * X_MIN + x_fraction * X_MAX
    v = (1 - v_fraction) * V_MIN + v_fraction * V_MAX
    return [x, v]
