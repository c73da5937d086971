"""The reference: one page for each name in `cvc_nb.__all__`, written from its docstring."""

import doctest
import inspect
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

from docstring_parser import DocstringParam, DocstringStyle, parse
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

import cvc_nb
from tools.lessons import format_code_block
from tools.pages import make_div

PAGES = {name: f"reference/{name}.ipynb" for name in sorted(cvc_nb.__all__, key=str.lower)}
_PROPERTY = (property, cached_property)


def _join_lines(text: str | None) -> str:
    """Collapse the whitespace in `text` to single spaces."""
    return " ".join((text or "").split())


def _render_table(header: Sequence[str], rows: Sequence[Sequence[str | None]]) -> str:
    """Return a Markdown table of `header` and `rows`."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(_join_lines, line)) + " |" for line in lines)


def _get_parameter_row(item: DocstringParam, text: str) -> list[str | None]:
    """Return the name, type and description of `item` in the docstring `text`."""
    names = ", ".join(f"`{name.strip()}`" for name in item.arg_name.split(","))
    # The type as it is written: the parser would take away "optional" and the default.
    kind = re.search(rf"^{re.escape(item.arg_name)} : (.+)", text, re.M)
    return [names, re.sub(r'["*]', r"\\\g<0>", kind[1]) if kind else "", item.description]


def _format_signature(name: str, function: Any) -> str:
    """Format the signature of `function` under `name`, without annotations."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    if any(parameter.name.startswith("_") for parameter in parameters):
        return ""  # users do not construct this class
    return f"{name}{inspect.Signature(parameters)}"


def _render_sections(text: str) -> Iterator[tuple[str, str]]:
    """Yield the heading and Markdown of each section of the docstring `text`, except Examples."""
    doc = parse(text, DocstringStyle.NUMPYDOC)
    for kind, heading in [("param", "Parameter"), ("attribute", "Attribute")]:
        if rows := [_get_parameter_row(item, text) for item in doc.params if item.args[0] == kind]:
            yield f"{heading}s", _render_table([heading, "Type", "Meaning"], rows)
    for item in doc.many_returns:
        yield "Returns", f"`{item.type_name}`. {item.description or ''}"
    for meta in doc.meta:
        if meta.args[0] in {"notes", "references", "see_also", "warnings", "raises"}:
            yield meta.args[0].replace("_", " ").capitalize(), meta.description or ""


def _extract_example(text: str) -> str:
    """Return the source of the doctest examples in `text`."""
    return "".join(example.source for example in doctest.DocTestParser().get_examples(text))


def _make_example_cell(code: str, description: str) -> NotebookNode:
    """Return a cell that runs `code`, with `description` in the alt text of its figure."""
    alt = f"The figure that this example draws: {description}".replace('"', "'")
    if ".plot(" in code.strip().splitlines()[-1]:
        code = code.strip() + ";"  # the picture, without the name of its axes
    return new_code_cell(f'#| fig-alt: "{alt}"\n{code.strip()}')


def _get_members(cls: type) -> dict[str, Any]:
    """Return the documented methods and properties that `cls` or its bases in cvc_nb define."""
    package_bases = [base for base in cls.__mro__ if base.__module__.partition(".")[0] == "cvc_nb"]
    members = {
        name: getattr(cls, name) for base in package_bases for name in vars(base) if name[0] != "_"
    }
    return {
        name: member
        for name, member in members.items()
        if (isinstance(member, _PROPERTY) or inspect.isroutine(member))
        and member.__doc__
        and not re.fullmatch(r"set_\w+_request|get_metadata_routing", name)
    }


def _find_instance(cls: type, example: str) -> tuple[str | None, Any]:
    """Run `example`, and return the name and value of a variable that holds a `cls`."""
    variables: dict[str, Any] = {}
    exec(example, variables)
    return next((item for item in variables.items() if isinstance(item[1], cls)), (None, None))


def _make_member_cells(name: str, member: Any, instance: str | None) -> Iterator[NotebookNode]:
    """Yield the cells for `member`. If it takes no argument, its example uses `instance`."""
    text = inspect.getdoc(member) or ""
    doc = parse(text, DocstringStyle.NUMPYDOC)
    heading, call = name, f"{instance}.{name}"
    if inspect.isroutine(member) and "self" not in inspect.signature(member).parameters:
        heading, call = _format_signature(name, member), ""
    elif inspect.isfunction(member):
        heading, call = _format_signature(name, member), f"{call}()"
        try:
            inspect.signature(member).bind("self")
        except TypeError:
            call = ""
    parts = [f"### `{heading}` {{#{name.lower()}}}", doc.description or ""]
    parts += [body for _, body in _render_sections(text)]
    yield new_markdown_cell("\n\n".join(parts))
    if code := _extract_example(text) or (instance and call):
        yield _make_example_cell(code, _join_lines(doc.short_description))


def _make_page_cells(name: str) -> Iterator[NotebookNode]:
    """Yield the cells of the reference page for the public `name`."""
    public_object = getattr(cvc_nb, name)
    is_loss = isinstance(public_object, cvc_nb.RowLoss)
    text = inspect.getdoc(public_object.response if is_loss else public_object) or ""
    doc, example = parse(text, DocstringStyle.NUMPYDOC), _extract_example(text)
    if not example:
        raise SystemExit(f"The docstring of {name} needs an Examples section.")
    summary, _, details = (doc.description or "").partition("\n\n")
    parts = [f"# {name}", f"> {_join_lines(summary)}", details]
    if is_loss:
        parts.insert(2, "A `RowLoss`, to give as `scoring`.")
    elif signature := _format_signature(name, public_object):
        parts.insert(2, make_div("signature", format_code_block(signature, "python")))
    parts += [f"## {heading}\n\n{body}" for heading, body in _render_sections(text)]
    yield new_markdown_cell("\n\n".join([*parts, "## Example"]))
    yield new_code_cell("#| hide\n%reset -f")
    yield _make_example_cell(example, _join_lines(summary))
    if inspect.isclass(public_object) and (members := _get_members(public_object)):
        instance_name, instance = _find_instance(public_object, example)
        for heading, is_property in [("Properties", True), ("Methods", False)]:
            member_names = [
                key for key in members if isinstance(members[key], _PROPERTY) == is_property
            ]
            if member_names:
                yield new_markdown_cell(f"## {heading}")
            for key in member_names:
                # A regressor's search has no classes_, so that property gets no example.
                receiver = instance_name if hasattr(instance, key) else None
                yield from _make_member_cells(key, members[key], receiver)


def make_reference_notebook() -> NotebookNode:
    """Return all the pages as one notebook, so that one kernel runs every example."""
    notebook = new_notebook()
    for name, page in PAGES.items():
        for cell in _make_page_cells(name):
            cell.metadata["page"] = page
            notebook.cells.append(cell)
    return notebook


def split_pages(notebook: NotebookNode) -> dict[str, NotebookNode]:
    """Split the executed reference `notebook` into its pages."""
    pages = groupby(notebook.cells, lambda cell: cell.metadata["page"])
    return {page: new_notebook(cells=list(cells)) for page, cells in pages}
