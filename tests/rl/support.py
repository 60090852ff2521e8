"""Exact probabilities against which the statistical bounds are tested."""

import math


def compute_binomial_probability(count, sample_size, probability):
    failure_count = sample_size - count
    return math.comb(sample_size, count) * probability**count * (1 - probability) ** failure_count
