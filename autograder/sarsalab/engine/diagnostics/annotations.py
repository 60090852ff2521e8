"""Adds notes to a result: which version of the code was graded, and what else cost points."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sarsalab.engine.diagnostics.error_messages import quote_source_line, sanitize_line
from sarsalab.engine.diagnostics.introspection import find_introspection
from sarsalab.engine.diagnostics.portability import find_hazards
from sarsalab.engine.diagnostics.syntax_hints import (
    BODY_NOT_INDENTED,
    classify_syntax_error,
    explain_unindented_method,
    find_unindented_body,
)
from sarsalab.engine.result import ExerciseResult
from sarsalab.i18n import Language, Text, join_lines
from sarsalab.submission import Dependencies, Statement, Submission, SyntaxProblem, localize_origin

MAX_NAMES_PER_NOTE = 3

LOCATION = Text("{origin}, line {line}", "{origin}，第 {line} 行")
REASSIGNED = Text(
    "`{name}` gets another value at {location}.", "`{name}` 在{location}被改成了别的值。"
)
AT_CHECK = Text("at its check ({location})", "运行到它的自检（{location}）时")
AT_DEFINITION = Text("just after its definition ({location})", "刚定义完（{location}）时")
GRADED_EARLIER_SNAPSHOT = Text(
    "This exercise was graded as it stands {position}, without that change.",
    "本题按{position}的状态评分，不含这一改动。",
)
GRADED_FINAL_SNAPSHOT = Text(
    "This exercise was graded with that change, which does no worse than {position}.",
    "本题按改动之后的状态评分，其得分不低于{position}。",
)
GRADED_ONLY_SNAPSHOT = Text(
    "This exercise was graded with that change.", "本题按改动之后的状态评分。"
)
UNPARSABLE_COPY = Text(
    "A later version was not graded, as Python cannot read it: {reason}",
    "后面还有一个版本，但 Python 无法解析，因此没有评它：{reason}",
)
LINE_OUTSIDE_FUNCTION = Text("This line is not part of `{name}`:", "这一行不属于 `{name}`：")
UNGRADED_FILES = Text(
    "{file} was graded. Other work may be in {other_files}, which was not.",
    "评分的是 {file}。{other_files} 中可能有另一份解答，它没有参与评分。",
)
_IMPORT_ERROR_PATTERN = re.compile(r"(?:Import|ModuleNotFound)Error")


@dataclass
class ResultAnnotator:
    """Adds notes, syntax hints and instructor warnings to one exercise's result.

    Attributes:
        exercise: The exercise's name.
        dependencies: The exercises that it depends on. Their own results report their problems.
        snapshots: The exercise's snapshots of the submission. The last is the end of the file.
        graded_snapshot: The one among them whose result counts.
        language: The feedback language.
    """

    exercise: str
    dependencies: Sequence[str]
    snapshots: Sequence[Submission]
    graded_snapshot: Submission
    language: Language

    def annotate_result(self, result: ExerciseResult) -> ExerciseResult:
        """Return a copy of `result` with the annotations. The score does not change."""
        snapshot = self.graded_snapshot
        notes = [
            self._explain_snapshot_choice(result),
            explain_unindented_method(snapshot, self.exercise),
        ]
        external_causes = []
        if not result.is_passed:
            own_code = snapshot.get_dependencies([self.exercise], self.dependencies)
            problems = own_code.problems
            if unparsable_copy := snapshot.find_unparsable_copy(self.exercise):
                problems = [unparsable_copy, *problems]
                if snapshot.is_attempted(self.exercise):
                    heading = UNPARSABLE_COPY.format(reason=sanitize_line(unparsable_copy.message))
                    notes.append(_quote_problem(heading, unparsable_copy))
            if not result.weights:
                result = self._add_syntax_hint(result, problems)
            external_causes = list(self._find_external_causes(own_code, result))

        new_notes = [note[self.language] for note in [*external_causes, *notes] if note]
        warnings = [f"{self.exercise} lost points. {cause.en}" for cause in external_causes]
        return replace(
            result,
            notes=[*new_notes, *result.notes],
            concerns=[*result.concerns, *warnings, *self._list_introspection_warnings()],
        )

    def _explain_snapshot_choice(self, result: ExerciseResult) -> Text | None:
        """Name the reassignments that affect the exercise, and say whether grading used them."""
        final_snapshot = self.snapshots[-1]
        is_final_graded = self.graded_snapshot is final_snapshot
        earlier_snapshot = self.snapshots[0] if is_final_graded else self.graded_snapshot
        if last_statement := earlier_snapshot.last_statement:
            reassignments = final_snapshot.find_reassignments(self.exercise, since=earlier_snapshot)
            if earlier_snapshot.is_at_check:
                position = AT_CHECK.format(location=localize_origin(last_statement.origin))
            else:
                position = AT_DEFINITION.format(location=_format_location(last_statement))
            template = GRADED_FINAL_SNAPSHOT if is_final_graded else GRADED_EARLIER_SNAPSHOT
            conclusion = template.format(position=position)
        elif result.is_passed:
            return None
        else:  # There is only one snapshot, but a reused name may have caused the failure.
            reassignments = final_snapshot.find_reassignments(self.exercise)
            conclusion = GRADED_ONLY_SNAPSHOT
        if not reassignments:
            return None
        sentences = [
            REASSIGNED.format(name=name, location=_format_location(statement))
            for name, statement in reassignments.items()
        ]
        sentences = [*sentences[:MAX_NAMES_PER_NOTE], conclusion]
        return Text(
            " ".join(sentence.en for sentence in sentences),
            "".join(sentence.zh for sentence in sentences),
        )

    def _add_syntax_hint(
        self, result: ExerciseResult, problems: Sequence[SyntaxProblem]
    ) -> ExerciseResult:
        """Name a typing mistake that prevents Python from reading the exercise as intended."""
        if problems:
            mistake = next(filter(None, map(classify_syntax_error, problems)), None)
        elif problem := find_unindented_body(self.graded_snapshot, self.exercise):
            mistake = BODY_NOT_INDENTED
            heading = LINE_OUTSIDE_FUNCTION.format(name=self.exercise)
            message = _quote_problem(heading, problem)[self.language]
            if result.status == "not attempted":
                checks = [replace(check, status="failed") for check in result.checks]
                result = replace(result, status="failed", checks=checks, summary=message)
            else:
                result = replace(result, notes=[message, *result.notes])
        else:
            mistake = None
        if mistake is None:
            return result
        return replace(result, mistake=mistake.name, hint=mistake.hint[self.language])

    def _find_external_causes(self, code: Dependencies, result: ExerciseResult) -> Iterator[Text]:
        """Yield possible causes of the failure in the environment or the file selection."""
        # An installed library can still fail to import: it is too old, or the sandbox hides it.
        has_import_error = _IMPORT_ERROR_PATTERN.search(" ".join(result.messages))
        for hazard in find_hazards(code):
            if hazard.fails_here or has_import_error:
                yield hazard.message
        if other_files := self.graded_snapshot.ungraded_files.get(self.exercise):
            yield UNGRADED_FILES.format(
                file=sanitize_line(self.graded_snapshot.file),
                other_files=sanitize_line(", ".join(other_files[:MAX_NAMES_PER_NOTE])),
            )

    def _list_introspection_warnings(self) -> list[str]:
        warnings: list[str] = []
        for snapshot in self.snapshots:
            code = snapshot.get_dependencies([self.exercise, *self.dependencies])
            warnings += find_introspection(code.statements)
        return list(dict.fromkeys(warnings))


def _format_location(statement: Statement) -> Text:
    origin = localize_origin(sanitize_line(statement.origin))
    return LOCATION.format(origin=origin, line=statement.line)


def _quote_problem(heading: Text, problem: SyntaxProblem) -> Text:
    return join_lines(heading, quote_source_line(problem.origin, problem.line, problem.text))
