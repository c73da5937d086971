"""Open the course in JupyterLab: `python -m tools.lab`. Other options are passed to Jupyter.

Students work on copies in lab/, which git ignores. A copy that has been changed is never replaced.
"""

import argparse
import contextlib
import hashlib
import json
import os
import re
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat
from jupyterlab.labapp import LabApp
from nbformat import NotebookNode

from tools.copies import (
    add_navigation,
    clear_outputs,
    get_solutions_path,
    get_title,
    make_reader_copy,
    make_solutions_notebook,
)
from tools.lessons import is_lesson
from tools.navigation import expand_navigation, read_config
from tools.notebooks import NBS, ROOT, all_notebooks, drop_widgets


def _make_paths_absolute(notebook: NotebookNode, source_directory: Path) -> None:
    """Resolve the paths in the code of `notebook` that lead from `source_directory` out of nbs/."""

    def resolve(literal: re.Match[str]) -> str:
        target = (source_directory / literal[1]).resolve()
        return (
            literal[0] if target.is_relative_to(NBS) or not target.exists() else repr(str(target))
        )

    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.source = re.sub(r'"(\.\./[^"\n]*)"', resolve, cell.source)


def _generate_copies(output_directory: Path) -> Iterator[tuple[str, bytes]]:
    """Yield the relative path and content of each file for `output_directory`, laid out as nbs/."""
    notebooks = {
        file.relative_to(NBS).as_posix(): nbformat.read(file, as_version=4)
        for file in all_notebooks()
    }
    order = expand_navigation(read_config()["website"], notebooks)
    titles = {path: get_title(notebooks[path]) for path in order}
    for path, notebook in notebooks.items():
        reader_copy = make_reader_copy(path, notebook)
        add_navigation(reader_copy, path, titles)
        _make_paths_absolute(reader_copy, (NBS / path).parent)
        if is_lesson(path):
            reader_copy = clear_outputs(reader_copy)
            solutions = make_solutions_notebook(path, notebook)
            yield get_solutions_path(path), nbformat.writes(solutions).encode()
        yield path, nbformat.writes(reader_copy).encode()
    for file in NBS.rglob("*"):
        if file.suffix in (".csv", ".png", ".svg") and ".ipynb_checkpoints" not in file.parts:
            yield file.relative_to(NBS).as_posix(), file.read_bytes()
    if not output_directory.is_relative_to(ROOT):  # lessons search their parent directories for it
        yield "settings.ini", (ROOT / "settings.ini").read_bytes()


def _hash_work(content: bytes) -> str:
    """Hash the cells' sources and execution counts if `content` is a notebook, or else its bytes.

    JupyterLab rewrites the metadata of a notebook that was only opened, so that is left out.
    """
    with contextlib.suppress(ValueError, LookupError, TypeError):
        cells = json.loads(content)["cells"]
        work = [(c["cell_type"], "".join(c["source"]), c.get("execution_count")) for c in cells]
        content = json.dumps(work).encode()
    return hashlib.sha256(content).hexdigest()


def _read_manifest(file: Path) -> dict[str, str]:
    """Return the hash of each copy as written, from `file`. A damaged file counts as empty."""
    try:
        return dict(json.loads(file.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def write_copies(output_directory: Path) -> None:
    """Write the copies missing from `output_directory`, and update those without student work."""
    manifest_file = output_directory / ".as-written.json"
    manifest = _read_manifest(manifest_file)
    for path, content in _generate_copies(output_directory):
        file, new_hash = output_directory / path, _hash_work(content)
        existing = file.read_bytes() if file.exists() else content
        # A manifest from release 0.1.0 holds the hash of the whole file.
        existing_hashes = {_hash_work(existing), hashlib.sha256(existing).hexdigest()}
        if existing_hashes & {new_hash, manifest.get(path)}:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            manifest[path] = new_hash
        elif new_hash != manifest.get(path):
            print(f"Kept your {path}. For the newer version, rename yours and start again.")
    manifest_file.write_text(json.dumps(manifest))


def remove_widgets_on_save(model: dict[str, Any], **_: Any) -> None:
    """Jupyter's pre-save hook: a widget saved in `model` would reopen as "model not found"."""
    if model["type"] == "notebook":
        drop_widgets(model["content"])


def main() -> None:
    """Write the copies, and start JupyterLab with the command line's options."""
    parser = argparse.ArgumentParser("python -m tools.lab", description=__doc__, allow_abbrev=False)
    parser.add_argument("--edit", action="store_true", help="open the sources in nbs/ instead")
    parser.add_argument("--folder", type=Path, default=ROOT / "lab", help="where to keep copies")
    parser.add_argument("--ip", default="127.0.0.1", help="the address to listen on")
    arguments, jupyter_arguments = parser.parse_known_args()
    output_directory = NBS if arguments.edit else arguments.folder.resolve()
    if not arguments.edit:
        write_copies(output_directory)
    # As if the environment were activated, so that `!pip` and terminals use it.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    options = [
        f"--ip={arguments.ip}",
        "--allow-root",  # containers often have no other user
        f"--ServerApp.root_dir={output_directory}",
        "--ContentsManager.pre_save_hook=tools.lab.remove_widgets_on_save",
        f"--LabApp.default_url=/lab/tree/course/{min(NBS.glob('course/01_*.ipynb')).name}",
    ]
    LabApp.launch_instance([*options, *jupyter_arguments])


if __name__ == "__main__":
    main()
