"""The assignments, and their release and grading with nbgrader."""

import ast
import csv
import re
import shutil

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

import cvc_nb
from tools.grading import TEMPLATE_DIRECTORY, find_submissions, instantiate_template, main

TEMPLATES = sorted(TEMPLATE_DIRECTORY.glob("*.ipynb"))
NAMES = [template.stem for template in TEMPLATES]
SEED = "a seed that only the instructor knows"
# Plausible mistakes, as (test that must fail, text of the solution, its replacement).
MISTAKES = {
    "estimating_risk": [
        ("cv_losses", "np.unique(folds)", "range(len(set(folds)))"),
        ("cv_losses", "np.empty(len(y))", "np.zeros_like(y)"),
        ("optimism", "losses[is_selection_row].mean(axis=0)", "losses.mean(axis=0)"),
        ("leave_one_out", "return error_count", "return min(zero_count, one_count)"),
        ("leave_one_out", "one_count - 1 <= zero_count", "one_count - 1 < zero_count"),
    ],
    "confidence_sets": [
        ("t_statistics", "[candidate]]", "[0]]"),
        ("pvalue", "(multipliers @ standardized)", "abs(multipliers @ standardized)"),
        ("pvalue", "(differences - differences.mean(axis=0))", "differences"),
        ("simplest", "-pvalues[m]", "m"),
        ("simplest", ">= alpha", "> alpha"),
    ],
    "applied_selection": [
        ("group_error", "len(sums) / (len(sums) - 1)", "2"),
        ("screening", "X[~is_test].T, y[~is_test]", "X.T, y"),
        ("screening", "np.abs(correlations)", "correlations"),
        ("ranks", "len(is_better) - is_better.sum(axis=1)", "1 + is_better.sum(axis=0)"),
    ],
}


def read_notebook(directory, name):
    return nbformat.read(directory / name / f"{name}.ipynb", as_version=4)


def get_cell(notebook, grade_id):
    return next(
        c for c in notebook.cells if c.metadata.get("nbgrader", {}).get("grade_id") == grade_id
    )


def get_failed_tests(notebook):
    """Execute `notebook` in this process, and return the IDs of the cells that raise."""
    namespace, failed_tests = {}, []
    for cell in notebook.cells:
        try:
            exec(cell.source if cell.cell_type == "code" else "", namespace)
        except Exception:
            failed_tests.append(cell.metadata.nbgrader.grade_id)
    return failed_tests


@pytest.fixture(scope="module")
def course_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("course")
    main(["release", "--seed", SEED, "--course-directory", str(directory)])
    return directory


def make_solved_copy(course_directory, name):
    """Return the students' copy of the assignment `name`, with the reference answers pasted in."""
    notebook = read_notebook(course_directory / "release", name)
    solved = read_notebook(course_directory / "source", name)
    for cell, solved_cell in zip(notebook.cells, solved.cells, strict=True):
        if cell.metadata.get("nbgrader", {}).get("solution"):
            cell.source = solved_cell.source
    return notebook


def submit(notebook, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, path)


