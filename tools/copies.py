"""A notebook as a reader opens it in Jupyter: scaffolding collapsed, and solutions moved out."""

import ast
import copy
import posixpath
import re
from collections.abc import Iterator, Mapping
from itertools import count, groupby
from textwrap import indent

import yaml
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook, new_output

from tools.checks import encode_expected_values
from tools.lessons import (
    DIRECTIVE,
    FOLD,
    NUMPYDOC,
    format_code_block,
    get_directives,
    get_fold_label,
    get_role,
    is_lesson,
    parse_statements,
    sort_for_reading,
)
from tools.notebooks import TITLE_PATTERN

HOW_TO_READ = (
    "*Run the cells in order with Shift+Enter, or choose Run All Cells in the Run menu. "
    "A cell that shows one grey line holds code that you need not read. Run it like any other, "
    "or click it to see inside.*"
)
FIXED_LINKS = {
    "Syllabus": "course/syllabus.ipynb",
    "Primer": "course/primer.ipynb",
    "Glossary": "course/glossary.ipynb",
}
_EXERCISE_TITLE = re.compile(r"\*\*(Exercise \w+(?:\.\w+)*)")


def _get_caption(cell: NotebookNode) -> str:
    """Return the `fig-cap` directive of `cell`, or an empty string."""
    return yaml.safe_load(get_directives(cell).get("fig-cap", "")) or ""


def _render_solution_parts(
    cell: NotebookNode, attachments: dict[str, dict[str, str]]
) -> Iterator[str]:
    """Yield the source and outputs of `cell` as Markdown, adding its figures to `attachments`."""
    if cell.cell_type != "code":
        yield cell.source
        return
    if not cell.source.lstrip().startswith("say("):
        yield format_code_block(DIRECTIVE.sub("", cell.source), "python")
    for output in cell.outputs:
        data = output.get("data", {})
        if "image/png" in data:
            name = f"figure-{len(attachments) + 1}.png"
            attachments[name] = {"image/png": data["image/png"]}
            yield f"![The solution's figure](attachment:{name})\n\n{_get_caption(cell)}"
        elif "text/markdown" in data:
            yield data["text/markdown"]
        elif text := output.get("text") or data.get("text/plain"):
            quoted = f"**Output**\n\n{format_code_block(text, 'text')}"
            yield indent(quoted, "> ", lambda _: True)


def get_title(notebook: NotebookNode) -> str:
    """Return the title in the first cell of `notebook`."""
    match = TITLE_PATTERN.match(notebook.cells[0].source)
    return match["title"] if match else ""


def get_solutions_path(path: str) -> str:
    """Return the path of the solutions notebook for the lesson at `path`."""
    directory, filename = posixpath.split(path)
    return posixpath.join(directory, f"solutions_{filename}")


def _split_solutions(
    notebook: NotebookNode, solutions_filename: str | None
) -> tuple[list[NotebookNode], list[NotebookNode]]:
    """Return copies of the cells of `notebook` without solutions and quiz answers, and those.

    JupyterLab's find searches the source of collapsed text, so they cannot stay in the lesson.
    Each is replaced by a link to `solutions_filename`, unless that is None.
    """
    cells: list[NotebookNode] = []
    solution_cells: list[NotebookNode] = []
    question_numbers, heading = count(1), "Solution"

    def move_solution(heading: str, label: str, text: str, **cell_options: object) -> str:
        source = f"## {heading}\n\n<details><summary>{label}</summary>\n\n{text}\n\n</details>"
        cell_id = f"solution-{len(solution_cells)}"
        solution_cells.append(new_markdown_cell(source, id=cell_id, **cell_options))
        return (
            f"[{label}]({solutions_filename}#{heading.replace(' ', '-')})"
            if solutions_filename
            else ""
        )

    def move_answer(details: re.Match[str]) -> str:
        if details["summary"].strip() != "Answer":
            return details[0]
        return move_solution(
            f"Question {next(question_numbers)}", "Answer", details["body"].strip()
        )

    for role, group in groupby(sort_for_reading(copy.deepcopy(notebook.cells)), get_role):
        if role == "solution":
            attachments: dict[str, dict[str, str]] = {}
            parts = [part for cell in group for part in _render_solution_parts(cell, attachments)]
            link = move_solution(heading, "Solution", "\n\n".join(parts), attachments=attachments)
            cells.append(new_markdown_cell(link, id=f"solution-link-{len(solution_cells)}"))
            continue
        for cell in group:
            if role == "exercise" and (title := _EXERCISE_TITLE.search(cell.source)):
                heading = title[1]
            if cell.cell_type == "markdown":
                cell.source = FOLD.sub(move_answer, cell.source)
            cells.append(cell)
    return cells, solution_cells


