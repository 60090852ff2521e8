"""Differential test: snapshots of random notebooks must agree with executing the notebook."""

import __future__

import random
import re

import pytest

from sarsalab.submission import Submission
from tests.submission.support import run_program

EXERCISES = ["first", "second", "Agent.train"]
EXERCISE_CALLS = {"first": "first()", "second": "second()", "Agent.train": "Agent().train()"}
# A placeholder is a name of its kind (n: number, t: table, h: helper, o: object), or a digit (d).
STATEMENT_TEMPLATES = [
    *["{n} = {d}", "{n} = {value}", "{n}, {n} = {value}, {d}", "{n} += {value}", "del {n}"],
    *["{n}: int = {d}", "print({n} := {value})", "{n} = {n} = {d}"],
    "if {value} % 2:\n    {n} = {value}",
    "if {value} % 2:\n    {n} = {d}\nelse:\n    {n} = {value}",
    "try:\n    {n} = 9 // ({value} % 2)\nexcept ZeroDivisionError:\n    pass",
    "for {n} in range(1, 3):\n    {n} = {value}",
    "for {n} in ({d}, {d}):\n    {t}.append({value})",
    "{n} = sum(a * {value} for a in range(3))",
    "from math import e as {n}",
    "from math import *",
    *["{t} = [{d}]", "{t} = [{value}, {d}]", "{t} = {t}", "{t} = list({t})", "{t} = {t} + [{d}]"],
    *["{t}.append({value})", "{t}[0] = {value}", "{t}[-1] += {d}", "{t}.sort()", "fill({t}, {d})"],
    *["{t} += [{d}]", "{o}.table = {t}", "{o}.table.append({d})", "{o} = Box({t})"],
    *["{o}.put({d})", "{o} = Box([{value}])"],
    *["def {h}():\n    return {plain} + {plain}", "{h} = lambda: {plain}", "{h} = {h}"],
    *["def {h}(k={value}):\n    return k + {plain}", "{h} = doubled({h})"],
    "@doubled\ndef {h}():\n    return {plain}",
    *["def prepare():\n    global a\n    a = {value}", "def prepare():\n    {t}.append({d})"],
    "prepare()",
    "def first():\n    return {helped} + 10 * {helped}",
    "def first():\n    a = {d}\n    return a + {helped}",
    "def second():\n    return first() + 10 * {helped}",
    "second = lambda: {helped}",
    "class Agent:\n    k = {value}\n    def train(self):\n        return self.k + {value}",
    "class Agent(Agent):\n    def train(self):\n        return super().train() + {value}",
    "Agent.train = lambda self: {value}",
    "print(first(), second())",
    "while a < 5:\n    a += {d}",
    "if {value} % 2:\n    def {h}():\n        return {plain}",
    "if __name__ == '__main__':\n    {n} = {value}",
    *["{n}, {t} = {d}, [{value}]", "{t}, {t} = {t}, {t}", "{t} = {t} if {n} % 2 else [{d}]"],
    *["{n} = {t}.pop(); {t}.append({d})", "{t}[:] = [{value}]", "{t} = {t}[:]", "{t} = {o}.table"],
    *["{h} = {o}.get", "{n} = [{h}, {h}][0]()", "def {h}(rows={t}):\n    return sum(rows)"],
    *["Agent.k = {value}", "first = doubled(first)", "{n} = Agent().train()"],
]
# Grading ignores these cells, so the reference execution omits them.
IGNORED_CELLS = [
    "def first():\n    raise NotImplementedError()",
    "class Agent:\n    def train(self):\n        pass",
    "def second()\n    return 0",
    "a = = 0",
    "for episode in range(3):\n    score = first() + second(); raise SystemExit",
]
PLACEHOLDERS = {
    "n": ["a", "b", "e"],
    "t": ["t", "u"],
    "h": ["f", "g"],
    "o": ["box"],
    "d": "123456789",
    "plain": ["{n}", "{n}", "{d}", "sum({t})", "{t}[0]", "{o}.get()", "globals()['b']"],
    "helped": ["{plain}", "{h}()"],
    "value": ["{plain}", "{helped}", "{helped}", "first()", "second()"],
}
PRELUDE = """\
a, b, e = 1, 2, 3
t = [4]
u = [5]
def f(): return a
def g(): return 6
def prepare(): pass
def fill(table, entry): table.append(entry)
def doubled(function): return lambda: 2 * function()
class Box:
    def __init__(self, table): self.table = table
    def put(self, entry): self.table.append(entry)
    def get(self): return sum(self.table) + b
box = Box([7])
def first(): return a
def second(): return b
class Agent:
    def train(self): return e"""


def generate_cells(seed):
    rng = random.Random(seed)

    def fill_placeholders(text):
        return re.sub(
            r"\{(\w+)\}", lambda match: fill_placeholders(rng.choice(PLACEHOLDERS[match[1]])), text
        )

    cells = [
        fill_placeholders(rng.choice(STATEMENT_TEMPLATES)) for _ in range(rng.randrange(5, 30))
    ]
    for name in EXERCISES:
        cells.insert(rng.randrange(len(cells) + 1), f'check("{name}")')
    return [PRELUDE, *cells]


def evaluate_exercise(name, namespace):
    try:
        return eval(EXERCISE_CALLS[name], namespace)
    except Exception:
        return None


def execute_cells(cells):
    """Return the cells that do not raise, and every exercise's value at its check and the end."""
    values = {name: [] for name in EXERCISES}
    namespace = {"print": lambda *_: None, "__name__": "__main__"}
    namespace["check"] = lambda name: values[name].append(evaluate_exercise(name, namespace))
    for index, cell in enumerate(cells):
        try:
            exec(compile(cell, "cell", "exec", __future__.annotations.compiler_flag), namespace)
        except Exception:
            return execute_cells(cells[:index] + cells[index + 1 :])
    return cells, {name: [*values[name], evaluate_exercise(name, namespace)] for name in EXERCISES}


def find_mismatches(seeds):
    for seed in seeds:
        cells, values = execute_cells(generate_cells(seed))
        rng = random.Random(seed)
        for cell in rng.sample(IGNORED_CELLS, 2):
            cells.insert(rng.randint(1, len(cells)), cell)
        submission = Submission.from_cells(cells, EXERCISES)
        for name, expected in values.items():
            snapshots = submission.get_snapshots(name)
            actual = [
                evaluate_exercise(name, vars(run_program(snapshot, name)))
                for snapshot in (snapshots[0], snapshots[-1])
            ]
            pairs = zip(expected, actual, strict=True)
            if any(expected_value not in (None, value) for expected_value, value in pairs):
                yield seed, name, expected, actual, cells[1:]


@pytest.mark.parametrize(
    "seeds", [range(150), pytest.param(range(150, 1500), marks=pytest.mark.slow)], ids=str
)
def test_snapshots_agree_with_plain_execution(seeds):
    assert next(find_mismatches(seeds), None) is None