def grade(course_directory, submissions_directory, *options):
    """Return the CSV file's rows as {(student, assignment): (score, status, failed_tests)}."""
    main(["grade", str(submissions_directory), f"--course-directory={course_directory}", *options])
    with (course_directory / "grades.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert {row["max_score"] for row in rows} == {"10.0"}
    return {
        (row["student"], row["assignment"]): (
            float(row["score"]),
            row["status"],
            row["failed_tests"],
        )
        for row in rows
    }


@pytest.mark.parametrize("template", TEMPLATES, ids=NAMES)
def test_solutions_pass_and_mistakes_fail(template, tmp_path, monkeypatch):
    for seed in "123":
        instantiate_template(template, seed, tmp_path / seed / template.stem)
        monkeypatch.chdir(tmp_path / seed / template.stem)
        assert get_failed_tests(read_notebook(tmp_path / seed, template.stem)) == []
    for grade_id, correct_text, wrong_text in MISTAKES[template.stem]:
        notebook = read_notebook(tmp_path / seed, template.stem)
        cell = get_cell(notebook, f"{grade_id}_answer")
        assert correct_text in cell.source
        cell.source = cell.source.replace(correct_text, wrong_text)
        assert grade_id in get_failed_tests(notebook), wrong_text


@pytest.mark.parametrize("template", TEMPLATES, ids=NAMES)
def test_the_seed_determines_the_data_and_the_answers(template, tmp_path):
    contents = []
    for index, seed in enumerate([SEED, SEED, "another seed"]):
        instantiate_template(template, seed, tmp_path / str(index))
        contents.append([path.read_bytes() for path in sorted((tmp_path / str(index)).iterdir())])
    assert contents[0] == contents[1] and not set(contents[0]) & set(contents[2])


@pytest.mark.parametrize("template", TEMPLATES, ids=NAMES)
def test_templates_use_public_names_only(template):
    text = template.read_text("utf-8") + template.with_suffix(".py").read_text("utf-8")
    assert set(re.findall(r"cvc_nb\.(\w+)", text)) <= set(cvc_nb.__all__)


@pytest.mark.parametrize("name", NAMES)
def test_a_students_copy_has_no_solution_test_or_seed(course_directory, name):
    released = "".join(
        p.read_text("utf-8") for p in (course_directory / "release" / name).iterdir()
    )
    assert not re.search(f"SEEDED|BEGIN|{SEED}", released)
    source = "\n".join(c.source for c in read_notebook(course_directory / "source", name).cells)
    copy = "\n".join(c.source for c in read_notebook(course_directory / "release", name).cells)
    secret_regions = re.findall(r"# BEGIN [A-Z ]+\n(.*?)# END", source, re.S)
    assert len(secret_regions) >= 10
    assert not [text for text in secret_regions if text.strip().splitlines()[-1] in copy]
    for cell in read_notebook(course_directory / "release", name).cells:
        ast.parse(cell.source if cell.cell_type == "code" else "")


def test_a_second_release_changes_nothing(course_directory):
    with pytest.raises(SystemExit, match="is not empty"):
        main(["release", "--course-directory", str(course_directory)])
    assert (course_directory / "seed.txt").read_text().strip() == SEED


def test_misplaced_submissions_are_reported(tmp_path, capsys):
    for path in ["loose.ipynb", "a/renamed.ipynb", "a/.ipynb_checkpoints/task.ipynb"]:
        submit(new_notebook(), tmp_path / path)
    with pytest.raises(SystemExit, match="has no STUDENT/ASSIGNMENT"):
        find_submissions(tmp_path, ["task"])
    assert capsys.readouterr().err.count("Ignored") == 2
    submit(new_notebook(), tmp_path / "a/task.ipynb")
    assert find_submissions(tmp_path, ["task"]) == {"a": {"task": tmp_path / "a/task.ipynb"}}
    submit(new_notebook(), tmp_path / "a/old/task.ipynb")
    with pytest.raises(SystemExit, match="Remove one"):
        find_submissions(tmp_path, ["task"])


@pytest.mark.slow
def test_right_wrong_and_empty_submissions(course_directory, tmp_path):
    name = "confidence_sets"
    for assignment in NAMES:
        notebook = make_solved_copy(course_directory, assignment)
        submit(notebook, tmp_path / "right, Å" / assignment / f"{assignment}.ipynb")
    notebook = make_solved_copy(course_directory, name)
    get_cell(notebook, "support_answer").source = 'support = ["x0"]'
    get_cell(notebook, "support").source = "pass"  # the test is restored, and is not skipped
    get_cell(notebook, "support").metadata.tags = ["skip-execution"]
    cell = get_cell(notebook, "simplest_answer")  # a warning costs no points
    cell.source = cell.source.replace(":\n", ":\n    np.log(0)\n", 1)
    submit(notebook, tmp_path / "wrong" / f"{name}.ipynb")
    shutil.copytree(course_directory / "release" / name, tmp_path / "unanswered")
    submit(new_notebook(), tmp_path / "no cells" / f"{name}.ipynb")
    (tmp_path / "zero bytes").mkdir()
    (tmp_path / "zero bytes" / f"{name}.ipynb").touch()

    rows = grade(course_directory, tmp_path)
    assert [rows["right, Å", assignment] for assignment in NAMES] == [(10, "graded", "")] * 3
    assert rows["wrong", name] == (7, "graded", "support")
    assert rows["unanswered", name][:2] == rows["no cells", name][:2] == (0, "graded")
    assert rows["zero bytes", name][:2] == (0, "error")
    assert rows["wrong", "estimating_risk"][:2] == (0, "missing")

    shutil.rmtree(tmp_path)
    submit(new_notebook(), tmp_path / "wrong" / f"{name}.ipynb")
    assert grade(course_directory, tmp_path)["wrong", name][0] == 0, "the old score is not kept"


@pytest.mark.slow
def test_never_ending_submissions(course_directory, tmp_path):
    name = "confidence_sets"
    notebook = make_solved_copy(course_directory, name)
    get_cell(notebook, "simplest_answer").source = "def choose_simplest(*_):\n    while True: pass"
    submit(notebook, tmp_path / "loop" / f"{name}.ipynb")
    source = "import signal, time\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\ntime.sleep(9999)"
    notebook.cells.insert(0, new_code_cell(source))
    submit(notebook, tmp_path / "ignores interrupts" / f"{name}.ipynb")

    rows = grade(course_directory, tmp_path, "--timeout=15")
    assert rows["loop", name] == (9, "timeout", "simplest")
    assert rows["ignores interrupts", name][:2] == (0, "error")
