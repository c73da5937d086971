"""The role of each cell of a lesson. The guide on publishing explains the conventions.

`make lab` uses this module, so it must not import nbdev, which students do not have.
"""

import ast
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

FOLD = re.compile(r"<details>\s*<summary>(?P<summary>.*?)</summary>(?P<body>.*?)</details>", re.S)
DIRECTIVE = re.compile(r"^#\| *(?P<name>[\w-]+):? *(?P<value>.*)\n?", re.M)
# The sections of a docstring from Parameters on. Lessons omit them, and the reference shows them.
NUMPYDOC = re.compile(r'\n\n +(Parameters|Attributes)\n +-+\n.*?(?=\n +""")', re.S)
PREDICT = re.compile(r"\*\*Predict\b")
_FOLD_LABELS = {
    "figure": "Code of the figure",
    "sentence": "Code of the sentence",
    "check": "Run this cell to check your answer",
}


def is_lesson(path: str) -> bool:
    """Return whether `path`, relative to nbs/, is a numbered course notebook or the primer."""
    return fnmatchcase(path, "course/[0-9]*.ipynb") or path == "course/primer.ipynb"


def format_code_block(text: str, language: str) -> str:
    """Return `text` as a fenced code block, with a fence longer than its runs of backticks."""
    delimiter = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{delimiter}{language}\n{text.strip(chr(10)).rstrip()}\n{delimiter}"


def has_tag(cell: Any, tag: str) -> bool:
    """Return whether `tag` is among the tags of `cell`."""
    return tag in cell.metadata.get("tags", [])


def get_directives(cell: Any) -> dict[str, str]:
    """Return the `#|` directives of `cell`, including those that nbdev removed from its source."""
    in_source = {line["name"]: line["value"] for line in DIRECTIVE.finditer(cell.source)}
    return {**cell.get("directives_", {}), **in_source}


def parse_statements(cell: Any) -> list[ast.stmt]:
    """Return the statements of the code `cell`, without IPython magics and shell commands."""
    try:
        return ast.parse(re.sub(r"^[%!].*", "", cell.source, flags=re.M)).body
    except SyntaxError:
        return []


def is_call_to(statement: ast.stmt, function_name: str) -> bool:
    """Return whether `statement` consists of one call to `function_name`."""
    call = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(call, ast.Call) and ast.unparse(call.func) == function_name


def _contains_assert(node: ast.AST) -> bool:
    """Return whether `node` contains an `assert` outside any function or class definition."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return False
    return isinstance(node, ast.Assert) or any(map(_contains_assert, ast.iter_child_nodes(node)))


def get_role(cell: Any) -> str:
    """Return the role of `cell`: its exercise or `slide-only` tag, or else one from its source."""
    for tag in ("exercise", "starter", "solution", "check", "slide-only"):
        if has_tag(cell, tag):
            return tag
    if cell.cell_type != "code":
        return "predict" if PREDICT.match(cell.source.lstrip()) else "text"
    statements = parse_statements(cell)
    if has_tag(cell, "show") or not statements:
        return "code"
    if "fig-cap" in get_directives(cell):
        return "figure"
    if is_call_to(statements[-1], "say"):
        return "sentence"
    if all(
        isinstance(statement, ast.Import | ast.ImportFrom)
        or is_call_to(statement, "use_course_style")
        for statement in statements
    ):
        return "setup"
    return "assertion" if any(map(_contains_assert, statements)) else "code"


def get_fold_label(cell: Any, path: str) -> str:
    """Return the plain text that replaces the code of `cell`, or "" if the code is not folded.

    Less is folded if `path` is not a lesson: a guide teaches its imports and plotting calls, and
    a library page explains its assertions.
    """
    role = get_role(cell)
    if role == "assertion":
        comment = re.match(r"# (Check.*)", DIRECTIVE.sub("", cell.source).lstrip())
        only_asserts = all(isinstance(node, ast.Assert) for node in parse_statements(cell))
        if is_lesson(path) or (path.startswith("guide/") and (comment or only_asserts)):
            return comment[1].replace("`", "") if comment else "Check the text above"
    if role == "setup" and not (path.startswith("guide/") or path == "index.ipynb"):
        return "Setup"
    is_long_plot = role == "figure" and path.startswith("library/") and cell.source.count("\n") > 12
    is_folded = is_lesson(path) or role == "sentence" or is_long_plot
    return _FOLD_LABELS.get(role, "") if is_folded else ""


def sort_for_reading(cells: Sequence[Any]) -> list[Any]:
    """Return `cells` without `slide-only` cells, and with each check before its solution."""
    ordered: list[Any] = []
    for cell in cells:
        index = len(ordered)
        while get_role(cell) == "check" and index and get_role(ordered[index - 1]) == "solution":
            index -= 1
        ordered.insert(index, cell)
    return [cell for cell in ordered if get_role(cell) != "slide-only"]
