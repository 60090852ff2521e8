"""Values survive the protocol, equal values match, and unequal values do not."""

import ast
import math
import random
from collections import Counter, OrderedDict, defaultdict
from decimal import Decimal

import numpy as np
import pytest

from sarsalab.rl.formatting import format_contrast
from sarsalab.workers.comparison import format_value, values_match
from sarsalab.workers.serialization import (
    UnsupportedTypeError,
    copy_case,
    decode_json,
    encode_case,
    encode_json,
    to_json_compatible,
)

VALUES_PER_SEED = 300
STRINGS = [
    "",
    "a",
    "1",
    "None",
    "<set>",
    "$dict",
    "$set",
    '"$tuple"',
    "状态",
    "\x1b[2J\n",
    "\ud800",
]
MISSING_KEY = ("missing", 99)


def generate_key(rng, depth=2):
    if depth and rng.random() < 0.3:
        container = rng.choice([tuple, tuple, frozenset])
        return container(generate_key(rng, depth - 1) for _ in range(rng.randrange(3)))
    choices = [None, rng.random() < 0.5, rng.randint(-3, 3), 2**70, rng.uniform(-9, 9)]
    return rng.choice([*choices, rng.choice(STRINGS)])


def generate_value(rng, depth=3):
    kind = rng.choice([list, tuple, dict, dict, set, None]) if depth else None
    indices = range(rng.randrange(4))
    if kind is dict:
        return {generate_key(rng): generate_value(rng, depth - 1) for _ in indices}
    if kind is set:
        return {generate_key(rng) for _ in indices}
    return kind(generate_value(rng, depth - 1) for _ in indices) if kind else generate_key(rng, 0)


def restyle_key(rng, key):
    if isinstance(key, tuple | frozenset):
        return type(key)(restyle_key(rng, item) for item in key)
    numpy_type = {bool: np.bool_, int: np.int32, float: np.float64}.get(type(key))
    return numpy_type(key) if numpy_type and abs(key) < 100 and rng.random() < 0.5 else key


def restyle_value(rng, value):
    """Return an equal value that uses other types and another order."""
    if isinstance(value, dict):
        items = [(restyle_key(rng, key), restyle_value(rng, item)) for key, item in value.items()]
        rng.shuffle(items)
        return rng.choice([dict(items), OrderedDict(items), defaultdict(float, items)])
    if isinstance(value, set):
        return rng.choice([set, frozenset])(restyle_key(rng, member) for member in value)
    if isinstance(value, list | tuple):
        if set(map(type, value)) == {float}:
            return np.array(value)
        return rng.choice([list, tuple])(restyle_value(rng, item) for item in value)
    return restyle_key(rng, value)


def mutate_value(rng, value):
    """Return a value that differs in one place."""
    if isinstance(value, dict | set):
        items = value if isinstance(value, dict) else dict.fromkeys(value)
        mutants = [items | {MISSING_KEY: 0}]
        if items:
            key = rng.choice(sorted(items, key=repr))
            others = {other: item for other, item in items.items() if other is not key}
            mutants += [others, others | {MISSING_KEY: items[key]}]
            if isinstance(value, dict):
                mutants += [items | {key: mutate_value(rng, items[key])}] * 3
        return rng.choice([*map(type(value), mutants), list(value)])
    if isinstance(value, list | tuple):
        mutants = [[*value, None], dict(enumerate(value)), None]
        if value:
            index = rng.randrange(len(value))
            changed = [*value[:index], mutate_value(rng, value[index]), *value[index + 1 :]]
            mutants += [value[1:], *[changed] * 4]
        return rng.choice(mutants)
    mutants = [[value], [], {}, repr(value), object()]
    if isinstance(value, bool):
        mutants += [not value, math.nan]
    elif isinstance(value, int | float):
        mutants += [value + (1 if isinstance(value, int) else 3e-9), None, True, math.nan]
    else:
        mutants += [0, False, f"{value} "]
    return rng.choice(mutants)


def match_after_transfer(expected, actual):
    return values_match(to_json_compatible(expected), to_json_compatible(actual))


def describe_types(value):
    if isinstance(value, dict):
        return [(describe_types(key), describe_types(item)) for key, item in value.items()]
    if isinstance(value, list | tuple | set | frozenset):
        items = list(map(describe_types, value))
        return type(value), items if isinstance(value, list | tuple) else sorted(map(repr, items))
    return type(value), value


