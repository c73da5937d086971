"""The reading order that _quarto.yml defines, the pages' URLs, and their redirects.

`make lab` uses this module, so it must not import nbdev, which students do not have.
"""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import groupby
from pathlib import PurePosixPath
from typing import Any

import yaml

from tools.notebooks import ROOT

HOME = "index.ipynb"


def read_config() -> dict[str, Any]:
    """Return the contents of _quarto.yml."""
    return yaml.safe_load((ROOT / "_quarto.yml").read_text("utf-8"))


def get_page_url(path: str, suffix: str = ".html") -> str:
    """Return the site-relative URL of the notebook at `path`, without its numeric prefix."""
    file = PurePosixPath(path)
    return str(file.with_name(re.sub(r"^\d[a-z0-9]*_", "", file.stem.lower()) + suffix))


def _expand_patterns(
    entries: Sequence[Any], available: Collection[str], order: list[str]
) -> list[Any]:
    """Replace each pattern in `entries` by its matches in `available`, appended to `order`.

    A section named "*" becomes one section for each directory among its pages.
    """
    expanded: list[Any] = []
    for entry in entries:
        if isinstance(entry, str):
            matches = [path for path in available if fnmatchcase(path, entry) and path not in order]
            order += matches
            expanded += [get_page_url(path, ".qmd") for path in matches]
        elif entry["section"] == "*":
            contents = _expand_patterns(entry["contents"], available, order)
            for name, pages in groupby(contents, lambda page: PurePosixPath(page).parent.name):
                title = name.replace("_", " ").capitalize()
                expanded.append({"section": title, "contents": list(pages)})
        elif contents := _expand_patterns(entry["contents"], available, order):
            expanded.append(entry | {"contents": contents})
    return expanded


def expand_navigation(website: dict[str, Any], available: Collection[str]) -> list[str]:
    """Expand the sidebar and navbar of `website` in place, to the notebooks in `available`.

    Returns the paths of the published notebooks, in reading order.
    """
    order = [HOME]
    sidebar, navbar = website["sidebar"], website["navbar"]
    sidebar["contents"] = _expand_patterns(sidebar["contents"], available, order)
    navbar["right"] = [
        item | {"href": get_page_url(item["href"], ".qmd")} if item["href"] in order else item
        for item in navbar["right"]
        if item["href"] in order or not item["href"].endswith(".ipynb")
    ]
    return order


def get_redirects(order: Sequence[str], moved: Mapping[str, str]) -> dict[str, list[str]]:
    """Return the URLs that redirect to each notebook in `order`.

    library/NAME.html redirects to the page of that name in any subdirectory of library/. `moved`
    maps further old URLs to current ones.
    """
    pages = {get_page_url(path): path for path in order}
    nested = [page for page in pages if fnmatchcase(page, "library/*/*")]
    targets = {f"library/{posixpath.basename(page)}": page for page in nested} | dict(moved)
    return {
        path: [f"/{old}" for old, new in targets.items() if new == page and old not in pages]
        for page, path in pages.items()
    }
