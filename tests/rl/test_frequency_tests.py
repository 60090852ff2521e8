"""The frequency tests reject a correct solution no more often than their stated bound."""

import pytest

from sarsalab.rl import frequency_tests
from tests.rl.support import compute_binomial_probability
from tests.support import edit_reference, get_shared_grader, grade_source


@pytest.mark.parametrize(
    ("sample_size", "probability"), [(40, 0.5), (300, 0.015), (1000, 0.025), (900, 0.8)]
)
def test_false_rejection_probability_is_below_the_bound(sample_size, probability):
    rejection_probability = sum(
        compute_binomial_probability(count, sample_size, probability)
        for count in range(sample_size + 1)
        if frequency_tests.compute_chernoff_exponent(count, sample_size, probability)
        > frequency_tests.REJECTION_THRESHOLD
    )
    assert 0 < rejection_probability < frequency_tests.FALSE_REJECTION_PROBABILITY


def test_inconclusive_counts_are_decided_by_a_larger_sample():
    def find_mismatch(larger_counts):
        return frequency_tests.find_frequency_mismatch(
            lambda multiplier: larger_counts, [0.5, 0.5], initial_counts=[560, 440]
        )

    assert find_mismatch([5000, 5000]) is None
    assert "56.0%" in find_mismatch([5600, 4400]).en


@pytest.mark.slow
def test_code_with_an_unseeded_generator_gets_the_same_result_when_regraded():
    source = edit_reference(
        "cliff_walking", "if rng.random() <", "if np.random.default_rng().random() / 2 <"
    )
    first_result = grade_source("cliff_walking", source)
    get_shared_grader("cliff_walking").launcher.close()
    assert first_result.score < 100
    assert grade_source("cliff_walking", source) == first_result
