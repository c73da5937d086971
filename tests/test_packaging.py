"""Each way to install gives a package that runs the README's example, far from the checkout."""

import re
import subprocess
import sys
import tomllib
import venv

import pytest

from tools.notebooks import ROOT

pytestmark = pytest.mark.packaging

EXAMPLE = re.search(r"``` ?python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
CHECKS = """
import importlib.resources, importlib.util, pkgutil, cvc_nb
for module in pkgutil.walk_packages(cvc_nb.__path__, "cvc_nb."):
    importlib.import_module(module.name)
assert importlib.resources.files("cvc_nb").joinpath("py.typed").is_file()
assert not any(map(importlib.util.find_spec, ["nbdev", "fastcore", "IPython", "jupyter_core"]))
ax.figure.savefig("plot.png")
print(result)
"""
# These test the notebooks and the tools. Every other file tests the library.
NOT_LIBRARY = ["grading", "lab", "lessons", "notebooks", "packaging", "site", "structure"]


def run_command(*command, cwd=None):
    process = subprocess.run(command, cwd=cwd, text=True, capture_output=True, check=False)
    assert process.returncode == 0, process.stdout[-4000:] + process.stderr[-4000:]
    return process.stdout


def create_environment(directory, *requirements):
    venv.create(directory / "env", with_pip=True)
    python = directory / "env/bin/python"
    run_command(python, "-m", "pip", "install", "--no-compile", *requirements)
    return python


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dist")
    run_command(sys.executable, "-m", "build", "--outdir", directory, ROOT)
    return directory


@pytest.fixture(scope="module")
def python(dist, tmp_path_factory):
    """An environment with the package's dependencies and nothing else."""
    return create_environment(tmp_path_factory.mktemp("newest"), next(dist.glob("*.whl")))


def list_modules(package):
    return {path.relative_to(package) for path in package.rglob("*.py")}


@pytest.mark.parametrize("source", ["*.whl", "*.tar.gz", "git"])
def test_readme_example(source, dist, python, tmp_path):
    requirement = f"git+{ROOT.as_uri()}" if source == "git" else next(dist.glob(source))
    run_command(python, "-m", "pip", "install", "--force-reinstall", "--no-deps", requirement)
    (installed,) = python.parent.parent.glob("lib/*/site-packages/cvc_nb")
    assert list_modules(installed) == list_modules(ROOT / "cvc_nb")
    stdout = run_command(python, "-c", EXAMPLE[1] + CHECKS, cwd=tmp_path)
    assert "'ridge'" in stdout and "With 95% confidence" in stdout
    assert (tmp_path / "plot.png").stat().st_size > 10_000


def test_oldest_dependencies(dist, tmp_path):
    """The library's tests pass with every dependency at its stated lower bound.

    The optional libraries are absent, so their tests must skip with `pytest.importorskip`.
    """
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lower_bounds = [requirement.replace(">=", "==") for requirement in project["dependencies"]]
    tools = [
        "pytest",
        "pytest-xdist",
        "hypothesis",
        "jinja2",
        "polars",
        "nbclient",
        "ipykernel",
        "ipywidgets",
    ]
    python = create_environment(tmp_path, next(dist.glob("*.whl")), *lower_bounds, *tools)
    ignored = [f"--ignore=tests/test_{name}.py" for name in NOT_LIBRARY]
    run_command(python, "-m", "pytest", "-q", "-n", "2", "--dist", "worksteal", *ignored, cwd=ROOT)
