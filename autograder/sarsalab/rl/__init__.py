"""The authoring API for checks and hidden cases.

The API consists of the names in `__all__` here and in the submodules `suite`, `models` and
`frequency_tests`. All other modules are internal. docs/authoring.md is the guide.
"""

from sarsalab.engine.answer_key import Mistake, Variant
from sarsalab.engine.check_context import Student
from sarsalab.engine.checks import Check, also_public, check
from sarsalab.engine.result import Chart, Grid, ResultFigure
from sarsalab.i18n import Language, Text, join_lines
from sarsalab.rl import frequency_tests, models, suite
from sarsalab.rl.action_frequencies import check_exploring, check_ties, make_two_step_sampler
from sarsalab.rl.action_selection import Choice, epsilon_greedy_by, greedy_by, sampled_by
from sarsalab.rl.episodes import Episode, Run, episode, list_actions
from sarsalab.rl.formatting import format_call, format_contrast, get_entry
from sarsalab.rl.function_checks import (
    CHANGES_ARGUMENT,
    REUSES_RESULT,
    call_function,
    check_calls,
    check_defaults,
)
from sarsalab.rl.interception import copy_function, intercept_calls
from sarsalab.rl.policies import greedy_actions, walk
from sarsalab.rl.recording_env import World
from sarsalab.rl.replay import check_explores_at_truncation, check_seeds, check_trials, record_trial
from sarsalab.rl.training_loop import Loop, Training, Trial, trials
from sarsalab.rl.update_trace import make_policy_reader
from sarsalab.rl.violations import get_violation_mistake
from sarsalab.workers.comparison import (
    TOLERANCE,
    as_floats,
    format_value,
    is_integer,
    is_number,
    matches_shape,
    values_match,
)
from sarsalab.workers.probe import (
    Case,
    Progress,
    declare_result_shape,
    declare_step_count,
    patch_attributes,
)
from sarsalab.workers.serialization import encode_json, to_json_compatible

__all__ = [
    "CHANGES_ARGUMENT",
    "REUSES_RESULT",
    "TOLERANCE",
    "Case",
    "Chart",
    "Check",
    "Choice",
    "Episode",
    "Grid",
    "Language",
    "Loop",
    "Mistake",
    "Progress",
    "ResultFigure",
    "Run",
    "Student",
    "Text",
    "Training",
    "Trial",
    "Variant",
    "World",
    "also_public",
    "as_floats",
    "call_function",
    "check",
    "check_calls",
    "check_defaults",
    "check_explores_at_truncation",
    "check_exploring",
    "check_seeds",
    "check_ties",
    "check_trials",
    "copy_function",
    "declare_result_shape",
    "declare_step_count",
    "encode_json",
    "episode",
    "epsilon_greedy_by",
    "format_call",
    "format_contrast",
    "format_value",
    "frequency_tests",
    "get_entry",
    "get_violation_mistake",
    "greedy_actions",
    "greedy_by",
    "intercept_calls",
    "is_integer",
    "is_number",
    "join_lines",
    "list_actions",
    "make_policy_reader",
    "make_two_step_sampler",
    "matches_shape",
    "models",
    "patch_attributes",
    "record_trial",
    "sampled_by",
    "suite",
    "to_json_compatible",
    "trials",
    "values_match",
    "walk",
]
