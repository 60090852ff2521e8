"""Time sarsalab against nbgrader and Otter, and print the results as Markdown tables."""

import argparse
import os
import platform
import re
import sys
import tempfile
import time
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import psutil

from sarsalab.instructor.authoring.calibration import MIN_RUNS
from tests.benchmarks.context import BenchmarkContext, Sizes
from tests.benchmarks.measurement import InvalidRunError
from tests.benchmarks.sections import SECTIONS
from tests.benchmarks.tables import Row, format_line, format_tables

REPORTED_PACKAGES = ("sarsalab", "numpy", "gymnasium", "pytest", "nbgrader", "ipykernel")
OTTER_SECTION = "peers"


class SizeOption(NamedTuple):
    flag: str
    field_name: str  # of `Sizes`
    default: int
    description: str


SIZE_OPTIONS = (
    SizeOption("--students", "class_size", 100, "submissions in the main class"),
    SizeOption("--large", "large_class_size", 1000, "submissions in the section `large`"),
    SizeOption("--marked", "manual_grade_count", 300, "students in the section `marks`"),
    SizeOption(
        "--further",
        "additional_count",
        8,
        "submissions that nbgrader and Otter grade after the first; a multiple of 4 uses every "
        "solution style equally",
    ),
    SizeOption(
        "--sampled",
        "sample_size",
        20,
        "submissions in the sections `course` and `other-classes`, and for nbgrader in "
        "`corpus-class`",
    ),
    SizeOption("--repeats", "repeat_count", 3, "runs of a short measurement; the median counts"),
    SizeOption(
        "--calibration-runs", "calibration_run_count", MIN_RUNS, "--runs for `sarsalab calibrate`"
    ),
)


def main() -> int:
    section_names, sizes = _parse_arguments()
    machine_description = _describe_machine(include_otter=OTTER_SECTION in section_names)
    rows: list[Row] = []
    exit_code = 0
    with tempfile.TemporaryDirectory(prefix="sarsalab-bench-") as scratch_directory:
        _configure_environment(scratch_directory)
        context = BenchmarkContext(sizes)
        for name in section_names:
            start_time = time.monotonic()
            try:
                for row in SECTIONS[name](context):
                    print(format_line(row.cells), file=sys.stderr)
                    rows.append(row)
            except InvalidRunError as error:
                print(f"Section {name} failed. {error}", file=sys.stderr)
                exit_code = 1
            print(f"[{name}: {time.monotonic() - start_time:.0f} s]", file=sys.stderr)
    print(machine_description, format_tables(rows), sep="\n\n")
    return exit_code


def _parse_arguments() -> tuple[list[str], Sizes]:
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument(
        "sections",
        nargs="*",
        choices=[*SECTIONS, "all"],
        metavar="SECTION",
        help="any of %(choices)s (default: all except large)",
    )
    for option in SIZE_OPTIONS:
        parser.add_argument(
            option.flag,
            dest=option.field_name,
            type=_parse_positive_integer,
            default=option.default,
            metavar="N",
            help=f"{option.description} (default: %(default)s)",
        )
    options = vars(parser.parse_args())
    section_names = options.pop("sections") or [name for name in SECTIONS if name != "large"]
    if "all" in section_names:
        section_names = list(SECTIONS)
    if OTTER_SECTION in section_names and not find_spec("otter"):
        parser.error(f'the section {OTTER_SECTION} needs Otter: pip install -e ".[bench]"')
    return section_names, Sizes(**options)


def _parse_positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def _configure_environment(scratch_directory: str) -> None:
    """Keep all files in `scratch_directory`, and ignore the user's Jupyter settings."""
    tempfile.tempdir = scratch_directory
    os.environ["TMPDIR"] = scratch_directory
    for variable in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR"):
        os.environ[variable] = tempfile.mkdtemp()
    # An installed package has cached bytecode, so a checkout must be allowed to write it too.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def _describe_machine(*, include_otter: bool) -> str:
    cpu_info = Path("/proc/cpuinfo").read_text(encoding="utf-8")
    model_match = re.search(r"model name\s*: (.*)", cpu_info)
    cpu_model = model_match[1] if model_match else platform.machine()
    packages = [*REPORTED_PACKAGES, "otter-grader"] if include_otter else REPORTED_PACKAGES
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    return (
        f"{cpu_model}, {len(os.sched_getaffinity(0))} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Linux {platform.release()}; "
        f"{psutil.cpu_percent(interval=1):.0f}% busy before the run.\n"
        f"Python {platform.python_version()}, {versions}."
    )


if __name__ == "__main__":
    sys.exit(main())
