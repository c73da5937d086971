"""A check cell as students get it. The library page on `cvc_nb.teaching` explains the steps."""

import ast
from typing import Any

from cvc_nb.teaching import KEY_MIME_TYPE, decode_key
from tools.lessons import get_role, is_call_to, parse_statements


def get_encoded_keys(cell: Any) -> list[str]:
    """Return the answer keys that `check` stored in the outputs of `cell`, in order."""
    bundles = (output.get("data", {}) for output in cell.outputs)
    return [bundle[KEY_MIME_TYPE] for bundle in bundles if KEY_MIME_TYPE in bundle]


def _get_names(node: ast.AST, context: type[ast.expr_context]) -> set[str]:
    """Return the variables that `node` uses in `context`, which is `ast.Load` or `ast.Store`."""
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, context)}


def encode_expected_values(cell: Any) -> str:
    """Return the source of the executed check `cell`, with each `check` call encoded.

    Other statements compute expected values and are dropped, unless an answer needs them. The
    source is returned unchanged unless each call starts with a lambda and has stored its key.
    """
    statements, encoded_keys = parse_statements(cell), get_encoded_keys(cell)
    calls: list[Any] = [node for node in statements if is_call_to(node, "check")]
    answers = [a for call in calls for a in call.value.args[:1] if isinstance(a, ast.Lambda)]
    if not 0 < len(calls) == len(answers) == len(encoded_keys):
        return str(cell.source)
    lines: list[str] = []
    needed_names: set[str] = set()
    for statement in reversed(statements):
        if statement in calls:
            answer, encoded_key = answers.pop(), encoded_keys.pop()
            arguments = f"{ast.unparse(answer.body)!r}, {ast.unparse(answer)}, {encoded_key!r}"
            lines.append(f"teaching.check_encoded({arguments})")
            needed_names |= _get_names(answer, ast.Load)
        elif needed_names & _get_names(statement, ast.Store):
            lines.append(ast.unparse(statement))
            needed_names |= _get_names(statement, ast.Load)
    return "\n".join(["from cvc_nb import teaching", "", *reversed(lines)])


def find_outdated_checks(stored: Any, executed: Any) -> list[str]:
    """Return the check cells of `stored` whose keys reject the expected values of `executed`."""
    return [
        old_cell.source
        for old_cell, new_cell in zip(stored.cells, executed.cells, strict=True)
        if get_role(old_cell) == "check"
        and not all(
            decode_key(old_key).accepts(decode_key(new_key).expected)
            for old_key, new_key in zip(
                get_encoded_keys(old_cell), get_encoded_keys(new_cell), strict=True
            )
        )
    ]
