"""A page of the site, as Markdown for Quarto."""

import re
from html import escape
from itertools import groupby
from typing import Any

from tools.lessons import format_code_block, get_fold_label, get_role, sort_for_reading
from tools.navigation import HOME
from tools.pages import Figure, MarkdownWriter, make_div


def _make_details(kind: str, summary: str, markdown: str) -> str:
    """Wrap `markdown` in a closed `<details>` element of class `kind`, labelled `summary`."""
    opening = f'<details class="{kind}"><summary>{escape(summary)}</summary>'
    return "\n\n".join(
        [
            format_code_block(opening, "{=html}"),
            markdown,
            format_code_block("</details>", "{=html}"),
        ]
    )


class WebPage(MarkdownWriter):
    """Render a page for the site: setup code and solutions collapse, and explorers keep sliders."""

    def render_figure(self, figure: Figure) -> str:
        attributes = f'alt="{escape(figure.alt)}" width="{figure.width}" height="{figure.height}"'
        if figure.html is None:
            image_html = f'<img src="{self.add_image(figure)}" {attributes}>'
        elif figure.alt:
            image_html = re.sub(r'alt="[^"]*"', lambda _: attributes, figure.html, count=1)
        else:
            image_html = figure.html
        if not figure.caption:
            return format_code_block(f"<figure>{image_html}</figure>", "{=html}")
        opening, closing = f"<figure>{image_html}<figcaption>", "</figcaption></figure>"
        return "\n\n".join(
            [
                format_code_block(opening, "{=html}"),
                self.render_markdown(figure.caption),
                format_code_block(closing, "{=html}"),
            ]
        )

    def render_text(self, text: str) -> str:
        is_aligned = "  " in text  # sentences may wrap, and aligned text may not
        return (
            super().render_text(text)
            if is_aligned
            else format_code_block(text, "{.printed .wraps}")
        )

    def render_collapsed(self, summary: str, code: str) -> str:
        return _make_details("scaffolding", summary, code)

    def render_body(self) -> str:
        """Return the Markdown of everything below the title."""
        if self.page.path == HOME:  # the style sheet sets each example beside its picture
            return "\n\n".join(
                make_div("example", self.render_cells([cell]))
                if cell.get("outputs")
                else self.render_cells([cell])
                for cell in self.page.cells
            )
        blocks = []
        for kind, cells in groupby(sort_for_reading(self.page.cells), self._get_group):
            if kind == "solution":
                blocks.append(_make_details("solution", "Solution", self.render_cells(cells)))
            elif kind == "setup":
                code = "\n\n".join(cell.source for cell in cells)
                blocks.append(self.render_collapsed("Setup", format_code_block(code, "python")))
            else:
                blocks.append(self.render_cells(cells))
        # The class keeps a quiz answer out of the search index and of the browser's find.
        return re.sub(
            r"<details>(?=\s*<summary>Answer)", '<details class="answer">', "\n\n".join(blocks)
        )

    def _get_group(self, cell: Any) -> str:
        """Return the role of `cell`. Setup code that is not collapsed counts as ordinary code."""
        return (
            "code"
            if get_role(cell) == "setup" and not get_fold_label(cell, self.page.path)
            else get_role(cell)
        )
