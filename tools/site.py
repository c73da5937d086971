"""Build the site into _docs/: `python -m tools.site`, with `--serve` to look at it.

The notebooks are run, written as Markdown into _proc/site and rendered there by Quarto, with the
top-level _quarto.yml. Nothing in nbs/ is changed.
"""

import argparse
import contextlib
import shutil
import subprocess
import sys
from collections.abc import Collection, Mapping
from functools import partial
from html import escape
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import nbformat
import yaml
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from tools import reference
from tools.book import write_pdf
from tools.downloads import SiteURLs, render_download_links, write_downloads
from tools.lessons import format_code_block, is_lesson
from tools.navigation import HOME, expand_navigation, get_page_url, get_redirects, read_config
from tools.notebooks import NBS, ROOT, all_notebooks
from tools.outputs import execute_with_cache, hash_inputs
from tools.pages import Page, make_div, read_page
from tools.slides import Deck
from tools.webpage import WebPage

DOCS, STAGING_DIRECTORY = ROOT / "_docs", ROOT / "_proc"
SOURCE_HASH_FILE = STAGING_DIRECTORY / "built-from"
INSTALL = "guide/install.ipynb"
# Formulas are indexed through the plain text that site.lua adds beside each.
NOT_SEARCHED = ".solution, .answer, .scaffolding, .downloads, .math, .printed, .dataframe, .hidden"
NO_QUARTO = """\
The site needs Quarto 1.9 or later, and `quarto` is not on PATH. Install it from
https://quarto.org/docs/get-started/ or from conda-forge:

    micromamba create -p ./.tools -c conda-forge quarto
    micromamba run -p ./.tools make docs"""


def _get_front_matter(page: Page, published: Collection[str]) -> dict[str, Any]:
    """Return Quarto's metadata for `page`. Public names link to their pages in `published`."""
    other_pages = {
        name: p for name, p in reference.PAGES.items() if p in published and p != page.path
    }
    header: dict[str, Any] = {
        "description": page.description,
        "body-classes": Path(page.path).parts[0].removesuffix(".ipynb"),
        "public-names": {name: "/" + get_page_url(path) for name, path in other_pages.items()},
    }
    if page.path == HOME:
        header |= {"toc": False, "sidebar": False, "page-layout": "full"}
    return header


def _resolve_link(page: str, published: Collection[str], path: str, anchor: str) -> str | None:
    """Return the URL for a link from `page` to `path`, or None if that is not in `published`."""
    if path.startswith("../"):
        return None  # a file of the repository, which the site does not hold
    if not path.endswith(".ipynb"):
        return f"/{path}{anchor}"
    if path not in published:
        print(f"Warning: {page} links to {path}, which is not on the site.")
        return None
    return f"/{get_page_url(path)}{anchor}"


def _render_keywords(path: str, search_first: Mapping[str, str]) -> str:
    """Return the terms that `search_first` maps to the page at `path`, as Pagefind metadata."""
    url = get_page_url(path)
    terms = [term for term, target in search_first.items() if target.partition("#")[0] == url]
    element = f'<span hidden data-pagefind-meta="keywords:{escape(" ".join(terms))}"></span>'
    return "\n\n" + format_code_block(element, "{=html}") if terms else ""


def _write_page(writer: WebPage, header: dict[str, Any], preamble: str, file: Path) -> None:
    """Write the front matter `header`, `preamble` and the body from `writer` to `file`."""
    header = {"title": writer.page.title.replace(". ", r"\. ", 1)} | header  # "4." is not a list
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(
        f"---\n{yaml.dump(header)}---\n\n{preamble}\n\n{writer.render_body()}\n", "utf-8"
    )
    writer.save_images(file.parent)


def _write_pages(
    pages: list[Page], course_config: dict[str, Any], urls: SiteURLs, output_directory: Path
) -> None:
    """Write `pages` and the lessons' slide decks to `output_directory`, as .qmd files."""
    order = [page.path for page in pages]
    redirects = get_redirects(order, course_config["moved"])
    for page in pages:
        resolve_link = partial(_resolve_link, page.path, order)
        file = output_directory / get_page_url(page.path, ".qmd")
        preamble = urls.render_install_section() if page.path == INSTALL else ""
        if page.path == HOME:  # below the introduction
            page.cells.insert(1, new_markdown_cell(urls.render_source_links()))
        if is_lesson(page.path):
            preamble = make_div(
                "downloads",
                format_code_block(f"<p>{render_download_links(page.path, urls)}</p>", "{=html}"),
            )
            slides = {
                "subtitle": page.description,
                "format": course_config["slides"],
            }
            _write_page(
                Deck(page, resolve_link), slides, "", output_directory / "slides" / file.name
            )
        preamble += _render_keywords(page.path, course_config["search-first"])
        header = _get_front_matter(page, order) | {"aliases": redirects[page.path]}
        _write_page(WebPage(page, resolve_link), header, preamble, file)


