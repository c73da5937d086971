"""Fresh outputs for the site. A notebook runs again only if something that it reads changed."""

import hashlib
import os
import sys
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distributions
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from tools.notebooks import ROOT, execute

CACHE = ROOT / "_proc" / "cache"
_IPYTHON = ROOT / "_proc" / "ipython"
# The package, the settings, and the tables of measurements that pages may read.
_INPUT_PATTERNS = [
    "cvc_nb/**/*.py",
    "settings.ini",
    "tools/notebooks.py",
    "tools/outputs.py",
    "benchmarks/**/*",
    "nbs/**/*.csv",
]


def hash_inputs(patterns: Iterable[str] = ()) -> str:
    """Hash what every notebook's output depends on, and the files that match `patterns`."""
    installed = sorted({f"{d.name} {d.version}" for d in distributions()})
    overrides = [os.getenv("CVC_PROFILE"), os.getenv("CVC_SEED")]
    digest = hashlib.sha256(repr([sys.version, installed, overrides]).encode())
    for path in sorted(
        path for pattern in [*_INPUT_PATTERNS, *patterns] for path in ROOT.glob(pattern)
    ):
        if path.is_file() and not {"__pycache__", ".ipynb_checkpoints"} & set(path.parts):
            digest.update(path.relative_to(ROOT).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()


def _execute_cached(name: str, path: Path, input_hash: str) -> NotebookNode:
    """Return the notebook at `path` with outputs, cached by `name`, its code and `input_hash`."""
    notebook = nbformat.read(path, as_version=4)
    code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    key = hashlib.sha256(
        repr([input_hash, [cell.source for cell in code_cells]]).encode()
    ).hexdigest()
    cache_file = CACHE / name / f"{key[:16]}.json"
    if code_cells and not cache_file.exists():
        start = time.perf_counter()
        try:
            executed = execute(path, {"CVC_STATIC": "1", "IPYTHONDIR": str(_IPYTHON)})
        except Exception as error:
            raise SystemExit(f"{error}\n{name} failed, so the site was not built.") from error
        cache_file.parent.mkdir(parents=True, exist_ok=True)
        for stale_file in cache_file.parent.iterdir():
            stale_file.unlink()
        nbformat.write(executed, cache_file)
        print(f"Ran {name} in {time.perf_counter() - start:.0f} s", flush=True)
    if code_cells:
        executed_cells = [
            c for c in nbformat.read(cache_file, as_version=4).cells if c.cell_type == "code"
        ]
        for cell, executed_cell in zip(code_cells, executed_cells, strict=True):
            cell.outputs, cell.execution_count = (
                executed_cell.outputs,
                executed_cell.execution_count,
            )
    return notebook


def execute_with_cache(paths: Mapping[str, Path]) -> dict[str, NotebookNode]:
    """Run the notebooks in `paths`, two at a time, with explorers rendered for a static page."""
    input_hash = hash_inputs()
    # Figures at twice the resolution, for dense screens and for print.
    profile = _IPYTHON / "profile_default"
    profile.mkdir(parents=True, exist_ok=True)
    (profile / "ipython_config.py").write_text('c.InlineBackend.figure_formats = {"retina"}')
    with ThreadPoolExecutor(2) as pool:
        notebooks = pool.map(lambda name: _execute_cached(name, paths[name], input_hash), paths)
        return dict(zip(paths, notebooks, strict=True))
