"""Calibrated thresholds decide the learning-curve check, with a bounded false-failure rate."""

import pytest

from sarsalab.instructor.authoring import calibration
from sarsalab.rl import learning_curves
from tests.rl.support import compute_binomial_probability
from tests.support import BUNDLED_ASSIGNMENTS, get_reference_source, grade_source


@pytest.mark.parametrize("miss_count", [0, 20, 150])
def test_upper_limit_of_the_miss_rate_has_its_stated_confidence(miss_count):
    limit = calibration.compute_upper_limit(miss_count, 1000)
    tail_probability = sum(
        compute_binomial_probability(count, 1000, limit) for count in range(miss_count + 1)
    )
    assert tail_probability < calibration.SIGNIFICANCE_LEVEL
    assert limit < miss_count / 1000 + 0.05


@pytest.mark.parametrize("assignment_name", BUNDLED_ASSIGNMENTS.names)
def test_committed_calibration_is_current_and_bounds_false_failures(assignment_name):
    assignment = BUNDLED_ASSIGNMENTS[assignment_name]
    calibrations = learning_curves.load_calibrations(assignment)
    assert calibrations.keys() == calibration.find_trained_loops(assignment).keys()
    for loop_name, entry in calibrations.items():
        fingerprint = calibration.compute_fingerprint(assignment, loop_name)
        assert entry["witness"] == fingerprint, "Run `sarsalab calibrate`."
    assert sum(map(calibration.compute_false_failure_bound, calibrations.values())) < 1e-8


@pytest.mark.parametrize(("threshold", "expected_status"), [(1e6, "passed"), (90, "failed")])
@pytest.mark.slow
def test_curve_check_compares_with_the_threshold(monkeypatch, threshold, expected_status):
    entry = {"mark": threshold, "band": [], "tries": 9}
    monkeypatch.setattr(learning_curves, "_load_calibration", lambda *_: entry)
    result = grade_source("mountain_car", get_reference_source("mountain_car"))
    checks = result.exercises["semi_gradient_sarsa"].checks
    curve_check = next(check for check in checks if check.name == "test_learning_curve")
    assert curve_check.status == expected_status
    assert min(curve_check.pictures[0].series["yours"]) > 80
