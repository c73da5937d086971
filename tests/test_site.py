"""The built site, in headless Chromium, served under a sub-path. Run `make docs` first."""

import gzip
import json
import re
import shlex
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import cache
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urldefrag

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

import cvc_nb
from tools.checks import find_outdated_checks
from tools.copies import get_solutions_path
from tools.downloads import BRANCH, WHEEL, SiteURLs, get_student_filename
from tools.lessons import get_role, has_tag, is_lesson
from tools.navigation import get_page_url, read_config
from tools.notebooks import ROOT, all_notebooks, execute
from tools.outputs import CACHE
from tools.site import STAGING_DIRECTORY, render_site

pytestmark = pytest.mark.site

DOCS, PREFIX = ROOT / "_docs", "/someone/course/"
NOTEBOOKS = {path.relative_to(ROOT / "nbs").as_posix(): path for path in all_notebooks()}
LESSONS = [name for name in NOTEBOOKS if is_lesson(name)]
LESSONS.insert(3, LESSONS.pop())  # the primer comes before lesson 4
REFERENCE = [f"reference/{name.lower()}.html" for name in cvc_nb.__all__]
PAGES = [*map(get_page_url, NOTEBOOKS), *REFERENCE]
# The library's pages, as they were published before it had folders.
LEGACY_PAGES = """
compute checks tables units moments pairs correction bootstrap evidence regret plots result
inference progress metrics influence scoring splits paths linear_paths neighbor_paths ensemble_paths
least_squares plan worker fitting grid choice search_plots search simulation teaching explorer
"""
DESKTOP, PHONE = {"width": 1280, "height": 768}, {"width": 360, "height": 740}
LATEX = r"\\[a-zA-Z]{2,}|\$\$|\$\S[^$\n]*\$|[_^]\{"

PROSE = """() => {
  const main = document.querySelector("main").cloneNode(true);
  main.querySelectorAll("pre, code, script, .katex, .cvc-report").forEach(node => node.remove());
  return main.textContent;
}"""


class RequestHandler(SimpleHTTPRequestHandler):
    def translate_path(self, path):
        # Outside the sub-path there is nothing, as on GitHub Pages.
        inside = path.startswith(PREFIX)
        return super().translate_path(path.removeprefix(PREFIX)) if inside else ""

    def log_message(self, *args):
        pass


@contextmanager
def serve_directory(directory):
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), lambda *a: RequestHandler(*a, directory=directory)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}{PREFIX}"
        server.shutdown()


@pytest.fixture(scope="module")
def base_url():
    assert (DOCS / "index.html").exists(), "Run `make docs` first."
    with serve_directory(DOCS) as url:
        yield url


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def tab(browser, base_url):
    """A tab that fails its test on a console error, a missing file or an outside request."""
    tab, errors = browser.new_page(viewport=DESKTOP), []

    def abort_request(route):
        errors.append(f"outside request: {route.request.url}")
        route.abort()

    tab.route(lambda url: not url.startswith(base_url), abort_request)
    tab.on("console", lambda message: message.type == "error" and errors.append(message.text))
    tab.on("pageerror", lambda error: errors.append(str(error)))
    tab.on("response", lambda response: response.status >= 400 and errors.append(response.url))
    yield tab
    tab.close()
    assert not errors


@cache
def get_anchors(file):
    return set(re.findall(r'\sid="([^"]+)"', file.read_text("utf-8")))


def is_valid_link(link):
    path, anchor = map(unquote, urldefrag(link))
    file = DOCS / path / "index.html" if (DOCS / path).is_dir() else DOCS / path
    return file.is_file() and (not anchor or anchor in get_anchors(file))


def evaluate_all(tab, selector, expression):
    return tab.eval_on_selector_all(selector, f"nodes => nodes.map(node => {expression})")


def read_source(name):
    return nbformat.read(NOTEBOOKS[name], as_version=4)


def get_tagged_cells(notebook, tag):
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", [])]


def join_sources(notebook):
    return "\n".join(cell.source for cell in notebook.cells)


