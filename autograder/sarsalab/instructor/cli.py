"""The `sarsalab` command: argument parsing, dispatch to the subcommands, and exit codes.

The subcommands' imports are lazy. That keeps start-up fast, and lets `main` configure NumPy's
BLAS library before it is loaded.
"""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Callable
from pathlib import Path

from sarsalab.errors import GraderError, UsageError
from sarsalab.garbage_collection import raise_gc_threshold
from sarsalab.i18n import LANGUAGES
lazy from sarsalab.engine.assignment import Assignment
lazy from sarsalab.engine.registry import BUNDLED_ROOT, AssignmentRegistry
lazy from sarsalab.instructor.authoring.calibration import calibrate_loops, find_trained_loops
lazy from sarsalab.instructor.authoring.notebook_builder import get_stub_path, write_stub
lazy from sarsalab.instructor.authoring.recording import store_recording, store_recordings
lazy from sarsalab.instructor.authoring.validation import validate_if_changed
lazy from sarsalab.instructor.batch.command import grade_class
lazy from sarsalab.instructor.check import create_final_session
lazy from sarsalab.instructor.course.config import find_course, load_config
lazy from sarsalab.instructor.course.migrations.assignments import migrate_assignments
lazy from sarsalab.instructor.course.release.command import release_course
lazy from sarsalab.instructor.course.release.new_assignment import create_assignment
lazy from sarsalab.instructor.course.rollover import roll_over_course
lazy from sarsalab.instructor.course.solutions import write_solutions
lazy from sarsalab.instructor.demo import run_demo
lazy from sarsalab.instructor.gradescope import build_autograder
lazy from sarsalab.instructor.reports.term.command import write_term_report
lazy from sarsalab.rendering.terminal import configure_utf8_output, format_report

EXIT_SUCCESS = 0
EXIT_POINTS_LOST = 1
EXIT_USAGE_ERROR = 2
EXIT_GRADER_ERROR = 3
EXIT_INTERRUPTED = 130

# Runs one subcommand with the parsed options, and returns the exit code.
type CommandHandler = Callable[[argparse.Namespace], int]
type Subparsers = argparse._SubParsersAction[argparse.ArgumentParser]


def main(argv: list[str] | None = None) -> int:
    """Run the `sarsalab` command.

    Args:
        argv: The arguments after the program name. Defaults to those of this process.

    Returns:
        The exit code, one of the `EXIT_*` constants.
    """
    # The arrays are so small that BLAS threads only add overhead.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    options = _build_parser().parse_args(argv)
    configure_utf8_output()
    raise_gc_threshold()
    atexit.register(gc.freeze)  # Skips the garbage collector's scan of all objects at exit.
    handler: CommandHandler = options.handler
    try:
        return handler(options)
    except (UsageError, OSError) as error:
        print(f"sarsalab: {error}", file=sys.stderr)
        return EXIT_USAGE_ERROR
    except GraderError as error:
        print(f"sarsalab: the grader failed, and gave no score. {error}", file=sys.stderr)
        return EXIT_GRADER_ERROR
    except KeyboardInterrupt:
        print("sarsalab: interrupted.", file=sys.stderr)
        return EXIT_INTERRUPTED


def _handle_check(options: argparse.Namespace) -> int:
    # The submission's parent directories are not searched for a course, because a student could
    # submit a course of their own.
    course = _prepare_course(options)
    with create_final_session(
        course, options.path, options.assignment, options.language, options.sandboxed
    ) as session:
        print("\n\n".join(format_report(result) for result in session.get_results()))
        if options.results:
            session.write_results(options.results)
        return EXIT_SUCCESS if session.has_full_score() else EXIT_POINTS_LOST


def _handle_grade(options: argparse.Namespace) -> int:
    return grade_class(
        options.submissions,
        options.assignment,
        options.out,
        course=_prepare_course(options, options.submissions),
        jobs=options.jobs,
        sandboxed=options.sandboxed,
        language=options.language,
        sheet=options.sheet,
        column=options.column,
        marks=options.marks,
        autograded_only=options.autograded_only,
    )


def _handle_release(options: argparse.Namespace) -> int:
    release_course(options.course, options.language)
    return EXIT_SUCCESS


def _handle_new(options: argparse.Namespace) -> int:
    create_assignment(options.course, options.name, options.source_assignment)
    return EXIT_SUCCESS


def _handle_report(options: argparse.Namespace) -> int:
    _prepare_course(options)
    write_term_report(options.course.resolve(), options.out)
    return EXIT_SUCCESS


def _handle_solutions(options: argparse.Namespace) -> int:
    _prepare_course(options)
    write_solutions(options.course.resolve(), options.assignment, options.out)
    return EXIT_SUCCESS


def _handle_rollover(options: argparse.Namespace) -> int:
    roll_over_course(options.course, options.new_course)
    return EXIT_SUCCESS