def _load_notebooks(
    order: list[str], staging_directory: Path, stored: bool
) -> dict[str, NotebookNode]:
    """Return the notebooks in `order`, executed unless `stored` is true."""
    examples = staging_directory / "examples.ipynb"
    nbformat.write(reference.make_reference_notebook(), examples)
    files = {path: NBS / path for path in order if path not in reference.PAGES.values()}
    files[examples.name] = examples
    if stored:
        notebooks = {path: nbformat.read(file, as_version=4) for path, file in files.items()}
    else:
        notebooks = execute_with_cache(files)
    return reference.split_pages(notebooks.pop(examples.name)) | notebooks


def _copy_assets(output_directory: Path) -> Path:
    """Replace `output_directory` with a copy of nbs/ without its notebooks, and return it."""
    shutil.rmtree(output_directory, ignore_errors=True)
    shutil.copytree(NBS, output_directory, ignore=shutil.ignore_patterns("*.ipynb", "*.*md", ".*"))
    return output_directory


def _hash_sources() -> str:
    """Hash everything that the built site depends on."""
    return hash_inputs(["_quarto.yml", "pyproject.toml", "nbs/**/*", "tools/*.py"])


def build_search_index(site_directory: Path, order: list[str]) -> None:
    """Index the pages in `order` with Pagefind, to pagefind/ in `site_directory`."""
    # The library's internals would outrank the guides.
    urls = [get_page_url(path) for path in order if not Path(path).match("library/*/*")]
    options = ["--glob", "{" + ",".join(urls) + "}", "--root-selector", "main", "--silent"]
    options += ["--site", str(site_directory), "--exclude-selectors", NOT_SEARCHED]
    subprocess.run([sys.executable, "-m", "pagefind", *options], check=True)


def render_site(config: dict[str, Any], staging_directory: Path, stored: bool = False) -> Path:
    """Render the site that `config` describes in `staging_directory`, and return its path.

    If `stored` is true, use the notebooks' stored outputs and execute nothing.
    """
    if not shutil.which("quarto"):
        raise SystemExit(NO_QUARTO)
    site, website, course_config = (
        _copy_assets(staging_directory / "site"),
        config["website"],
        config.pop("course"),
    )
    urls = SiteURLs.from_config(website)
    config["website"] = website = {key: value for key, value in website.items() if value != ""}
    if urls.site:
        website["site-url"] = urls.site + "/"
    if urls.repository:
        website["navbar"]["right"].append({"text": "Repository", "href": urls.repository})

    def get_absolute_url(path: str, anchor: str) -> str | None:
        return f"{urls.site}/{get_page_url(path)}{anchor}" if urls.site and path in order else None

    notebook_paths = [path.relative_to(NBS).as_posix() for path in all_notebooks()]
    order = expand_navigation(website, [*notebook_paths, *reference.PAGES.values()])
    notebooks = _load_notebooks(order, staging_directory, stored)
    pages = [read_page(path, notebooks[path]) for path in order]
    _write_pages(pages, course_config, urls, site)
    lessons = {path: notebooks[path] for path in order if is_lesson(path)}
    titles = {page.path: page.title for page in pages}
    write_downloads(lessons, titles, urls, get_absolute_url, site / "downloads")
    course = [page for page in pages if page.path.startswith("course/")]
    shutil.copy(
        write_pdf(course, config, get_absolute_url, _copy_assets(staging_directory / "book")), site
    )
    config["project"]["render"] = ["**/*.qmd"]
    (site / "_quarto.yml").write_text(yaml.dump(config, sort_keys=False), "utf-8")
    print(f"Rendering {len(pages)} pages and {len(lessons)} slide decks", flush=True)
    subprocess.run(["quarto", "render", "--log-level", "warning"], cwd=site, check=True)
    build_search_index(site / "_site", order)
    return site / "_site"


def build_site(stored: bool = False) -> None:
    """Build the site, from `stored` outputs if true, then replace _docs/ with it."""
    source_hash = _hash_sources()
    site = render_site(read_config(), STAGING_DIRECTORY, stored)
    shutil.rmtree(DOCS, ignore_errors=True)
    shutil.move(site, DOCS)
    SOURCE_HASH_FILE.write_text("" if stored else source_hash)
    print(f"The site is in {DOCS.name}/")


def serve_site(port: int, stored: bool) -> None:
    """Serve the site on the loopback `port`, after building it if its sources changed."""
    if not (
        DOCS.is_dir()
        and SOURCE_HASH_FILE.exists()
        and SOURCE_HASH_FILE.read_text() == _hash_sources()
    ):
        build_site(stored)
    handler = partial(SimpleHTTPRequestHandler, directory=DOCS)
    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), handler)
    except OSError as error:
        raise SystemExit(f"Cannot use port {port} ({error}). Give another with --port.") from error
    print(f"Serving http://127.0.0.1:{server.server_port}/ until you press Ctrl+C", flush=True)
    with server, contextlib.suppress(KeyboardInterrupt):
        server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tools.site", description=__doc__)
    parser.add_argument("--serve", action="store_true", help="build if needed, then serve")
    parser.add_argument("--port", type=int, default=8000, help="the port to serve on")
    parser.add_argument("--stored", action="store_true", help="a draft, from the stored outputs")
    arguments = parser.parse_args()
    if arguments.serve:
        serve_site(arguments.port, arguments.stored)
    else:
        build_site(arguments.stored)
