"""Caching and faster sampling do not change the results of training runs."""

import numpy as np
import pytest

from sarsalab.notebook import runs
from sarsalab.notebook.runs import FastGenerator, remembered


def test_fast_generator_matches_default_rng():
    def collect_samples(rng):
        calls = [
            lambda: rng.choice(np.array([7])),
            lambda: rng.choice([4, 5, 6]),
            lambda: rng.choice(range(9)),
            lambda: rng.choice(5),
            lambda: rng.choice([[1, 2], [3, 4]]),
            lambda: rng.choice([1, 2], p=[0.2, 0.8]),
            lambda: rng.choice(3, p=np.array([0.5, 0, 0.5])),
            lambda: rng.choice([1, 2], 3),
            lambda: rng.choice(2, 3, p=[0.2, 0.8]),
            rng.random,
        ]
        return [repr(call()) for call in calls * 20]

    assert collect_samples(FastGenerator(3)) == collect_samples(np.random.default_rng(3))
    with pytest.raises(ValueError, match="empty"):
        FastGenerator(3).choice([])
    with pytest.raises(ValueError, match="sum to 1"):
        FastGenerator(3).choice(2, p=[0.5, 0.6])


def test_remembered_reruns_only_when_settings_or_required_code_change(monkeypatch):
    fingerprints = {"train": "original", "unrelated": "original"}
    monkeypatch.setattr(runs, "compute_code_fingerprint", fingerprints.get)
    calls = []

    remembered(["train"], calls.append, 0.1)
    fingerprints["unrelated"] = "edited"
    remembered(["train"], calls.append, 0.1)
    assert calls == [0.1]

    remembered(["train"], calls.append, 0.5)
    fingerprints["train"] = "edited"
    remembered(["train"], calls.append, 0.1)
    assert calls == [0.1, 0.5, 0.1]
