"""A lesson's slides, as Markdown for Quarto's reveal.js format."""

import re
from collections.abc import Iterator
from typing import Any

from tools.lessons import FOLD, get_directives, get_role, has_tag
from tools.pages import make_div
from tools.webpage import WebPage

_HEADING = re.compile(r"^#{2,6} +(.+)\n?", re.M)
_OBJECTIVES = re.compile(r"\*\*Objectives\.\*\*(.+?)(?=\*\*Time\.|\Z)", re.S)


def _make_fragment(markdown: str) -> str:
    """Return `markdown` as a block that appears on the next key press."""
    return make_div("fragment", markdown + "\n")  # the blank line ends its last paragraph


class Deck(WebPage):
    """Render the objectives, predictions, figures, takeaways, quiz and tagged cells as slides."""

    def render_collapsed(self, summary: str, code: str) -> str:
        return ""

    def render_body(self) -> str:
        return "\n\n".join(f"## {title}\n\n{text}" for title, text in self.render_slides())

    def render_slides(self) -> list[tuple[str, str]]:
        """Return the title and Markdown of each slide. The title is the latest heading."""
        slides: list[tuple[str, str]] = []
        title = self.page.title
        for cell in self.page.cells:
            if get_role(cell) in ("starter", "solution", "check"):
                continue
            if cell.cell_type == "code":
                parts = [(title, text) for text in self._render_code(cell)]
            else:
                first, *rest = _HEADING.split(cell.source)
                sections = [(title, first), *zip(rest[::2], rest[1::2], strict=True)]
                parts = [part for section in sections for part in self._render_text(cell, *section)]
                title = sections[-1][0]
            if has_tag(cell, "fragment") and parts and slides:
                previous_title, previous_text = slides.pop()
                parts[0] = previous_title, f"{previous_text}\n\n{_make_fragment(parts[0][1])}"
            if not has_tag(cell, "no-slide"):
                slides += parts
        return slides

    def _render_code(self, cell: Any) -> Iterator[str]:
        """Yield the Markdown of each slide of the code `cell`."""
        if "fig-cap" in get_directives(cell):
            figures = (output for output in cell.outputs if "image/png" in output.get("data", {}))
            yield from (self.render_output(cell, figure) for figure in figures)
        elif has_tag(cell, "slide"):
            yield self.render_cells([cell])
        elif has_tag(cell, "fragment"):
            yield "\n\n".join(self.render_output(cell, output) for output in cell.outputs)

    def _render_text(self, cell: Any, title: str, source: str) -> Iterator[tuple[str, str]]:
        """Yield the slides for `source`, the section of the Markdown `cell` under `title`."""
        text, role = self.render_markdown(source), get_role(cell)
        visible_text = FOLD.sub("", text).strip()
        is_tagged = any(has_tag(cell, tag) for tag in ("slide", "slide-only", "fragment"))
        if objectives := _OBJECTIVES.search(text):
            yield "Objectives", objectives[1]
        elif title == "Quiz":  # an answer comes on the next key press
            start = 0
            for fold in FOLD.finditer(text):
                yield title, f"{text[start : fold.start()]}\n\n{_make_fragment(fold['body'])}"
                start = fold.end()
        elif visible_text and (title == "Takeaways" or role == "predict" or is_tagged):
            yield title, make_div(role, visible_text) if role == "predict" else visible_text
