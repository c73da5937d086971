"""The whole course as one PDF, by the Pandoc and Typst that come with Quarto."""

import re
import subprocess
from collections.abc import Callable, Sequence
from itertools import count, groupby
from pathlib import Path
from typing import Any

from tools.lessons import FOLD, has_tag
from tools.navigation import get_page_url
from tools.pages import Figure, MarkdownWriter, Page, make_div


def _get_label(path: str) -> str:
    """Return the Typst label of the chapter for the notebook at `path`."""
    return "chapter-" + Path(get_page_url(path)).stem


class ChapterWriter(MarkdownWriter):
    """Render a page for the PDF: proofs are expanded, and solutions and answers go at the end."""

    def render_figure(self, figure: Figure) -> str:
        alt, percent = figure.alt.replace('"', "'"), min(100, figure.width // 8)
        attributes = f'alt="{alt}" width={percent}%'
        return (
            f"![{self.render_markdown(figure.caption)}]({self.add_image(figure)}){{{attributes}}}"
        )

    def render_chapter(self) -> str:
        """Return the Markdown of the whole chapter."""
        page, question_numbers = self.page, count(1)
        body = [
            f"# {page.title} {{#{_get_label(page.path)}}}",
            make_div("question", page.description),
        ]
        appendix: list[str] = []

        def expand_details(details: re.Match[str]) -> str:
            summary, text = details["summary"].strip().rstrip("."), details["body"].strip()
            if summary != "Answer":
                return "\n" + make_div("unfolded", f"**{summary}.**\n\n{text}")
            appendix.append(f"**Quiz, question {next(question_numbers)}.** {text}")
            return ""

        printed_cells = [
            cell
            for cell in page.cells
            if not has_tag(cell, "sliders") and not has_tag(cell, "slide-only")
        ]
        for is_solution, cells in groupby(printed_cells, lambda cell: has_tag(cell, "solution")):
            text = self.render_cells(cells)
            if is_solution:
                exercise = re.findall(r"\*\*Exercise [\w.]+", body[-1]) or ["**Solution."]
                appendix.append(f"{exercise[-1]}**\n\n{text}")
            else:
                body.append(FOLD.sub(expand_details, text))
        return "\n\n".join([*body, *(["## Solutions and answers"] if appendix else []), *appendix])


def write_pdf(
    pages: Sequence[Page],
    config: dict[str, Any],
    get_absolute_url: Callable[[str, str], str | None],
    output_directory: Path,
) -> Path:
    """Typeset `pages` in `output_directory`, which holds assets/, and return the PDF's path.

    `config` is the content of _quarto.yml. `get_absolute_url` resolves links to other pages.
    """
    labels = {page.path: f"#{_get_label(page.path)}" for page in pages}
    chapters = [
        ChapterWriter(page, lambda p, a: labels.get(p) or get_absolute_url(p, a)) for page in pages
    ]
    text = "\n\n".join(chapter.render_chapter() for chapter in chapters)
    (output_directory / "course.md").write_text(text, encoding="utf-8")
    for chapter in chapters:
        chapter.save_images(output_directory)
    pandoc = [
        *("pandoc", "course.md", "--from", config["from"], "--output", "course.typ"),
        *("--template", "assets/book.typ", "--lua-filter", "assets/book.lua"),
        *("--metadata", f"title={config['website']['title']}"),
        *("--metadata", f"subtitle={config['website']['description']}"),
        "--fail-if-warnings",  # maths that Typst cannot take would be printed as LaTeX
    ]
    typst = ["typst", "compile", "--ignore-system-fonts", "course.typ"]
    for command in (pandoc, typst):
        subprocess.run(["quarto", *command], cwd=output_directory, check=True)
    return output_directory / "course.pdf"
