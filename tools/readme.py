"""Write README.md and its picture from nbs/index.ipynb: `python -m tools.readme [--check]`."""

import argparse
import posixpath

import nbformat

from tools.lessons import format_code_block
from tools.notebooks import ROOT
from tools.pages import Figure, MarkdownWriter, read_page

NOTICE = "<!-- Generated from nbs/index.ipynb by `make readme`. Edit the notebook. -->"


class ReadmeWriter(MarkdownWriter):
    """The home page as GitHub's Markdown."""

    def render_text(self, text: str) -> str:
        return format_code_block(text, "text")

    def render_table(self, data: dict[str, str]) -> str:
        return self.render_text(data["text/plain"])

    def render_figure(self, figure: Figure) -> str:
        name = f"nbs/assets/readme-{len(self.images) + 1}.png"
        image_link = f"![{figure.alt}]({self.add_image(figure, name)})"
        return f"{image_link}\n\n*{figure.caption}*" if figure.caption else image_link


def render_readme() -> dict[str, bytes]:
    """Return the contents of README.md and its images by path, from the stored outputs."""
    page = read_page("index.ipynb", nbformat.read(ROOT / "nbs" / "index.ipynb", as_version=4))
    writer = ReadmeWriter(page, lambda path, anchor: _get_repository_path(path) + anchor)
    parts = [NOTICE, f"# {page.title}", f"> {page.description}", writer.render_cells(page.cells)]
    return {"README.md": ("\n\n".join(parts) + "\n").encode(), **writer.images}


def _get_repository_path(path: str) -> str:
    """Convert `path` under nbs/ to a link target relative to the repository's root."""
    return "" if path == "index.ipynb" else posixpath.normpath(f"nbs/{path}")


def main(check: bool) -> None:
    """Write the README's files or, if `check` is true, exit with an error when one is stale."""
    for name, content in render_readme().items():
        file = ROOT / name
        if not check:
            file.write_bytes(content)
        elif not file.exists() or file.read_bytes() != content:
            raise SystemExit(f"{name} differs from nbs/index.ipynb. Run `make readme`.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tools.readme", description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if stale, and write nothing")
    main(parser.parse_args().check)
