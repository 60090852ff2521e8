"""Rewrites an assignment's Python source for the declared authoring API.

In version 0.2, `sarsalab new --from` copied imports of internal modules into courses.
`authoring_api.toml` lists the replacement for every name that the copied files could use.
"""

import ast
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path


@dataclass(frozen=True)
class _Replacements:
    """The tables of `authoring_api.toml`.

    Attributes:
        imports: By old module and old name, the new qualified name.
        keywords: By a callable's old name and old keyword, the new keyword.
        expressions: By regular expression, its replacement.
    """

    imports: dict[str, dict[str, str]]
    keywords: dict[str, dict[str, str]]
    expressions: dict[str, str]


@dataclass(frozen=True, order=True)
class _Edit:
    """Replaces the text between two positions, given as a line number and a UTF-8 offset."""

    start: tuple[int, int]
    end: tuple[int, int]
    text: str


@dataclass
class CrossReferences:
    """How a group of modules use one another's names.

    A module that imports a sarsalab name also exports it to its sibling modules. If one of them
    may use it, the import keeps the old name as an alias.

    Attributes:
        used_names: The names that some module may take from a sibling.
        has_star_import: Whether some module takes all names from a sibling.
        api_names: By a name that some module binds to a sarsalab object, the object's new name.
    """

    used_names: set[str] = field(default_factory=set)
    has_star_import: bool = False
    api_names: dict[str, str] = field(default_factory=dict)


def has_outdated_words(source: str) -> bool:
    """Return whether a module may need `rewrite_names`. This is much faster than parsing it."""
    replacements = _load_replacements()
    modules = re.findall(r"\bfrom\s+(sarsalab[\w.]*)", source)
    words = set(re.findall(r"\w+", source))
    if any(words & replacements.imports.get(module, {}).keys() for module in modules):
        return True
    keywords = set(re.findall(r"\b(\w+)\s*=", source))
    return any(keywords & table.keys() for table in replacements.keywords.values())


def find_cross_references(sources: Iterable[str]) -> CrossReferences:
    """Find the names that the modules of a course's assignments take from one another."""
    references = CrossReferences()
    for source in sources:
        tree = _parse_source(source)
        if tree is None:
            references.used_names.update(re.findall(r"\w+", source))
            continue
        references.api_names.update(_find_api_names(tree))
        sibling_names = {"lab"}  # A notebook's cells know the assignment's lab by this name.
        for alias in _list_sibling_imports(tree):
            references.used_names.add(alias.name)
            references.has_star_import |= alias.name == "*"
            sibling_names.add(alias.asname or alias.name)
        for node in ast.walk(tree):
            match node:
                case ast.Attribute(value, attribute) if _get_root_name(value) in sibling_names:
                    references.used_names.add(attribute)
                case ast.Assign([ast.Name("__all__")], value):
                    references.used_names.update(re.findall(r"\w+", ast.unparse(value)))
    return references


def rewrite_source(source: str) -> str:
    """Apply `rewrite_names` and `rewrite_expressions` to a module that has no siblings."""
    return rewrite_expressions(rewrite_names(source, find_cross_references([source])))


def rewrite_names(source: str, references: CrossReferences) -> str:
    """Replace outdated imports and keyword arguments, preserving comments and layout.

    Args:
        source: The module's source code, with any line endings.
        references: The cross-references of the module and its siblings.

    Returns:
        The rewritten source. It equals `source` if nothing is outdated, or if the module does
        not parse: importing it reports the syntax error with its location.
    """
    tree = _parse_source(source)
    if tree is None:
        return source
    lines = source.encode().splitlines(keepends=True)
    edits = [*_find_import_edits(tree, lines, references), *_find_keyword_edits(tree, references)]
    # Work from the bottom up, so that the remaining positions stay valid.
    for edit in sorted(edits, reverse=True):
        (start_line, start_offset), (end_line, end_offset) = edit.start, edit.end
        prefix = lines[start_line - 1][:start_offset]
        suffix = lines[end_line - 1][end_offset:]
        lines[start_line - 1 : end_line] = [prefix + edit.text.encode() + suffix]
    return b"".join(lines).decode()


def rewrite_expressions(source: str) -> str:
    """Replace the outdated members of objects that sarsalab passes to a check.

    The patterns match text and not types, so apply them only to code written for version 0.2.

    Args:
        source: The module's source code.

    Returns:
        The rewritten source, or `source` if the module does not parse.
    """
    if _parse_source(source) is None:
        return source
    for pattern, replacement in _load_replacements().expressions.items():
        source = re.sub(pattern, replacement, source)
    return source


@cache
def _load_replacements() -> _Replacements:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return _Replacements(tables["imports"], tables["keywords"], tables["expressions"])


@cache
def _load_keywords_by_new_name() -> dict[str, dict[str, str]]:
    """Index the keyword tables by new name, which is the same before and after a rewrite."""
    replacements = _load_replacements()
    keywords = dict(replacements.keywords)
    for targets in replacements.imports.values():
        for old_name in targets.keys() & replacements.keywords.keys():
            keywords[targets[old_name].rpartition(".")[2]] = replacements.keywords[old_name]
    return keywords


def _parse_source(source: str) -> ast.Module | None:
    try:
        return ast.parse(source)
    except SyntaxError:
        return None


