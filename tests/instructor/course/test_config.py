"""Reading, validating and writing sarsalab.toml."""

import pytest

from sarsalab.errors import ConfigError
from sarsalab.instructor.course.config import load_config, write_config
from sarsalab.workers.limits import Limits
from tests.support import BUNDLED_ASSIGNMENTS


def test_new_file_states_the_defaults(tmp_path):
    write_config(tmp_path, None)
    config = load_config(tmp_path)
    assert not config.uncontained
    for assignment in list(BUNDLED_ASSIGNMENTS):
        settings = config.settings[assignment.name]
        assert (settings.language, settings.limits) == ("en", Limits())
        assert settings.points == {
            exercise.name: exercise.points for exercise in assignment.exercises
        }


@pytest.mark.parametrize("line", ['language = "en" # mine', "  'language'='en' # mine", "# mine"])
def test_changing_the_language_preserves_other_settings_and_comments(tmp_path, line):
    path = tmp_path / "sarsalab.toml"
    path.write_text(f"{line}\n[points.cliff_walking]\ncliff_step = 2.5\n", encoding="utf-8")
    write_config(tmp_path, "zh")
    write_config(tmp_path, None)
    settings = load_config(tmp_path).settings["cliff_walking"]
    assert (settings.language, settings.points) == ("zh", {"cliff_step": 2.5})
    assert "# mine" in path.read_text(encoding="utf-8")
    assert "[points.mountain_car]" in path.read_text(encoding="utf-8")


def test_load_config_accepts_bom_crlf_and_unquoted_method_name(tmp_path):
    text = "# 设置\r\n[points.cliff_walking]\r\nSarsaAgent.train = 7\r\n"
    (tmp_path / "sarsalab.toml").write_bytes(text.encode("utf-8-sig"))
    assert load_config(tmp_path).settings["cliff_walking"].points == {"SarsaAgent.train": 7}


@pytest.mark.parametrize(
    ("text", "error_pattern"),
    [
        ("language = zh", "line 1"),
        ('language = "fr"', "one of en, zh"),
        ('langauge = "zh"', "no setting 'langauge'"),
        ('uncontained = "false"', "without quotes"),
        ("format_version = 4", "Upgrade"),
        ('assignments = ["clif"]', "none of: .*cliff_walking"),
        ('assignments = "cliff_walking"', "must be a list"),
        ("points = 3", "must be a table"),
        ("[points.cliff]", "It takes .*cliff_walking"),
        ("[points.cliff_walking]\ncliff_stop = 1", "It takes cliff_step"),
        ("[points.cliff_walking]\ncliff_step = -1", "cliff_step in .* from 0"),
        ("[points.cliff_walking]\ncliff_step = nan", "not nan"),
        ("[points.cliff_walking]\ncliff_step = true", "not True"),
        ("[limits]\nseconds_per_call = 0", "seconds_per_call in .* from 0.1"),
        ("[limits]\nmemory_mb = 512.5", "whole number"),
        ("[late]\npercent = 120", "percent in .* from 0 to 100"),
        ('[late.due]\ncliff_walking = "Friday"', "must be a time"),
        (
            "[weights.cliff_walking]\nlinear_epsilon.nofloor = 1",
            "nearest is 'linear_epsilon.no_floor'",
        ),
        ('[weights.cliff_walking]\n"linear_epsilon.no_floor" = 50', "from 0 to 1"),
        ("", "is empty"),
        ("# only a comment\n", "is empty"),
        ("format_version = 1", "sarsalab release"),
        ('keep_stubs = ["cliff"]', "keep_stubs has 'cliff'"),
        ("[late]\npercentage = 5", r"\[late\] has no setting 'percentage'"),
        ("[late.due]\ncliff = 2030-01-31 23:59:00", r"\[late.due\] has no setting 'cliff'"),
        ("[late.due]\ncliff_walking = 2030-01-31 23:59:00Z", "not 2030-01-31 23:59:00"),
        ("# café", "Save it as UTF-8"),
    ],
)
def test_invalid_file_is_rejected_in_one_line_and_not_modified(tmp_path, text, error_pattern):
    path = tmp_path / "sarsalab.toml"
    path.write_bytes(text.encode("latin-1"))
    with pytest.raises(ConfigError, match=error_pattern) as error:
        write_config(tmp_path, "zh")
    [message] = str(error.value).splitlines()
    assert message.startswith(str(path))
    assert path.read_bytes() == text.encode("latin-1")