@pytest.mark.parametrize("page", PAGES)
def test_page(tab, base_url, page):
    tab.goto(base_url + page)
    assert not tab.locator("main details[open]").count()
    evaluate_all(tab, "details", "node.open = true")

    origin = base_url.removesuffix(PREFIX)
    links = {link for link in evaluate_all(tab, "a[href]", "node.href") if link.startswith(origin)}
    assert not [
        k for k in links if not (k.startswith(base_url) and is_valid_link(k.removeprefix(base_url)))
    ]

    prose = tab.evaluate(PROSE)
    assert not re.findall(LATEX + r"|:::|\*\*\w", prose)
    assert not evaluate_all(tab, ".math:not(:has(.katex)), .katex-error", "node.textContent")
    assert not evaluate_all(tab, ".katex-html [style*='color']", "node.textContent"), (
        "unknown command"
    )
    assert str(ROOT) + "/" not in tab.inner_text("main")
    assert all(evaluate_all(tab, "main img", "node.naturalWidth > 0 && node.alt.trim() != ''"))
    assert all(
        evaluate_all(
            tab, "div.sourceCode, pre.sourceCode", "node.scrollWidth <= node.clientWidth + 1"
        )
    )

    tab.set_viewport_size(PHONE)
    tab.wait_for_function("document.documentElement.scrollWidth <= innerWidth", timeout=5000)


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_ran_without_warning(name):
    if not any(cell.cell_type == "code" for cell in read_source(name).cells):
        pytest.skip("Nothing to run.")
    (file,) = (CACHE / name).glob("*.json")  # what `make docs` ran
    executed = nbformat.read(file, 4)
    assert not find_outdated_checks(read_source(name), executed)
    outputs = [o for cell in executed.cells for o in cell.get("outputs", [])]
    assert not [o.text for o in outputs if o.get("name") == "stderr" and "Warning" in o.text]


def test_former_addresses_lead_to_their_pages(tab, base_url):
    for name in LEGACY_PAGES.split():
        redirect = (DOCS / f"library/{name}.html").read_text("utf-8")
        assert (DOCS / "library" / re.search(r'"":"(.+?)"', redirect)[1]).is_file(), name
    tab.goto(base_url + "library/explorer.html")
    tab.wait_for_url(base_url + "library/course/explorer.html")


@pytest.mark.parametrize(
    "name",
    [name for name in NOTEBOOKS if re.search(r"^explore\(", join_sources(read_source(name)), re.M)],
)
def test_every_slider_changes_its_picture(tab, base_url, name):
    tab.goto(base_url + get_page_url(name))
    evaluate_all(tab, "details", "node.open = true")
    explorers = tab.locator(".cvc-explorer").all()
    assert len(explorers) >= len(re.findall(r"^explore\(", join_sources(read_source(name)), re.M))
    for explorer in explorers:
        image = explorer.locator("img")
        for slider in explorer.locator("input").all():
            start, image_sources = slider.input_value(), set()
            for key in ["Home", "End"]:
                slider.press(key)
                image.evaluate("image => image.decode()")
                image_sources.add(image.get_attribute("src"))
            assert len(image_sources) == 2
            slider.fill(start)


@pytest.mark.parametrize("name", LESSONS)
def test_lesson(tab, base_url, name):
    tab.goto(base_url + get_page_url(name))
    lesson = read_source(name)
    assert tab.locator("details.solution").count() == len(get_tagged_cells(lesson, "exercise")) > 0
    assert tab.locator("details:is(.answer, :not([class]))").count() == join_sources(lesson).count(
        "<details>"
    )
    assert tab.locator("figcaption").count() == tab.locator("main img").count() > 0
    assert tab.locator(".downloads a[download]").count() == 3
    assert tab.locator("div.predict").count() == list(map(get_role, lesson.cells)).count("predict")
    visible_code = evaluate_all(tab, "pre.sourceCode:not(details *)", "node.textContent")
    expected_visible = "\n".join(cell.source for cell in get_tagged_cells(lesson, "show"))
    assert not [
        k
        for k in re.findall(r"^(?:assert |say\(|#\|).*", "\n".join(visible_code), re.M)
        if k not in expected_visible
    ]

    order = ["course/syllabus.ipynb", *LESSONS, "course/glossary.ipynb"]
    for side, step in [("previous", -1), ("next", 1)]:
        neighbour = base_url + get_page_url(order[order.index(name) + step])
        assert evaluate_all(tab, f".nav-page-{side} a", "node.href") == [neighbour]