def _resolve_import(statement: ast.ImportFrom, alias: ast.alias) -> tuple[str, str]:
    """Return the current module and name of an imported sarsalab object."""
    targets = _load_replacements().imports.get(statement.module or "", {})
    target = targets.get(alias.name, f"{statement.module}.{alias.name}")
    module, _, name = target.rpartition(".")
    return module, name


def _find_import_edits(
    tree: ast.Module, lines: list[bytes], references: CrossReferences
) -> Iterator[_Edit]:
    """Yield the edits of every outdated import statement, and of the uses of its names."""
    for statement in _list_sarsalab_imports(tree):
        targets = [_resolve_import(statement, alias) for alias in statement.names]
        if targets == [(statement.module, alias.name) for alias in statement.names]:
            continue
        clauses_by_module: dict[str, list[str]] = {}
        for alias, (module, new_name) in zip(statement.names, targets, strict=True):
            local_name = alias.asname or alias.name
            if not alias.asname and _can_rename(tree, alias.name, new_name, references):
                yield from _find_name_edits(tree, alias.name, new_name)
                local_name = new_name
            clause = new_name if local_name == new_name else f"{new_name} as {local_name}"
            clauses_by_module.setdefault(module, []).append(clause)
        imports = [
            f"from {module} import {', '.join(clauses)}"
            for module, clauses in clauses_by_module.items()
        ]
        yield _replace_node(statement, _join_statements(imports, statement, lines))


def _join_statements(statements: list[str], original: ast.stmt, lines: list[bytes]) -> str:
    """Lay out the replacements of an import with its indentation, line ending and comments."""
    original_lines = lines[original.lineno - 1 : original.end_lineno]
    indent = original_lines[0][: original.col_offset].decode()
    if indent.strip():  # It follows other code on its line, as in `if flag: from x import y`.
        return "; ".join(statements)
    # A comment on the last line lies outside the statement, and so is not replaced.
    comments = re.findall(r"#[^\r\n]*", b"".join(original_lines[:-1]).decode())
    newline = "\r\n" if lines[0].endswith(b"\r\n") else "\n"
    return (newline + indent).join([*comments, *statements])


def _can_rename(
    tree: ast.Module, old_name: str, new_name: str, references: CrossReferences
) -> bool:
    """Return whether every use of `old_name` is the import's, and `new_name` is unused."""
    if references.has_star_import or old_name in references.used_names:
        return False
    binding_counts = Counter(filter(None, map(_get_bound_name, ast.walk(tree))))
    loaded_names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    is_new_name_used = new_name in binding_counts or new_name in loaded_names
    return binding_counts[old_name] == 1 and not is_new_name_used


def _get_bound_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name, ast.Store()) | ast.arg(name):
            return name
        case ast.alias(name, alias_name):
            return alias_name or name.partition(".")[0]
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return node.name
        case ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar():
            return node.name
    return None


def _find_name_edits(tree: ast.Module, old_name: str, new_name: str) -> Iterator[_Edit]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id == old_name:
            yield _replace_node(node, new_name)


def _find_keyword_edits(tree: ast.Module, references: CrossReferences) -> Iterator[_Edit]:
    """Yield the edits of renamed keyword arguments in calls of sarsalab's callables."""
    api_names = _find_api_names(tree)
    imported_names = set(api_names)
    for alias in _list_sibling_imports(tree):
        local_name = alias.asname or alias.name
        imported_names.add(local_name)
        if alias.name == "*":
            api_names = references.api_names | api_names
        elif alias.name in references.api_names:
            api_names[local_name] = references.api_names[alias.name]

    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name(name)) if name in api_names:
                callable_name = api_names[name]
            case ast.Call(ast.Attribute(value, name)) if _get_root_name(value) in imported_names:
                callable_name = references.api_names.get(name, name)
            case _:
                continue
        new_keywords = _load_keywords_by_new_name().get(callable_name, {})
        for keyword in node.keywords:
            if keyword.arg and keyword.arg in new_keywords:
                start = (keyword.lineno, keyword.col_offset)
                end = (keyword.lineno, keyword.col_offset + len(keyword.arg))
                yield _Edit(start, end, new_keywords[keyword.arg])


def _find_api_names(tree: ast.Module) -> dict[str, str]:
    """Map the names that a module imports from sarsalab to the objects' current names."""
    return {
        alias.asname or alias.name: _resolve_import(statement, alias)[1]
        for statement in _list_sarsalab_imports(tree)
        for alias in statement.names
    }


def _list_sarsalab_imports(tree: ast.Module) -> list[ast.ImportFrom]:
    return [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom)
        and node.level == 0
        and (node.module or "").partition(".")[0] == "sarsalab"
    ]


def _list_sibling_imports(tree: ast.Module) -> list[ast.alias]:
    return [
        alias
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.level > 0
        for alias in node.names
    ]


def _get_root_name(node: ast.expr) -> str | None:
    """Return "a" for the expression `a.b.c`, and None if it does not start with a name."""
    while isinstance(node, ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def _replace_node(node: ast.stmt | ast.expr, text: str) -> _Edit:
    end = (node.end_lineno or node.lineno, node.end_col_offset or 0)
    return _Edit((node.lineno, node.col_offset), end, text)
