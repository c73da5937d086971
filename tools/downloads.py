"""What a reader takes away from the site: the package's wheel, and each lesson's copies."""

import re
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

import cvc_nb
from tools.copies import (
    add_navigation,
    clear_outputs,
    get_solutions_path,
    make_reader_copy,
    make_solutions_notebook,
)
from tools.lessons import format_code_block
from tools.navigation import get_page_url
from tools.notebooks import ROOT
from tools.pages import make_div, rewrite_links

WHEEL = f"cvc_nb-{cvc_nb.__version__}-py3-none-any.whl"
# Colab and Binder read notebooks from GitHub, so the Site workflow pushes downloads/ here.
BRANCH = "site-downloads"


def get_student_filename(path: str) -> str:
    """Return the file name of the student copy of the lesson at `path`."""
    return f"{Path(path).stem}_student.ipynb"


@dataclass(frozen=True)
class SiteURLs:
    """The URLs of the site and its repository. Either is empty until the instructor sets it."""

    site: str
    repository: str

    @classmethod
    def from_config(cls, website: Mapping[str, str]) -> "SiteURLs":
        """Read the `website` section of _quarto.yml. A GitHub Pages URL implies the repository."""
        site, repository = ((website.get(k) or "").rstrip("/") for k in ("site-url", "repo-url"))
        for url in filter(None, (site, repository)):
            if not re.fullmatch(r"""https?://[^\s"'`$<>{}]+""", url):
                raise SystemExit(
                    f"_quarto.yml: {url!r} is not an address such as https://host/path"
                )
        pages = re.fullmatch(r"https?://(([\w-]+)\.github\.io)(?:/([\w.-]+))?", site)
        if pages and not repository:
            repository = f"https://github.com/{pages[2]}/{pages[3] or pages[1]}"
        return cls(site, repository.removesuffix(".git"))

    def get_requirement(self, extra: str = "") -> str:
        """Return pip's argument, with `extra`. Without a site URL it names a local wheel."""
        if self.site:
            return f'"cvc_nb{extra} @ {self.site}/downloads/{WHEEL}"'
        return f'"./{WHEEL}{extra}"'

    def render_install_section(self) -> str:
        """Return the first section of the site's installation page."""
        wheel = f'<a href="../downloads/{WHEEL}" download>the package</a>'
        introduction = (
            f"This site serves {wheel}:" if self.site else f"Download {wheel}. In its directory:"
        )
        commands = [
            f"pip install {self.get_requirement()}",
            "# Or, with JupyterLab and all that the lessons need:",
            f"pip install {self.get_requirement('[course]')}",
        ]
        source = f"The source is at <{self.repository}>." if self.repository else ""
        return "\n\n".join(
            [
                "## From this site",
                introduction,
                format_code_block("\n".join(commands), "sh"),
                source,
            ]
        )

    def render_source_links(self) -> str:
        """Return the home page's line with the wheel and, if it is set, the repository."""
        wheel = f'<a href="downloads/{WHEEL}" download>the wheel</a>'
        if self.repository:
            text = f"Clone [the repository]({self.repository}), or install {wheel} with pip."
        else:
            text = f"To install without a clone, download {wheel} and run `pip install {WHEEL}`."
        return make_div("source-links", text)

    def get_launch_links(self, path: str) -> dict[str, str]:
        """Return the URLs that run the lesson at `path` online, by link text."""
        name = self.repository.removeprefix("https://github.com/")
        if not self.site or name == self.repository:
            return {}
        file = Path(path).name
        return {
            "Open in Colab": f"https://colab.research.google.com/github/{name}/blob/{BRANCH}/{file}",
            "Open in Binder": f"https://mybinder.org/v2/gh/{name}/{BRANCH}?labpath={file}",
        }


def _make_install_cell(urls: SiteURLs) -> NotebookNode:
    """Return the first cell of a download, which installs the package from `urls`."""
    lines = [
        f"%pip install --quiet {urls.get_requirement('[course]')}",
        *([] if urls.site else ["# Save that file, from the site's Install page, beside this."]),
        "# The next line makes sliders that still work after you save and reopen the notebook.",
        "%env CVC_STATIC=1",
    ]
    return new_code_cell("\n".join(lines), id="install")


def write_downloads(
    lessons: Mapping[str, NotebookNode],
    titles: Mapping[str, str],
    urls: SiteURLs,
    get_absolute_url: Callable[[str, str], str | None],
    output_directory: Path,
) -> None:
    """Write the wheel, and the copies and solutions of each of `lessons`, to `output_directory`.

    `titles` holds the published pages in reading order, and `get_absolute_url` resolves links to
    them. Without a site URL, links lead to the other downloads, saved side by side.
    """
    lesson_paths = {get_solutions_path(path): path for path in lessons}
    linkable_titles = {p: title for p, title in titles.items() if urls.site or p in lessons}

    def resolve_link(filenames: Mapping[str, str], path: str, anchor: str) -> str | None:
        if path in lesson_paths:  # Colab cannot follow a relative link, so prefer the site
            section = "#quiz" if anchor.startswith("#question") else "#exercises"
            return get_absolute_url(lesson_paths[path], section) or filenames[path]
        return get_absolute_url(path, anchor) or filenames.get(path)

    def write_notebook(
        path: str, notebook: NotebookNode, filenames: Mapping[str, str], directory: Path
    ) -> None:
        if path in lessons:
            add_navigation(notebook, path, linkable_titles)
            notebook.cells.insert(0, _make_install_cell(urls))
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = rewrite_links(cell.source, path, partial(resolve_link, filenames))
        nbformat.write(notebook, directory / filenames[path])

    filenames = {path: Path(path).name for path in [*lessons, *lesson_paths]}
    student_filenames = {path: get_student_filename(path) for path in lessons}
    (output_directory / "student").mkdir(parents=True)
    for path, notebook in lessons.items():
        student_copy = clear_outputs(make_reader_copy(path, notebook, link_solutions=False))
        write_notebook(path, student_copy, student_filenames, output_directory / "student")
        write_notebook(path, make_reader_copy(path, notebook), filenames, output_directory)
        solutions = make_solutions_notebook(path, notebook)
        write_notebook(get_solutions_path(path), solutions, filenames, output_directory)
    # `build` makes the wheel from a source archive, which no stale file of build/ can get into.
    command = [sys.executable, "-m", "build", "--outdir", str(output_directory), str(ROOT)]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode:
        raise SystemExit(f"{process.stdout}{process.stderr}\nThe wheel could not be built.")
    (output_directory / "requirements.txt").write_text(
        f"./{WHEEL}[course]\n"
    )  # these two are for Binder
    (output_directory / "runtime.txt").write_text("python-3.11\n")


def render_download_links(path: str, urls: SiteURLs) -> str:
    """Return the HTML links under the title of the lesson at `path`."""
    student_filename = get_student_filename(path)
    targets = {
        "Download the notebook": f'"../downloads/{Path(path).name}" download',
        "Student copy, no solutions": f'"../downloads/student/{student_filename}" download',
        "Solutions": f'"../downloads/{Path(get_solutions_path(path)).name}" download',
        "Slides": f'"../slides/{Path(get_page_url(path)).name}"',
        **{text: f'"{url}"' for text, url in urls.get_launch_links(path).items()},
    }
    return " ".join(f"<a href={target}>{text}</a>" for text, target in targets.items())
