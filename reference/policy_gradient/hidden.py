"""Hidden cases of `policy_gradient`. Each generator is named after its check.

Episodes are short and step sizes small, so that rounding errors stay below 1e-9 for any seed.
"""

from collections.abc import Iterator
from typing import Any

from numpy.random import Generator

from sarsalab.rl import Case, Episode, Loop, Trial, also_public, episode

from ..autograder.test_actor_critic import LOOP as ACTOR_CRITIC_LOOP
from ..autograder.test_reinforce import LOOP as REINFORCE_LOOP
from ..autograder.test_reinforce_with_baseline import LOOP as BASELINE_LOOP

N_STATES, N_FEATURES = 5, 7


@also_public
def test_one_feature(rng: Generator) -> Iterator[Case]:
    for n_actions in (2, 4, 7):
        yield _sample_policy_case(rng, n_actions, N_FEATURES, 1)


@also_public
def test_several_features(rng: Generator) -> Iterator[Case]:
    for n_actions, active_count in ((1, 2), (2, 7), (4, 4), (6, 3)):
        yield _sample_policy_case(rng, n_actions, N_FEATURES, active_count)


@also_public
def test_slopes(rng: Generator) -> Iterator[Case]:
    for n_actions in (2, 4, 7):
        yield _sample_policy_case(rng, n_actions, 1, 1) | {"action": int(rng.integers(n_actions))}


@also_public
def test_active_columns(rng: Generator) -> Iterator[Case]:
    for case in test_several_features(rng):
        yield case | {"action": int(rng.integers(len(case["theta"])))}


@also_public
def test_rewards_to_come(rng: Generator) -> Iterator[Case]:
    for length in (2, 7, 40):
        yield {"rewards": _sample_numbers(rng, 5, length), "gamma": 1.0}


@also_public
def test_discounting(rng: Generator) -> Iterator[Case]:
    for case in test_rewards_to_come(rng):
        yield case | {"gamma": _sample_gamma(rng)}


def test_reinforce_steps(rng: Generator) -> Iterator[Trial]:
    return _sample_undiscounted_trials(rng, REINFORCE_LOOP)


def test_reinforce_discounts(rng: Generator) -> Iterator[Trial]:
    return _sample_discounted_trials(rng, REINFORCE_LOOP)


def test_reinforce_episodes(rng: Generator) -> Iterator[Trial]:
    return _sample_multi_episode_trials(rng, REINFORCE_LOOP, "terminated")


def test_reinforce_cuts(rng: Generator) -> Iterator[Trial]:
    return _sample_multi_episode_trials(rng, REINFORCE_LOOP, "truncated")


def test_reinforce_totals(rng: Generator) -> Iterator[Trial]:
    return _sample_multi_episode_trials(rng, REINFORCE_LOOP, "both")


def test_reinforce_draws(rng: Generator) -> Iterator[Trial]:
    return _sample_frequency_trials(rng, REINFORCE_LOOP)


def test_baseline_steps(rng: Generator) -> Iterator[Trial]:
    return _sample_undiscounted_trials(rng, BASELINE_LOOP)


def test_baseline_discounts(rng: Generator) -> Iterator[Trial]:
    return _sample_discounted_trials(rng, BASELINE_LOOP)


def test_baseline_episodes(rng: Generator) -> Iterator[Trial]:
    return _sample_multi_episode_trials(rng, BASELINE_LOOP, "terminated")


def test_baseline_cuts(rng: Generator) -> Iterator[Trial]:
    return _sample_multi_episode_trials(rng, BASELINE_LOOP, "truncated")


def test_baseline_totals(rng: Generator) -> Iterator[Trial]:
    return _sample_multi_episode_trials(rng, BASELINE_LOOP, "both")


def test_baseline_draws(rng: Generator) -> Iterator[Trial]:
    return _sample_frequency_trials(rng, BASELINE_LOOP)


def test_critic_steps(rng: Generator) -> Iterator[Trial]:
    return _sample_undiscounted_trials(rng, ACTOR_CRITIC_LOOP)


def test_critic_discounts(rng: Generator) -> Iterator[Trial]:
    return _sample_discounted_trials(rng, ACTOR_CRITIC_LOOP)


def test_critic_episodes(rng: Generator) -> Iterator[Trial]:
    return _sample_multi_episode_trials(rng, ACTOR_CRITIC_LOOP, "terminated")


def test_critic_cuts(rng: Generator) -> Iterator[Trial]:
    return _sample_multi_episode_trials(rng, ACTOR_CRITIC_LOOP, "truncated")


def test_critic_totals(rng: Generator) -> Iterator[Trial]:
    return _sample_multi_episode_trials(rng, ACTOR_CRITIC_LOOP, "both")


def test_critic_draws(rng: Generator) -> Iterator[Trial]:
    return _sample_frequency_trials(rng, ACTOR_CRITIC_LOOP)


def _sample_undiscounted_trials(rng: Generator, loop: Loop) -> Iterator[Trial]:
    yield _sample_trial(rng, loop, 4, 3, [_sample_episode(rng, 9)], gamma=1.0)
    yield _sample_trial(rng, loop, 2, 1, [_sample_episode(rng, 6)], gamma=1.0)


def _sample_discounted_trials(rng: Generator, loop: Loop) -> Iterator[Trial]:
    yield _sample_trial(rng, loop, 3, 2, [_sample_episode(rng, 9)], gamma=_sample_gamma(rng))


def _sample_multi_episode_trials(rng: Generator, loop: Loop, end: str) -> Iterator[Trial]:
    script = [_sample_episode(rng, length, end) for length in (4, 1, 5, 2)]
    yield _sample_trial(rng, loop, 3, 2, script, gamma=_sample_gamma(rng))


def _sample_frequency_trials(rng: Generator, loop: Loop) -> Iterator[Trial]:
    yield _sample_trial(rng, loop, 3, 2, [_sample_episode(rng, 1)], runs=60)


def _sample_trial(
    rng: Generator,
    loop: Loop,
    n_actions: int,
    active_count: int,
    script: list[Episode],
    **overrides: Any,
) -> Trial:
    sampled = {
        "theta": _sample_numbers(rng, 1, (n_actions, N_FEATURES)),
        "w": _sample_numbers(rng, 3, N_FEATURES),
        "features": [rng.permutation(N_FEATURES)[:active_count].tolist() for _ in range(N_STATES)],
        **{name: round(rng.uniform(0.02, 0.1), 3) for name in ("alpha", "alpha_theta", "alpha_w")},
    }
    accepted_names = loop.trial(script)["settings"]
    settings = {name: value for name, value in sampled.items() if name in accepted_names}
    return loop.trial(script, **settings, **overrides)


def _sample_episode(rng: Generator, length: int, end: str = "terminated") -> Episode:
    return episode(
        rng.integers(N_STATES, size=length + 1).tolist(), _sample_numbers(rng, 3, length), end
    )


def _sample_policy_case(rng: Generator, n_actions: int, n_features: int, active_count: int) -> Case:
    return {
        "theta": _sample_numbers(rng, 2, (n_actions, n_features)),
        "active": rng.permutation(n_features)[:active_count].tolist(),
    }


def _sample_gamma(rng: Generator) -> float:
    return round(rng.uniform(0.3, 0.99), 2)


def _sample_numbers(rng: Generator, bound: float, shape: int | tuple[int, int]) -> list[Any]:
    numbers: list[Any] = rng.uniform(-bound, bound, shape).round(2).tolist()
    return numbers