def _handle_gradescope(options: argparse.Namespace) -> int:
    course_config = load_config(_prepare_course(options), options.language)
    grading_config = course_config.get_grading_config(
        options.assignment, sandboxed=options.sandboxed
    )
    build_autograder(grading_config, options.out or Path(f"{options.assignment}-autograder.zip"))
    return EXIT_SUCCESS


def _handle_demo(options: argparse.Namespace) -> int:
    return run_demo(options.out, language=options.language or "en", sandboxed=options.sandboxed)


def _handle_build(options: argparse.Namespace) -> int:
    assignments = _select_authored_assignments(options)
    for assignment in assignments:
        write_stub(assignment)
        print(f"Wrote {get_stub_path(assignment)}")
        validate_if_changed(assignment)
    store_recordings(assignments)
    for assignment in assignments:  # Reports any failure, which the parallel step ignores.
        store_recording(assignment)
    return EXIT_SUCCESS


def _handle_calibrate(options: argparse.Namespace) -> int:
    for assignment in _select_authored_assignments(options):
        loop_names = list(find_trained_loops(assignment))
        calibrate_loops(assignment, loop_names, options.runs, options.jobs)
    return _handle_build(options)


def _select_authored_assignments(options: argparse.Namespace) -> list[Assignment]:
    """Return the course's own assignments or else the bundled ones, filtered by --assignment."""
    registry = AssignmentRegistry(_prepare_course(options) or BUNDLED_ROOT)
    return [registry[options.assignment]] if options.assignment else list(registry)


def _prepare_course(options: argparse.Namespace, *search_paths: Path) -> Path | None:
    """Find the course to use, and migrate its own assignments so that they can be imported.

    Returns:
        The directory given by --course; otherwise the nearest course that contains one of
        `search_paths` or the working directory; otherwise None.
    """
    course = find_course(options.course, *search_paths, Path.cwd())
    if course:
        migrate_assignments(course)
    return course


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sarsalab",
        description="Release and grade reinforcement-learning homework.",
        epilog="Run `sarsalab COMMAND --help` for the options of a command.",
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_check_command(subparsers)
    _add_grade_command(subparsers)
    _add_release_command(subparsers)
    _add_new_command(subparsers)
    _add_report_command(subparsers)
    _add_solutions_command(subparsers)
    _add_rollover_command(subparsers)
    _add_gradescope_command(subparsers)
    _add_demo_command(subparsers)
    _add_build_command(subparsers)
    _add_calibrate_command(subparsers)
    return parser


def _add_command(
    subparsers: Subparsers, name: str, handler: CommandHandler, summary: str
) -> argparse.ArgumentParser:
    description = f"{summary[0].upper()}{summary[1:]}."
    parser = subparsers.add_parser(name, help=summary, description=description)
    parser.set_defaults(handler=handler)
    return parser


def _add_check_command(subparsers: Subparsers) -> None:
    parser = _add_command(
        subparsers, "check", _handle_check, "grade one submission and print its feedback"
    )
    parser.add_argument(
        "path",
        type=Path,
        metavar="PATH",
        help="the submission: a notebook, a .py file, or a directory that contains them",
    )
    parser.add_argument(
        "--assignment",
        metavar="NAME",
        help="the assignment to grade (default: detected from the submission)",
    )
    parser.add_argument(
        "--results", type=Path, metavar="FILE", help="also write the results to FILE as JSON"
    )
    _add_course_option(parser)
    _add_language_option(parser)
    _add_sandbox_option(parser)


def _add_grade_command(subparsers: Subparsers) -> None:
    parser = _add_command(
        subparsers, "grade", _handle_grade, "grade a class and write grades, feedback and a report"
    )
    parser.add_argument(
        "submissions",
        type=Path,
        metavar="SUBMISSIONS",
        help="an nbgrader course, an LMS download (zip or directory), or a directory with one "
        "file or subdirectory per student",
    )
    parser.add_argument(
        "--assignment", required=True, metavar="NAME", help="the assignment to grade"
    )
    parser.add_argument(
        "--out",
        required=True,
        type=Path,
        metavar="DIR",
        help="the output directory for grades.csv, report.html and each student's feedback",
    )
    parser.add_argument(
        "--sheet",
        type=Path,
        metavar="FILE",
        help="a grade sheet exported from the LMS; a filled copy is written to DIR",
    )
    parser.add_argument(
        "--column",
        metavar="HEADER",
        help="the header of the sheet's column that receives the grades (default: detected)",
    )
    parser.add_argument(
        "--marks",
        type=Path,
        action="extend",
        nargs="+",
        default=[],
        metavar="FILE",
        help="tables of manual grades, comments, overrides, extensions and partners to import "
        "into the course's gradebook, such as the CSV file that marking.html saves",
    )
    parser.add_argument(
        "--autograded-only",
        action="store_true",
        help="fill the sheet with the autograded scores instead of the course's final grades",
    )
    _add_course_option(parser, default_search="SUBMISSIONS or the working directory")
    _add_jobs_option(parser)
    _add_language_option(parser)
    _add_sandbox_option(parser)