@pytest.mark.parametrize("seed", range(5))
def test_generated_values_round_trip_and_match_only_when_equal(seed):
    rng = random.Random(seed)
    for _ in range(VALUES_PER_SEED):
        value = generate_value(rng)
        assert describe_types(copy_case(value)) == describe_types(value)
        assert match_after_transfer(value, restyle_value(rng, value)), value
        assert format_value(to_json_compatible(value)).isprintable()
        for _ in range(3):
            mutant = mutate_value(rng, value)
            assert not match_after_transfer(value, mutant), (value, mutant)


@pytest.mark.parametrize(
    ("expected", "actual", "is_match"),
    [
        ({(13, 2): 0.5}, {}, False),
        ({(13, 2): 0.5}, {(np.int64(13), np.int8(2)): np.float32(0.5)}, True),
        ({(13, 2): 0.5}, {"(13, 2)": 0.5}, False),
        ({(13, 2): 0.5}, defaultdict(float, {(13, 2): 0.5, (0, 0): 0.0}), False),
        ({1: 0}, {"1": 0}, False),
        ({1: 0}, {1.0: 0}, True),
        ({(4, True): 0}, {(4, 1): 0}, True),
        ({(4, True): 0}, {(4, 2): 0}, False),
        ({0.3}, {0.1 + 0.2}, True),
        ({math.nan: 1}, {float("nan"): 1}, True),
        ({math.nan: 1}, {float("nan"): 1, float("nan"): 1}, False),
        ({1, 2}, [1, 2], False),
        (math.nan, np.nan, True),
        (True, [0], False),
        (True, np.True_, True),
        (False, {}, False),
        (None, 0, False),
        ("<object>", object(), False),
        ([97], b"a", False),
        (1j, 1j, False),
    ],
)
def test_edge_cases(expected, actual, is_match):
    assert match_after_transfer(expected, actual) == is_match


@pytest.mark.parametrize(
    "value",
    [object(), 1j, b"a", Decimal(1), {object(): 1}, [np.array([1j])], defaultdict(lambda: 1)],
)
def test_case_with_an_unsupported_type_is_an_error(value):
    with pytest.raises(UnsupportedTypeError):
        encode_case({"argument": value})


def test_cases_keep_default_values():
    counts, returns = copy_case([Counter({(1, 2): 3}), defaultdict(list)])
    assert (counts[1, 2], counts[0], returns[0]) == (3, 0, [])


def test_encoding_of_a_set_does_not_depend_on_its_order():
    assert encode_json({0, 8}) == encode_json({8, 0})


@pytest.mark.parametrize(
    "text", ['{"$dict":[[[1],2]]}', '{"$dict":[1]}', '{"$set":3}', '{"$defaultdict":["eval",{}]}']
)
def test_malformed_tag_is_a_value_error(text):
    with pytest.raises(ValueError):
        decode_json(text)


def test_keys_with_colliding_hashes_are_not_decoded():
    keys = [index * (2**61 - 1) for index in range(1000)]
    assert format_value(decode_json(f'{{"$set":{keys}}}')) == "<set>"


@pytest.mark.parametrize(
    "value", [{(13, 2): 0.5, "a": None}, {3, 1}, set(), (1,), "left", [True, ("a", 2)], {}]
)
def test_values_are_displayed_as_python_literals(value):
    assert ast.literal_eval(format_value(value)) == value


def test_displayed_text_is_short_and_inert():
    text = "<script>`\x1b[31m\u202e\n" * 50
    for value in [text, {text: [text] * 99}, type(text, (), {})()]:
        displayed = format_value(to_json_compatible(value))
        assert displayed.isprintable() and len(displayed) < 1000
        assert "<script" not in displayed and "`" not in displayed


def test_display_of_deeply_nested_values_is_bounded():
    value = frozenset()
    for _ in range(100):
        value = frozenset({value, 1})
    assert len(format_value(value)) < 200


def test_contrast_of_long_dictionaries_shows_the_difference():
    expected = {(index, 0): 1.0 for index in range(100)}
    assert "(77, 0): 2.0" in format_contrast(expected, expected | {(77, 0): 2.0}).en