@pytest.mark.parametrize("name", LESSONS)
def test_slides(tab, base_url, name):
    tab.goto(base_url + get_page_url(name))
    tab.locator(".downloads").get_by_text("Slides").click()
    tab.wait_for_function("window.Reveal?.isReady()")
    assert {"Objectives", "Takeaways", "Quiz"} <= set(
        evaluate_all(tab, ".slides h2", "node.textContent")
    )
    visible_cells = [
        cell
        for cell in read_source(name).cells
        if get_role(cell) != "solution" and not has_tag(cell, "no-slide")
    ]
    assert tab.locator(".slides figure").count() >= sum(
        "#| fig-cap" in c.source for c in visible_cells
    )
    assert not evaluate_all(tab, ".math:not(:has(.katex)), .katex-error", "node.textContent")
    for image in tab.locator(".slides img[data-src]:not([data-src^='data:'])").all():
        assert (DOCS / "slides" / image.get_attribute("data-src")).is_file()
    tab.keyboard.press("ArrowRight")
    expect(tab.locator("section.present h2")).to_be_visible()


def test_keyboard_skips_to_the_content_and_opens_the_sidebar(tab, base_url):
    tab.goto(base_url + get_page_url(LESSONS[0]))
    tab.keyboard.press("Tab")
    expect(tab.locator(".skip-link:focus")).to_be_in_viewport()
    tab.keyboard.press("Enter")
    expect(tab.locator("main")).to_be_focused()

    tab.locator(".skip-link").focus()
    for heading in ("How it works", "For the course"):
        for _ in range(100):
            tab.keyboard.press("Tab")
            if tab.evaluate("document.activeElement.textContent.trim()") == heading:
                break
        tab.keyboard.press("Enter")
        expect(tab.locator("#quarto-sidebar .collapsing")).to_have_count(0)
    expect(tab.locator("#quarto-sidebar").get_by_text("Explorers")).to_be_visible()


def test_a_phone_is_told_of_hidden_columns_and_can_enlarge_figures(tab, base_url):
    tab.set_viewport_size(PHONE)
    tab.goto(base_url + "guide/reading.html")
    is_overflowing = evaluate_all(tab, ".scroll", "node.scrollWidth > node.clientWidth + 1")
    assert any(is_overflowing)
    expect(tab.locator(".scroll-cue:visible")).to_have_count(sum(is_overflowing))
    tab.goto(base_url + get_page_url(LESSONS[0]))
    image = tab.locator("main img").first
    tab.get_by_text("Tap to enlarge").first.click()
    assert image.bounding_box()["width"] > 2 * PHONE["width"]
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
    tab.get_by_text("Tap to shrink").click()
    assert image.bounding_box()["width"] < PHONE["width"]


@pytest.mark.parametrize(
    "page", ["guide/reading.html", "guide/figures.html", "course/syllabus.html"]
)
def test_a_scrolled_table_keeps_its_row_names(tab, base_url, page):
    tab.set_viewport_size(PHONE)
    tab.goto(base_url + page)
    expect(tab.locator(".pinned").first).to_be_attached()
    for container in tab.locator(".scroll[tabindex='0']").all():
        container.evaluate("node => node.scrollLeft = node.scrollWidth")
        row = container.locator("tbody tr").first
        name, bounds = row.locator(".pinned").last.bounding_box(), container.bounding_box()
        assert 20 < name["x"] + name["width"] - bounds["x"] < 0.7 * bounds["width"]


@pytest.mark.parametrize("name", LESSONS)
def test_a_phone_clips_no_inline_formula(tab, base_url, name):
    tab.set_viewport_size(PHONE)
    tab.goto(base_url + get_page_url(name))
    tab.wait_for_function(
        """[...document.querySelectorAll("main .math.inline:not(details *)")]
           .every(node => node.scrollWidth <= node.clientWidth + 4)""",
        timeout=5000,
    )


def test_the_browsers_find_cannot_reach_a_closed_solution(tab, base_url):
    """Chromium opens a closed `<details>` for a match, unless the match has `display: none`."""
    tab.goto(base_url + get_page_url(LESSONS[1]))
    contents = "details:is(.solution, .answer) > :not(summary)"
    assert set(evaluate_all(tab, contents, "getComputedStyle(node).display")) == {"none"}
    tab.locator("details.solution > summary").first.click()
    expect(tab.locator("details.solution > p").first).to_be_visible()


