"""The copies that students open in JupyterLab. The tests marked `site` use a real browser."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import time
import urllib.error
import urllib.request

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from playwright.sync_api import expect, sync_playwright

from tools.copies import (
    clear_outputs,
    get_solutions_path,
    make_reader_copy,
    make_solutions_notebook,
)
from tools.lab import write_copies
from tools.lessons import get_role, is_lesson
from tools.notebooks import NBS, ROOT, all_notebooks, execute, is_scratch

LESSON_PATHS = [p for file in all_notebooks() if is_lesson(p := file.relative_to(NBS).as_posix())]
# One cell of each kind, as an author writes them.
LESSON = [
    ("text", "# 99. A trial\n\n> Does it work?\n\nSee [a guide](../guide/install.ipynb)."),
    ("", "#| default_exp trial"),
    ("", "import matplotlib.pyplot as plt\nfrom cvc_nb.explorer import explore"),
    ("", "from cvc_nb.teaching import check, say"),
    ("", "X = [1, 2, 4]"),
    ("", '#| fig-cap: "The caption."\n#| fig-alt: "A line."\nax = plt.plot(X)'),
    ("", "# Check the length.\nassert len(X) == 3"),
    ("", 'say(f"There are **{len(X)}** rows.")'),
    (
        "",
        '#| fig-cap: "Powers."\ndef draw(power):\n'
        "    return plt.subplots()[1].plot([x**power for x in X])[0]\n"
        'explore(draw, "A curve.", power=[1, 2, 3])',
    ),
    ("text exercise", "**Exercise 99.1.** What is six times seven?"),
    ("starter", "product = ..."),
    ("text solution", "It is forty-two, $6 \\times 7$."),
    ("solution", "product = 6 * 7\nprint(product)\nlines = plt.plot([0, product])"),
    ("check", "check(lambda: product, 42)"),
    ("", "X = None\nimport shutil\nprint('pip is', shutil.which('pip'))"),
]


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("lab")
    write_copies(output_directory)
    return output_directory


def test_copies_show_no_scaffolding_and_their_links_work(copies):
    for file in copies.rglob("*.ipynb"):
        notebook = nbformat.read(file, as_version=4)
        nbformat.validate(notebook)
        lesson = is_lesson(file.relative_to(copies).as_posix())
        for cell in notebook.cells:
            if cell.cell_type == "code":
                assert not re.search(r"^#\|", cell.source, re.M), file
                assert not (lesson and (cell.outputs or get_role(cell) == "solution")), file
                if lesson and "teaching.caption(" in cell.source:
                    compile(cell.source, file.name, "exec")
            else:
                for target in re.findall(r"\]\(([\w./]+\.(?:ipynb|svg|png))", cell.source):
                    assert (file.parent / target).exists(), (file, target)


def test_a_students_work_is_kept_and_unmodified_copies_are_updated(tmp_path, monkeypatch, capsys):
    def publish(text):
        monkeypatch.setattr(
            "tools.lab._generate_copies", lambda _: [(name, text) for name in "abcd"]
        )
        write_copies(tmp_path)

    (tmp_path / "d").write_text("there first")
    publish(b"first")
    (tmp_path / "a").write_text("mine")
    (tmp_path / "b").unlink()
    publish(b"second")
    contents = [(tmp_path / name).read_text() for name in "abcd"]
    assert contents == ["mine", "second", "second", "there first"]
    assert "Kept your a" in capsys.readouterr().out


@pytest.mark.parametrize("manifest", [None, "", "[1]", "null", '{"a":'])
def test_a_damaged_manifest_loses_no_work(tmp_path, monkeypatch, manifest):
    def publish(text):
        monkeypatch.setattr("tools.lab._generate_copies", lambda _: [(name, text) for name in "ab"])
        write_copies(tmp_path)

    publish(b"first")
    (tmp_path / "a").write_text("mine")
    (tmp_path / ".as-written.json").unlink()
    if manifest is not None:
        (tmp_path / ".as-written.json").write_text(manifest)
    publish(b"first")
    publish(b"second")
    assert [(tmp_path / name).read_text() for name in "ab"] == ["mine", "second"]


def test_only_edits_and_runs_count_as_work(tmp_path, monkeypatch):
    def serialize(source, metadata=None, **cell_options):
        cells = [new_code_cell(source, **cell_options)]
        return nbformat.writes(new_notebook(cells=cells, metadata=metadata or {})).encode()

    def publish(source):
        contents = [(name, serialize(source)) for name in saved]
        monkeypatch.setattr("tools.lab._generate_copies", lambda _: contents)
        write_copies(tmp_path)

    saved = {
        "opened": serialize("old", {"language_info": {"name": "python", "version": "3"}}),
        "from 0.1.0": serialize("older"),
        "edited": serialize("mine"),
        "run": serialize("old", execution_count=1),
    }
    publish("old")
    for name, content in saved.items():
        (tmp_path / name).write_bytes(content)
    manifest = json.loads((manifest_file := tmp_path / ".as-written.json").read_text())
    manifest["from 0.1.0"] = hashlib.sha256(saved["from 0.1.0"]).hexdigest()
    manifest_file.write_text(json.dumps(manifest))
    publish("new")
    sources = [nbformat.read(tmp_path / name, 4).cells[0].source for name in saved]
    assert sources == ["new", "new", "mine", "old"]


def test_next_links_reach_every_page(copies):
    file, visited = copies / "index.ipynb", []
    while file:
        cells = nbformat.read(file, 4).cells
        links = dict(re.findall(r"\[(?:← )?(\w+).*?\]\((.+?)\)", cells[0].source))
        targets = {text: (file.parent / link).resolve() for text, link in links.items()}
        assert cells[-1].source == cells[0].source
        assert {"Syllabus", "Primer", "Glossary"} - set(links) <= {file.stem.title()}
        assert targets.get("Previous") == (visited[-1] if visited else None)
        visited.append(file)
        file = targets.get("Next")
    assert sorted(NBS / file.relative_to(copies) for file in visited) == all_notebooks()


@pytest.mark.parametrize("path", LESSON_PATHS)
def test_a_lesson_links_to_its_solutions_and_holds_none(copies, path):
    source_cells = nbformat.read(NBS / path, 4).cells
    text = "\n".join(cell.source for cell in nbformat.read(copies / path, 4).cells)
    solutions = nbformat.read(copies / get_solutions_path(path), 4).cells[1:]
    headings = [cell.source.splitlines()[0].removeprefix("## ") for cell in solutions]
    anchors = re.findall(r"\(solutions_\w+\.ipynb#(.+?)\)", text)
    assert anchors == [heading.replace(" ", "-") for heading in headings]
    assert len(set(anchors)) == len(anchors) > 0 and "<summary>Answer" not in text
    for cell in source_cells:
        if get_role(cell) == "solution" and cell.cell_type == "markdown":
            assert cell.source not in text and any(cell.source in s.source for s in solutions)
    assert not re.search(r"^check\(", text, re.M), "Run `make notebooks` to store the answer keys."


def test_the_figures_guide_runs_outside_the_clone(copies, monkeypatch):
    monkeypatch.chdir(copies / "guide")
    cells = nbformat.read("figures.ipynb", 4).cells
    namespace = {}
    exec(
        next(
            cell.source
            for cell in cells
            if "benchmarks/results" in cell.source and cell.cell_type == "code"
        ),
        namespace,
    )
    assert list(namespace["RESULTS"].glob("*.csv"))
    assert (copies / "settings.ini").read_bytes() == (ROOT / "settings.ini").read_bytes()


def test_a_traceback_shows_no_color_codes():
    cells = [new_code_cell("def foo(x):\n    raise ValueError\nx = [1, foo(9)]")]
    executed = NotebookClient(new_notebook(cells=cells), allow_errors=True).execute()
    traceback = "".join(executed.cells[0].outputs[0].traceback)
    assert "\x1b[" in traceback and "^[" not in traceback


def test_the_lab_needs_no_authors_tools():
    code = "import sys, tools.lab; assert not {'nbdev', 'fastcore'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


@pytest.mark.parametrize(
    ("name", "cells", "scratch"),
    [
        ("14_topic", [new_markdown_cell("# Title\n\n> A question")], False),
        ("14_topic-Copy1", [new_markdown_cell("# Title\n\n> A question")], True),
        ("Untitled", [], True),
        ("14_notes", [new_code_cell("# A comment\n1 / 0")], True),
        ("notes", [new_markdown_cell("# My notes")], True),
    ],
)
def test_a_scratch_notebook_is_not_a_page(tmp_path, name, cells, scratch):
    nbformat.write(new_notebook(cells=cells), file := tmp_path / f"{name}.ipynb")
    assert is_scratch(file) == scratch


def test_settings_reach_lessons_and_not_the_package(tmp_path, monkeypatch):
    import cvc_nb.teaching

    def get_draws(simulate):
        return simulate(lambda rng: {"u": rng.random()})["u"].tolist()

    (tmp_path / "lab").mkdir()
    monkeypatch.chdir(tmp_path / "lab")
    for name in ("CVC_PROFILE", "CVC_SEED"):
        monkeypatch.delenv(name, raising=False)
    default_draws = get_draws(cvc_nb.simulate)
    assert get_draws(cvc_nb.teaching.simulate) == default_draws
    (tmp_path / "settings.ini").write_text("[course]\nprofile=a\nseed=7\n[a]\nreplicates=3")
    assert get_draws(cvc_nb.simulate) == default_draws
    assert (
        len(in_lesson := get_draws(cvc_nb.teaching.simulate)) == 3
        and in_lesson != default_draws[:3]
    )


@pytest.fixture(scope="module")
def server(copies, tmp_path_factory):
    """Start the server of `make lab` with a sample lesson added, and yield its runtime file."""
    jupyter_directory = tmp_path_factory.mktemp("jupyter")
    cells = [
        (new_markdown_cell if "text" in kind else new_code_cell)(
            source, metadata={"tags": kind.removeprefix("text").split()}
        )
        for kind, source in LESSON
    ]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(new_notebook(cells=cells, metadata=kernel), jupyter_directory / "source.ipynb")
    path, executed = "course/99_trial.ipynb", execute(jupyter_directory / "source.ipynb")
    nbformat.write(clear_outputs(make_reader_copy(path, executed)), copies / path)
    nbformat.write(make_solutions_notebook(path, executed), copies / get_solutions_path(path))
    directories = {
        f"JUPYTER_{kind}_DIR": str(jupyter_directory) for kind in ("CONFIG", "DATA", "RUNTIME")
    }
    command = [sys.executable, "-m", "tools.lab", "--folder", copies, "--no-browser", "--port=0"]
    command += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    with subprocess.Popen(
        command, cwd=ROOT, env=os.environ | directories | {"PATH": os.defpath}
    ) as lab:
        try:
            while not list(jupyter_directory.glob("jpserver-*-open.html")):
                assert lab.poll() is None, "JupyterLab did not start."
                time.sleep(0.2)
            yield json.loads(next(jupyter_directory.glob("jpserver-*.json")).read_text())
        finally:
            lab.terminate()


@pytest.mark.site
def test_server_listens_on_loopback_and_requires_its_token(server):
    assert server["hostname"] == "127.0.0.1" and server["token"]
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(server["url"] + "api/contents")


@pytest.mark.site
def test_a_student_runs_answers_saves_and_reopens(server, copies):
    def click_menu_item(name, item):
        tab.get_by_role("menuitem", name=name, exact=True).click()
        tab.locator(".lm-Menu-itemLabel").get_by_text(item, exact=True).click()

    def expect_texts(*texts):
        for text in texts:
            expect(page.get_by_text(text).locator("visible=true").first).to_be_visible(
                timeout=90_000
            )
        assert not re.search(r"forty-two|6 \* 7|42\)|#\||say\(|assert|not found", page.inner_text())

    def start_kernel(action):
        action()
        expect(tab.get_by_text("| Idle")).to_be_visible(timeout=90_000)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1280, "height": 2600})
        page = tab.locator(".jp-Notebook").first
        url = f"{server['url']}lab/tree/course/99_trial.ipynb?token={server['token']}"
        start_kernel(lambda: tab.goto(url))
        expect_texts("Solution", "Check the length")
        assert "The caption" not in page.inner_text()

        click_menu_item("Run", "Run All Cells")
        expect_texts("The caption.", "There are 3 rows", "Not attempted", "Powers.")
        expect_texts(f"pip is {sysconfig.get_path('scripts')}")
        figure, caption = (
            page.locator(".jp-RenderedImage img").first,
            page.get_by_text("The caption."),
        )
        assert figure.bounding_box()["y"] < caption.locator("visible=true").bounding_box()["y"]

        image = page.locator("img.widget-image")  # the last cell has by now replaced X
        initial_source = image.get_attribute("src")
        page.get_by_role("slider").press("ArrowRight")
        expect(image).not_to_have_attribute("src", initial_source, timeout=30_000)

        page.locator(".cm-content", has_text="product = ...").fill("product = 40 + 2")
        tab.keyboard.press("Shift+Enter")
        tab.keyboard.press("Shift+Enter")
        expect_texts("Right.")

        with tab.expect_response(
            lambda response: response.request.method == "PUT" and "99_" in response.url
        ):
            tab.keyboard.press("Control+s")
        assert "jupyter.widget" not in (copies / "course/99_trial.ipynb").read_text("utf-8")
        start_kernel(tab.reload)
        expect_texts("Right.", "Powers.")
        expect_texts("Run the cell to get its sliders")
        expect(page.locator(".jp-OutputArea-output img[src^='data:image/png']")).to_have_count(2)

        page.get_by_role("link", name="Solution").click()
        solution = tab.locator("details:visible")
        solution.locator("summary").click()
        expect(solution.get_by_text("forty-two")).to_be_visible()
        expect(solution.locator("blockquote pre")).to_have_text("42")
        assert solution.locator("img").evaluate("img => img.decode().then(() => img.width)")
        tab.get_by_role("link", name="Back to the lesson").click()
        page.get_by_role("link", name="a guide").click()
        expect(tab.get_by_role("heading", name="Install")).to_be_visible(timeout=30_000)
