"""The package is the export of the notebooks, and its imports run one way."""

import ast
import doctest
import inspect
import shutil
import subprocess
import sys
import sysconfig
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest
from sklearn.dummy import DummyRegressor

import cvc_nb
from tools.notebooks import ROOT

PACKAGE = ROOT / "cvc_nb"
# Each private subpackage, and the other subpackages that it may import. The public modules at the
# top may import any of them.
ALLOWED_IMPORTS = {
    "_core": set(),
    "_scoring": {"_core"},
    "_paths": {"_core"},
    "_fitting": {"_core", "_scoring", "_paths"},
    "_inference": {"_core"},
    "_search": {"_core", "_scoring", "_paths", "_fitting", "_inference"},
    "_sequential": {"_core", "_inference"},
    "_storage": {"_core", "_scoring", "_paths", "_inference", "_search", "_sequential"},
}
ALL_MODULES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))
LAYER_MODULES = [module for module in ALL_MODULES if len(module.parts) > 1]


def parse_module(module):
    """Return the syntax tree of the file `module`, a path relative to the package."""
    return ast.parse((PACKAGE / module).read_text("utf-8"))


def get_module_name(module):
    """Return the dotted name of the file `module`."""
    return ".".join(["cvc_nb", *module.with_suffix("").parts]).removesuffix(".__init__")


def find_package_imports(module, tree):
    """Yield the name of each module of the package that `tree`, a part of `module`, imports."""
    module_names = {get_module_name(path) for path in ALL_MODULES}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from module_names & {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            parent = ".".join(["cvc_nb", *module.parts[:-1]])
            source = resolve_name("." * node.level + (node.module or ""), parent)
            if source in module_names:
                names = (f"{source}.{alias.name}" for alias in node.names)
                yield from (name if name in module_names else source for name in names)


def test_every_directory_is_a_layer_with_its_notebooks():
    assert {module.parts[0] for module in LAYER_MODULES} == set(ALLOWED_IMPORTS)
    for module in LAYER_MODULES:
        if module.stem != "__init__":
            directory = ROOT / "nbs/library" / module.parts[0].lstrip("_")
            assert list(directory.glob(f"[0-9][0-9]_{module.stem}.ipynb")), module


@pytest.mark.parametrize("module", LAYER_MODULES, ids=str)
def test_imports_follow_the_layers(module):
    layer = module.parts[0]
    imports = find_package_imports(module, parse_module(module))
    assert {f"{name}.".split(".")[1] for name in imports} <= {layer, *ALLOWED_IMPORTS[layer]}


def test_modules_have_no_import_cycle():
    """Imports under `TYPE_CHECKING` never run, and do not count. `CycleError` lists the cycle."""
    graph = {
        get_module_name(module): {
            name
            for node in parse_module(module).body
            if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING")
            for name in find_package_imports(module, node)
        }
        for module in ALL_MODULES
    }
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("cvc_nb._core.matrix") < order.index("cvc_nb._search.search")


def test_no_function_imports_from_the_package():
    function_imports = [
        f"{module}: {node.name} imports {name}"
        for module in ALL_MODULES
        for node in ast.walk(parse_module(module))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        for name in find_package_imports(module, node)
    ]
    assert not function_imports


def test_export_matches_the_notebooks(tmp_path):
    shutil.copytree(ROOT / "nbs", tmp_path / "nbs")
    (tmp_path / "cvc_nb").mkdir()
    for file in ("pyproject.toml", "cvc_nb/__init__.py"):
        shutil.copy(ROOT / file, tmp_path / file)
    subprocess.run([Path(sysconfig.get_path("scripts")) / "nbdev-export"], cwd=tmp_path, check=True)
    fresh, committed = (
        {p.relative_to(directory): p.read_text("utf-8") for p in directory.glob("cvc_nb/**/*.py")}
        for directory in (tmp_path, ROOT)
    )
    stale = [name for name in fresh | committed if fresh.get(name) != committed.get(name)]
    assert not stale, "Run `make export`."


def test_import_loads_no_plotting_or_notebook_library():
    code = "import sys, cvc_nb; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "cvc_nb._search.search" in loaded
    assert not {"matplotlib", "IPython", "ipywidgets", "nbdev", "fastcore", "tqdm"} & set(loaded)


@pytest.mark.parametrize("name", cvc_nb.__all__)
def test_every_public_name_has_an_example_that_runs(name):
    public_object = getattr(cvc_nb, name)
    text = inspect.getdoc(
        public_object.response if isinstance(public_object, cvc_nb.RowLoss) else public_object
    )
    test = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    failed, attempted = runner.run(test)
    assert attempted and not failed
    cvc_nb.register_fast_path(DummyRegressor, None)