def _add_release_command(subparsers: Subparsers) -> None:
    parser = _add_command(
        subparsers,
        "release",
        _handle_release,
        "create or update an nbgrader course and the files that students receive",
    )
    parser.add_argument(
        "course", type=Path, metavar="COURSE", help="the course directory, created if missing"
    )
    _add_language_option(parser)


def _add_new_command(subparsers: Subparsers) -> None:
    parser = _add_command(subparsers, "new", _handle_new, "add a new assignment to a course")
    parser.add_argument(
        "course", type=Path, metavar="COURSE", help="the course directory, created if missing"
    )
    parser.add_argument("name", metavar="NAME", help="the name of the new assignment")
    parser.add_argument(
        "--from",
        dest="source_assignment",
        metavar="ASSIGNMENT",
        help="start from a copy of this assignment (default: a small working template)",
    )


def _add_report_command(subparsers: Subparsers) -> None:
    parser = _add_command(
        subparsers,
        "report",
        _handle_report,
        "write the term's grades and totals, and who is falling behind",
    )
    parser.add_argument("course", type=Path, metavar="COURSE", help="the course directory")
    parser.add_argument(
        "--out",
        required=True,
        type=Path,
        metavar="DIR",
        help="the output directory for term.html and term.csv",
    )


def _add_solutions_command(subparsers: Subparsers) -> None:
    parser = _add_command(
        subparsers,
        "solutions",
        _handle_solutions,
        "write an assignment's solved and executed notebook for students, without rubrics",
    )
    parser.add_argument("course", type=Path, metavar="COURSE", help="the course directory")
    parser.add_argument("--assignment", required=True, metavar="NAME", help="a released assignment")
    parser.add_argument(
        "--out",
        required=True,
        type=Path,
        metavar="DIR",
        help="the output directory for NAME-solutions.ipynb and NAME-solutions.html",
    )


def _add_rollover_command(subparsers: Subparsers) -> None:
    parser = _add_command(
        subparsers,
        "rollover",
        _handle_rollover,
        "create next term's course, with this one's settings and assignments but no students",
    )
    parser.add_argument(
        "course", type=Path, metavar="COURSE", help="this term's course, which is not changed"
    )
    parser.add_argument(
        "new_course", type=Path, metavar="NEW_COURSE", help="a new or empty directory"
    )


def _add_gradescope_command(subparsers: Subparsers) -> None:
    parser = _add_command(
        subparsers, "gradescope", _handle_gradescope, "build an autograder zip for Gradescope"
    )
    parser.add_argument(
        "--assignment", required=True, metavar="NAME", help="the assignment that the zip grades"
    )
    parser.add_argument(
        "--out", type=Path, metavar="ZIP", help="the file to write (default: NAME-autograder.zip)"
    )
    _add_course_option(parser)
    _add_language_option(parser)
    _add_sandbox_option(parser)


def _add_demo_command(subparsers: Subparsers) -> None:
    parser = _add_command(
        subparsers, "demo", _handle_demo, "create a small synthetic class and grade it"
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="the directory for the demo's course and results (default: a new temporary one)",
    )
    _add_language_option(parser)
    _add_sandbox_option(parser)


def _add_build_command(subparsers: Subparsers) -> None:
    parser = _add_command(
        subparsers,
        "build",
        _handle_build,
        "rebuild the stub notebooks and validate the assignments that changed",
    )
    _add_authoring_options(parser)


def _add_calibrate_command(subparsers: Subparsers) -> None:
    parser = _add_command(
        subparsers,
        "calibrate",
        _handle_calibrate,
        "measure how often a correct training loop fails its checks by chance, then build",
    )
    _add_authoring_options(parser)
    parser.add_argument(
        "--runs",
        type=_parse_positive_integer,
        default=2000,
        metavar="N",
        help="the number of training runs for each loop (default: %(default)s)",
    )
    _add_jobs_option(parser)


def _add_authoring_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--assignment", metavar="NAME", help="process only this assignment (default: all)"
    )
    parser.add_argument(
        "--course",
        type=Path,
        metavar="COURSE",
        help="process this course's own assignments (default: the course that contains the "
        "working directory; without one, the bundled assignments)",
    )


def _add_course_option(
    parser: argparse.ArgumentParser, default_search: str = "the working directory"
) -> None:
    parser.add_argument(
        "--course",
        type=Path,
        metavar="COURSE",
        help="use this course's assignments, points and settings (default: the course that "
        f"contains {default_search}, if any)",
    )


def _add_jobs_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--jobs",
        type=_parse_positive_integer,
        metavar="N",
        help="the number of parallel processes (default: one per CPU core)",
    )


def _add_language_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--language",
        choices=LANGUAGES,
        help="the language of the text that students read (default: the course's, or else en)",
    )


def _add_sandbox_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--uncontained",
        dest="sandboxed",
        action="store_false",
        help="run student code without the sandbox, with full access to your files and network",
    )


def _parse_positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)