def test_home_page_says_it_in_one_screen(tab, base_url):
    tab.goto(base_url)
    for part in ["main > ul", ".example pre.sourceCode", ".example pre.printed", ".example img"]:
        expect(tab.locator(part).first).to_be_in_viewport(ratio=0.99)


def search_site(tab, base_url, query):
    """Type `query` in the search box of a page below the root, and return the results' links."""
    tab.goto(base_url + "guide/install.html")
    tab.click("pagefind-modal-trigger button")
    tab.fill("pagefind-input input", query)
    links = tab.locator("pagefind-results a")
    expect(links.first).to_be_visible()
    return links


@pytest.mark.parametrize(
    ("query", "expected_page"),
    [
        ("complexity", "guide/gridsearch"),
        ("regret", "guide/reading"),
        ("what is regret", "guide/reading"),
        ("p value", "guide/reading"),
        ("p-value", "guide/reading"),
        ("k fold", "course/holdout"),
        ("group k fold", "guide/groups"),
        ("LossMatrix", "reference/lossmatrix"),
    ],
)
def test_first_search_result(tab, base_url, query, expected_page):
    links = search_site(tab, base_url, query)
    pages = [urldefrag(url).url for url in links.evaluate_all("links => links.map(a => a.href)")]
    assert len(pages) == len(set(pages))
    links.first.click()
    tab.wait_for_url(f"{base_url}{expected_page}.html*")


def test_a_search_result_leads_to_its_section(tab, base_url):
    search_site(tab, base_url, "Wolpert").and_(tab.locator("[href*='holdout']")).click()
    tab.wait_for_url(base_url + "course/holdout.html#no-free-lunch")
    assert not (DOCS / "search.json").exists(), "Quarto's own index holds the solutions."


def test_the_search_index_has_no_latex_image_or_answer():
    contents = {}
    for file in (DOCS / "pagefind/fragment").iterdir():
        fragment = json.loads(gzip.decompress(file.read_bytes()).removeprefix(b"pagefind_dcd"))
        contents[fragment["url"]] = fragment["content"].replace("\u200b", "")
    for name in LESSONS:
        indexed, source = contents["/" + get_page_url(name)], join_sources(read_source(name))
        assert not re.findall(r"\\[a-zA-Z]{3,}|[_^]\{|;base64,|Tap to", indexed), name
        answers = re.findall(r"<summary>Answer.*?</details>", source, re.S)
        solutions = [cell.source for cell in get_tagged_cells(read_source(name), "solution")]
        hidden = "\n".join([*answers, *solutions])
        phrases = re.findall(r"[a-z ]{40,}", hidden)
        all_text = " ".join(source.split())
        assert indexed and phrases
        assert not [p for p in phrases if p in indexed and all_text.count(p) == hidden.count(p)]


@pytest.mark.parametrize("page", REFERENCE)
def test_reference_has_an_example(page):
    assert {"example"} <= get_anchors(DOCS / page)
    assert "sourceCode" in (DOCS / page).read_text("utf-8").partition('id="example"')[2]


@pytest.mark.parametrize("name", LESSONS)
def test_student_copy_keeps_the_questions_and_drops_the_answers(name):
    file = name.removeprefix("course/")
    full_copy = nbformat.read(DOCS / "downloads" / file, as_version=4)
    student = nbformat.read(
        DOCS / "downloads" / "student" / get_student_filename(file), as_version=4
    )
    for copy, directory in [(full_copy, "downloads"), (student, "downloads/student")]:
        nbformat.validate(copy)
        assert copy.cells[0].source.startswith("%pip install") and "#|" not in join_sources(copy)
        assert len(get_tagged_cells(copy, "exercise")) == len(
            get_tagged_cells(read_source(name), "exercise")
        )
        links = re.findall(r"\]\((?!\w+:)([^)]+\.ipynb)", join_sources(copy))
        assert all((DOCS / directory / link).exists() for link in links)
        assert not re.search(r"<summary>(Answer|Solution)|^check\(", join_sources(copy), re.M)
    solutions = join_sources(nbformat.read(DOCS / "downloads" / get_solutions_path(file), 4))
    assert solutions.count("<summary>") == join_sources(full_copy).count("](solutions_") > 0
    assert "](solutions_" not in join_sources(student)
    assert join_sources(student).count("<summary>Proof") == join_sources(full_copy).count(
        "<summary>Proof"
    )


