"""Checks of `expected_sarsa`: scripted episodes first, then full runs on Cliff Walking."""

from sarsalab.rl import suite

from . import tabular

LOOP = tabular.make_tabular_loop("expected_sarsa")

test_table_updates = tabular.make_updates_check(LOOP)
test_table_choices = tabular.make_choices_check(LOOP)
test_table_truncation = tabular.make_truncation_check(LOOP)
test_table_returns = suite.returns(LOOP, 3)
test_edge_cases = tabular.make_edge_cases_check(LOOP, after=test_table_updates)
test_table_generator = suite.seeds(LOOP, 1, after=test_table_updates)
test_table_exploration = suite.exploring(LOOP, 3, after=test_table_generator)
test_cliff_curve = suite.curve(LOOP, 3, after=test_table_updates, title=tabular.CURVE_TITLE)
test_cliff_policy = suite.policy(LOOP, 3, after=test_cliff_curve)
