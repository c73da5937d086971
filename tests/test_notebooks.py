"""Every notebook runs, and is committed in a form that reads well."""

import re
import subprocess

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from tools.checks import find_outdated_checks
from tools.navigation import expand_navigation, read_config
from tools.notebooks import NBS, ROOT, all_notebooks, drop_widgets, execute

NOTEBOOKS = all_notebooks()


def get_test_id(path):
    return f"{path.parent.name}/{path.stem}"


@pytest.mark.parametrize(
    "path",
    [pytest.param(p, marks=[pytest.mark.slow] * (p.parent == NBS / "course")) for p in NOTEBOOKS],
    ids=get_test_id,
)
def test_runs_without_error_or_warning(path):
    executed = execute(path)
    assert not find_outdated_checks(nbformat.read(path, as_version=4), executed)
    outputs = [output for cell in executed.cells for output in cell.get("outputs", [])]
    assert not [o.text for o in outputs if o.get("name") == "stderr" and "Warning" in o.text]


def test_every_committed_notebook_is_on_the_site():
    """One that lacks `# Title` and `> A line` is taken for scratch work."""
    if not (ROOT / ".git").exists():
        pytest.skip("Not a clone.")
    committed = subprocess.check_output(["git", "ls-files", "*.ipynb"], cwd=NBS, text=True)
    notebook_paths = [path.relative_to(NBS).as_posix() for path in NOTEBOOKS]
    assert set(committed.splitlines()) <= set(
        expand_navigation(read_config()["website"], notebook_paths)
    )


def test_new_lessons_guides_and_layers_join_the_sidebar():
    website = read_config()["website"]
    paths = ["course/14_new.ipynb", "course/glossary.ipynb", "guide/new.ipynb"]
    paths += ["library/core/10_a.ipynb", "library/new_layer/10_b.ipynb"]
    assert expand_navigation(website, sorted(paths)) == ["index.ipynb", *paths]
    layer = website["sidebar"]["contents"][-1]["contents"][-1]
    assert layer == {"section": "New layer", "contents": ["library/new_layer/b.qmd"]}


def test_progress_bars_are_removed_and_printed_text_stays():
    texts = ["\r1/2\r2/2\r   \r", "before\n\r1/2\r   \rafter\r\n"]
    outputs = [new_output("stream", name="stdout", text=text) for text in texts]
    notebook = new_notebook(cells=[new_code_cell(outputs=outputs)])
    drop_widgets(notebook)
    assert [output.text for output in notebook.cells[0].outputs] == ["before\nafter\r\n"]


def test_an_error_inside_a_widget_fails(tmp_path):
    source = "import ipywidgets\nwith ipywidgets.Output():\n    1 / 0"
    nbformat.write(new_notebook(cells=[new_code_cell(source)]), tmp_path / "broken.ipynb")
    with pytest.raises(RuntimeError, match="a widget raised"):
        execute(tmp_path / "broken.ipynb")


@pytest.mark.parametrize("path", NOTEBOOKS, ids=get_test_id)
def test_is_committed_with_clean_outputs_and_good_links(path):
    notebook = nbformat.read(path, as_version=4)
    assert "widgets" not in notebook.metadata
    assert not re.search(
        r"site-packages/|[\s\"'(]/(home|root|tmp|Users|work)/", path.read_text("utf-8")
    )
    for cell in notebook.cells:
        if cell.cell_type == "code":
            assert cell.execution_count, "Run `make notebooks` to store the outputs."
            assert "site-packages" not in str(cell.outputs)
            if any("image/png" in output.get("data", {}) for output in cell.outputs):
                assert "#| fig-cap:" in cell.source and "#| fig-alt:" in cell.source
        for target in re.findall(r"\]\(([\w./]+\.ipynb)", cell.source):
            assert (path.parent / target).exists(), target


@pytest.mark.parametrize("number", ["02", "03", "06", "07", "08"])
def test_lesson_has_an_explorer(number):
    assert "explore(" in next(ROOT.glob(f"nbs/course/{number}_*.ipynb")).read_text("utf-8")