def test_a_student_copy_runs_outside_the_checkout(tmp_path):
    notebook = nbformat.read(DOCS / "downloads/student/05_split_sample_student.ipynb", as_version=4)
    notebook.cells[0].source = notebook.cells[0].source.partition("\n")[2]  # install nothing here
    nbformat.write(notebook, tmp_path / "lesson.ipynb")
    executed = execute(tmp_path / "lesson.ipynb")
    outputs = [output for cell in executed.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not [output for output in outputs if output.output_type == "error"]
    messages = [o.text for cell in get_tagged_cells(executed, "check") for o in cell.outputs]
    assert messages and all("Not attempted" in message for message in messages)


def test_without_an_address_the_site_still_offers_the_wheel():
    for page in ("index.html", "guide/install.html"):
        assert f'downloads/{WHEEL}" download' in (DOCS / page).read_text("utf-8")
    assert (DOCS / "downloads" / WHEEL).is_file()


@pytest.mark.parametrize(
    ("site", "repository"),
    [
        ("https://someone.github.io/course/", "https://github.com/someone/course"),
        ("https://someone.github.io", "https://github.com/someone/someone.github.io"),
        ("https://example.org/course", ""),
    ],
)
def test_an_address_on_github_gives_the_repository(site, repository):
    urls = SiteURLs.from_config({"site-url": site})
    assert urls.repository == repository and bool(urls.get_launch_links(LESSONS[0])) == bool(
        repository
    )


def test_a_build_with_an_address(tmp_path):
    """A small site from stored outputs, whose lesson's first line installs the package."""
    with serve_directory(tmp_path / "site/_site") as url:
        config = read_config()
        config["website"] |= {"site-url": url, "repo-url": "https://github.com/someone/course"}
        config["website"]["sidebar"]["contents"] = ["guide/install.ipynb", LESSONS[0]]
        site, file = render_site(config, tmp_path, stored=True), LESSONS[0].removeprefix("course/")
        page = (site / get_page_url(LESSONS[0])).read_text("utf-8")
        assert 'href="https://github.com/someone/course"' in page
        assert f"colab.research.google.com/github/someone/course/blob/{BRANCH}/{file}" in page
        assert f"mybinder.org/v2/gh/someone/course/{BRANCH}?labpath={file}" in page
        assert 'course">the repository</a>' in (site / "index.html").read_text("utf-8")
        assert BRANCH in (ROOT / ".github/workflows/pages.yml").read_text("utf-8")
        assert f"{url}downloads/{WHEEL}" in (site / "guide/install.html").read_text("utf-8")

        line = nbformat.read(site / "downloads" / file, 4).cells[0].source.splitlines()[0]
        command = [sys.executable, "-m", *shlex.split(line[1:]), "--no-deps", "--target", "lib"]
        subprocess.run(command, cwd=tmp_path, check=True)
        assert (tmp_path / "lib/cvc_nb/teaching.py").is_file()


def test_pdf_holds_the_whole_course():
    def read(*command):
        return subprocess.run(command, capture_output=True, check=True, text=True).stdout

    text = " ".join(read("pdftotext", DOCS / "course.pdf", "-").split())
    lessons = "\n".join(join_sources(read_source(name)) for name in LESSONS)
    for exercise in re.findall(r"\*\*(Exercise [\w.]+)", lessons):
        assert text.count(exercise) >= 2, "once asked, once solved"
    assert text.count("Quiz, question") == lessons.count("<summary>Answer")
    assert text.count("Proof") >= lessons.count("<summary>Proof")
    assert not re.findall(r"(?i)(move|drag) the sliders?", text)
    typst = (STAGING_DIRECTORY / "book/course.typ").read_text("utf-8")
    assert not re.findall(r"parallel[_^]", typst), "an exponent would collide with a norm's bars"
    assert not re.findall(r"<details|<table|:::|\$\$|\\frac|\\begin", text)
    image_count = read("pdfimages", "-list", DOCS / "course.pdf").count(" image ")
    assert image_count >= lessons.count("#| fig-cap")
