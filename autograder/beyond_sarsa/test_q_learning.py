"""Checks of `q_learning`: first in tiny made-up worlds, then on the cliff."""

from sarsalab.rl import suite

from . import tabular

LOOP = tabular.table_loop("q_learning")

test_table_updates = tabular.updates(LOOP)
test_table_choices = tabular.choices(LOOP)
test_table_truncation = tabular.truncation(LOOP)
test_table_returns = suite.returns(LOOP, 3)
test_table_generator = suite.seeds(LOOP, 1, after=test_table_updates)
test_table_exploration = suite.exploring(LOOP, 3, after=test_table_generator)
test_cliff_curve = suite.curve(LOOP, 3, after=test_table_updates, title=tabular.RISES)
test_cliff_policy = suite.policy(LOOP, 3, after=test_cliff_curve)
