"""Run notebooks in a real kernel.

`python -m tools.notebooks [PATH ...]` runs the given notebooks, or all of them, and stores
their outputs. The tests and the site build call `execute` and store nothing.
"""

import json
import os
import re
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode

ROOT = Path(__file__).resolve().parent.parent
NBS = ROOT / "nbs"
TITLE_PATTERN = re.compile(r"\s*# (?P<title>.+)\n*(?P<description>(?:>.*\n?)*)")
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
WIDGET_STATE = "application/vnd.jupyter.widget-state+json"


def is_scratch(path: Path) -> bool:
    """Return whether `path` has a Jupyter default name, or lacks `# Title` and `> A line`."""
    if ".ipynb_checkpoints" in path.parts or re.search(r"^Untitled\d*$|-Copy\d+$", path.stem):
        return True
    cells = json.loads(path.read_bytes() or "{}").get("cells") or [{"source": ""}]
    header = TITLE_PATTERN.match("".join(cells[0]["source"]))
    return not (header and header["description"] and cells[0]["cell_type"] == "markdown")


def all_notebooks() -> list[Path]:
    """Return the path of every notebook under nbs/, except scratch notebooks."""
    return sorted(path for path in NBS.rglob("*.ipynb") if not is_scratch(path))


def _keep_output(output: dict[str, Any]) -> bool:
    """Remove widget views and progress bars from `output`, and return whether anything is left."""
    if output["output_type"] == "stream":
        # A progress bar overwrites its line after a carriage return.
        output["text"] = re.sub(r"(?m)^.*\r(?!\n)", "", "".join(output["text"]))
        return bool(output["text"].strip())
    data = output.get("data", {})
    return data.pop(WIDGET_VIEW, None) is None or "image/png" in data


def drop_widgets(notebook: dict[str, Any]) -> None:
    """Remove widgets and progress bars from `notebook` in place. Explorers keep their PNG."""
    notebook["metadata"].pop("widgets", None)
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell["outputs"] = [output for output in cell["outputs"] if _keep_output(output)]


def execute(path: Path, env: Mapping[str, str] | None = None) -> NotebookNode:
    """Run the notebook at `path` in its directory, with extra `env` variables, and return it.

    Raises if a cell fails, or if an output widget captured an exception.
    """
    notebook = nbformat.read(path, as_version=4)
    client = NotebookClient(
        notebook,
        timeout=3600,
        record_timing=False,
        coalesce_streams=True,
        extra_arguments=["--log-level=ERROR", "--InteractiveShell.colors=nocolor"],
    )
    # One BLAS thread: the matrices are small, and notebooks run side by side.
    thread_limits = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    client.execute(cwd=str(path.parent), env={**os.environ, **thread_limits, **(env or {})})
    widgets = notebook.metadata.get("widgets", {}).get(WIDGET_STATE, {}).get("state", {})
    for widget in widgets.values():
        for output in widget["state"].get("outputs", []):
            if output["output_type"] == "error":
                raise RuntimeError(f"{path.name}: a widget raised {output['evalue']}")
    notebook.metadata["language_info"] = {"name": "python"}
    drop_widgets(notebook)
    return notebook


def main(paths: list[Path]) -> None:
    """Run the notebooks at `paths`, and store their outputs."""
    for path in paths:
        start = time.perf_counter()
        nbformat.write(execute(path), path)
        print(f"{path.name}: {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main([Path(arg) for arg in sys.argv[1:]] or all_notebooks())
