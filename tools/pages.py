"""Turn an executed notebook into Markdown, for the site, the PDF and the README.

nbdev reads the cell directives and drops what they hide. `Writer` writes what is left.
"""

import base64
import copy
import io
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from fastcore.nbio import dict2nb
from nbdev.process import NBProcessor
from nbdev.processors import filter_stream_, hide_, hide_line, strip_ansi
from nbformat import NotebookNode
from PIL import Image

from tools.lessons import NUMPYDOC, format_code_block, get_fold_label, get_role
from tools.navigation import get_page_url
from tools.notebooks import TITLE_PATTERN

# Code and maths come first, so that `f[0](x)` is passed over.
_LINK = re.compile(
    r"(?P<ticks>`+).+?(?P=ticks)|\$\$.+?\$\$|\$[^$\n]+\$"
    r"|\[(?P<text>[^\[\]]+)\]\((?!\w+:)(?P<path>[^()\s#]*)(?P<anchor>#[^()\s]*)?\)",
    re.S,
)


@dataclass(frozen=True)
class Page:
    """A notebook as its readers see it. `path` is relative to nbs/."""

    path: str
    title: str
    description: str
    cells: list[Any]


@dataclass(frozen=True)
class Figure:
    """A cell's PNG image. For an explorer, `html` holds the version with sliders."""

    png: bytes
    width: int
    height: int
    caption: str
    alt: str
    html: str | None


def read_page(path: str, notebook: NotebookNode) -> Page:
    """Parse the title of `notebook`, and apply nbdev's directives. `path` is relative to nbs/."""
    processed = dict2nb(copy.deepcopy(notebook))
    first = processed.cells[0]
    header = TITLE_PATTERN.match(first.source)
    if header is None:
        raise ValueError(f"{path}: the first cell must start with '# Title'.")
    first.source = first.source[header.end() :]
    NBProcessor(nb=processed, procs=[strip_ansi, hide_line, filter_stream_, hide_]).process()
    description = " ".join(line.lstrip("> ") for line in header["description"].splitlines())
    return Page(
        path, header["title"], description, [c for c in processed.cells if c.source.strip()]
    )


def rewrite_links(markdown: str, page: str, resolve_link: Callable[[str, str], str | None]) -> str:
    """Rewrite the relative links in `markdown`, which belongs to the notebook at `page`.

    `resolve_link(path under nbs/, anchor)` returns the new target, or None to keep only the text.
    """

    def rewrite(link: re.Match[str]) -> str:
        if link["text"] is None:
            return link[0]
        path = posixpath.join(posixpath.dirname(page), link["path"]) if link["path"] else page
        # Jupyter's anchors keep a heading's capitals and punctuation. The site's do not.
        anchor = re.sub(r"[^#\w-]", "", link["anchor"] or "").lower()
        target = resolve_link(posixpath.normpath(path), anchor)
        return link["text"] if target is None else f"[{link['text']}]({target})"

    return _LINK.sub(rewrite, markdown)


def make_div(kind: str, markdown: str) -> str:
    """Wrap `markdown` in a Pandoc div of class `kind`."""
    return f"::: {{.{kind}}}\n{markdown}\n:::"


def _get_option(cell: Any, name: str) -> Any:
    """Return the value of the directive `name` in `cell`, parsed as YAML."""
    return yaml.safe_load(cell.directives_.get(name, ""))


class MarkdownWriter:
    """Render `page` as Pandoc Markdown. `images` collects its figures, by file name."""

    def __init__(self, page: Page, resolve_link: Callable[[str, str], str | None]) -> None:
        self.page, self.resolve_link = page, resolve_link
        self.images: dict[str, bytes] = {}

    def render_cells(self, cells: Iterable[Any]) -> str:
        """Return the Markdown of `cells`."""
        return "\n\n".join(block for cell in cells for block in self._render_blocks(cell) if block)

    def save_images(self, output_directory: Path) -> None:
        """Write the figures rendered so far to `output_directory`."""
        for name, png in self.images.items():
            (output_directory / name).parent.mkdir(parents=True, exist_ok=True)
            (output_directory / name).write_bytes(png)

    def _render_blocks(self, cell: Any) -> Iterator[str]:
        """Yield the Markdown blocks of `cell`: its source, then its outputs."""
        kind = get_role(cell)
        if cell.cell_type == "markdown":
            text = self.render_markdown(cell.source)
            yield make_div(kind, text) if kind in ("exercise", "predict") else text
        elif (
            cell.cell_type == "code"
            and kind != "check"
            and _get_option(cell, "include") is not False
        ):
            code, summary = "", get_fold_label(cell, self.page.path)
            if _get_option(cell, "echo") is not False and kind != "sentence":
                in_course = self.page.path.startswith("course/")
                code = format_code_block(
                    NUMPYDOC.sub("", cell.source) if in_course else cell.source, "python"
                )
            yield self.render_collapsed(summary, code) if code and summary else code
            if _get_option(cell, "output") is not False:
                yield from (self.render_output(cell, output) for output in cell.outputs)

    def render_collapsed(self, summary: str, code: str) -> str:
        """Render `code` collapsed under `summary`. Formats that cannot collapse omit it."""
        return ""

    def render_output(self, cell: Any, output: Any) -> str:
        """Render one `output` of `cell`."""
        if output["output_type"] == "stream":
            return self.render_text(output["text"])
        data = output["data"]
        if "image/png" in data:
            caption, alt = _get_option(cell, "fig-cap") or "", _get_option(cell, "fig-alt") or ""
            png = base64.b64decode(data["image/png"])
            display_size = output["metadata"].get(
                "image/png", {}
            )  # smaller than a dense picture's pixels
            width, height = Image.open(io.BytesIO(png)).size
            size = display_size.get("width", width), display_size.get("height", height)
            return self.render_figure(
                Figure(png, *size, caption, alt or caption, data.get("text/html"))
            )
        if "text/markdown" in data:
            return self.render_markdown(data["text/markdown"])
        # scikit-learn's diagram of an estimator brings its own scripts and styles.
        if "text/html" in data and "<script" not in data["text/html"]:
            return self.render_table(data)
        return self.render_text(data["text/plain"])

    def render_markdown(self, markdown: str) -> str:
        """Return `markdown` with its relative links rewritten."""
        return rewrite_links(markdown.strip(), self.page.path, self.resolve_link)

    def render_text(self, text: str) -> str:
        """Render the plain output `text`."""
        return format_code_block(text, "{.printed}")

    def render_table(self, data: dict[str, str]) -> str:
        """Render the HTML form of the MIME bundle `data`, which is nearly always a table."""
        html = re.sub(r"<style scoped>.*?</style>", "", data["text/html"], flags=re.S)
        html = re.sub(r"<table.*?</table>", r'<div class="scroll">\g<0></div>', html, flags=re.S)
        return format_code_block(html, "{=html}")

    def add_image(self, figure: Figure, name: str | None = None) -> str:
        """Add the PNG of `figure` to `images` under `name`, and return the file name."""
        name = (
            name or f"figures/{Path(get_page_url(self.page.path)).stem}-{len(self.images) + 1}.png"
        )
        self.images[name] = figure.png
        return name

    def render_figure(self, figure: Figure) -> str:
        """Render `figure` with its caption and alt text."""
        raise NotImplementedError