def make_solutions_notebook(path: str, notebook: NotebookNode) -> NotebookNode:
    """Return the solutions and quiz answers of the lesson `notebook` at `path`, each collapsed."""
    header = (
        f"# Solutions: {get_title(notebook)}\n\n[Back to the lesson]({posixpath.basename(path)})"
    )
    cells = [new_markdown_cell(header, id="title"), *_split_solutions(notebook, None)[1]]
    return new_notebook(cells=cells, metadata=notebook.metadata)


def add_navigation(notebook: NotebookNode, path: str, titles: Mapping[str, str]) -> None:
    """Add links to the start and the end of `notebook`, which is at `path` under nbs/.

    `titles` maps the path of each page that can be linked to its title, in reading order.
    """
    order = list(titles)
    targets: dict[str, str] = {}
    if path in order:
        index = order.index(path)
        targets |= {f"← Previous: {titles[p]}": p for p in order[:index][-1:]}
        targets |= {f"Next: {titles[p]} →": p for p in order[index + 1 :][:1]}
    targets |= {text: p for text, p in FIXED_LINKS.items() if p in titles and p != path}
    directory = posixpath.dirname(path) or "."
    links = " · ".join(
        f"[{text}]({posixpath.relpath(p, directory)})" for text, p in targets.items()
    )
    notebook.cells.insert(0, new_markdown_cell(links, id="navigation-top"))
    notebook.cells.append(new_markdown_cell(links, id="navigation-bottom"))


def _add_caption(cell: NotebookNode, caption: str) -> None:
    """Make `cell` print `caption`, so that it appears with the figure and not before."""
    lines, last = cell.source.splitlines(), parse_statements(cell)[-1]
    # Jupyter shows a value only from a cell's last line, which this one will no longer be.
    if isinstance(last, ast.Expr) and not cell.source.endswith((";", "plt.show()")):
        lines[last.lineno - 1 :] = ["display(", *lines[last.lineno - 1 :], ")"]
    cell.source = "\n".join([*lines, "", "from cvc_nb import teaching", ""])
    cell.source += f"teaching.caption({caption!r})"
    cell.outputs.append(new_output("display_data", {"text/markdown": f"> **Figure.** {caption}"}))


def _prepare_code_cell(cell: NotebookNode, path: str) -> None:
    """Strip the directives from `cell` of the notebook at `path`, and collapse it if labelled."""
    cell_directives, caption, kind = get_directives(cell), _get_caption(cell), get_role(cell)
    collapsed_label = get_fold_label(cell, path) or (
        "Code" if "hide" in cell_directives or "echo" in cell_directives else ""
    )
    cell.source = DIRECTIVE.sub("", cell.source).strip()
    cell.metadata.pop("jupyter", None)
    if is_lesson(path):
        cell.source = NUMPYDOC.sub("", cell.source)
    if caption:
        _add_caption(cell, caption)
    if collapsed_label and cell.source:  # Jupyter shows the first line of a folded cell
        cell.source = f"# {collapsed_label}\n" + cell.source.removeprefix(f"# {collapsed_label}\n")
        cell.metadata["jupyter"] = {"source_hidden": True}
    if kind in ("assertion", "starter"):  # with this tag, an error does not stop Run All
        cell.metadata["tags"] = [*cell.metadata.get("tags", []), "raises-exception"]
    for output in cell.outputs:
        if "image/png" in output.get("data", {}):
            output.data.pop("text/html", None)  # running the cell brings the sliders back


def make_reader_copy(
    path: str, notebook: NotebookNode, link_solutions: bool = True
) -> NotebookNode:
    """Return a copy of `notebook`, at `path` under nbs/, with outputs and without directives.

    A lesson's solutions and quiz answers are removed, and linked to if `link_solutions` is true.
    """
    notebook = copy.deepcopy(notebook)
    if is_lesson(path):
        filename = posixpath.basename(get_solutions_path(path)) if link_solutions else None
        notebook.cells = _split_solutions(notebook, filename)[0]
    cells: list[NotebookNode] = []
    for role, group in groupby(notebook.cells, get_role):
        group_cells = list(group)
        if role == "setup":
            group_cells[0].source = "\n\n".join(cell.source for cell in group_cells)
            del group_cells[1:]
        cells += group_cells
    for cell in cells:
        if get_role(cell) == "check":  # its stored outputs hold the answer keys
            cell.source, cell.outputs = encode_expected_values(cell), []
        if cell.cell_type == "code":
            _prepare_code_cell(cell, path)
    if is_lesson(path):
        cells.insert(1, new_markdown_cell(HOW_TO_READ, id="how-to-read"))
    notebook.cells = [cell for cell in cells if cell.source.strip()]
    return notebook


def clear_outputs(notebook: NotebookNode) -> NotebookNode:
    """Return a copy of `notebook` without outputs, so that a student can predict each one."""
    notebook = copy.deepcopy(notebook)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    return notebook
