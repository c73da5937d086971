"""Each lesson follows the conventions in the guide on publishing."""

import ast
import re
import symtable

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from cvc_nb.teaching import KEY_MIME_TYPE, AnswerKey, decode_key, encode_key
from tools.checks import encode_expected_values, find_outdated_checks, get_encoded_keys
from tools.lessons import (
    DIRECTIVE,
    PREDICT,
    get_directives,
    get_role,
    has_tag,
    is_call_to,
    is_lesson,
    parse_statements,
)
from tools.notebooks import NBS, all_notebooks
from tools.pages import read_page
from tools.slides import Deck

LESSONS = [path for path in all_notebooks() if is_lesson(path.relative_to(NBS).as_posix())]
ANSWER_ROLES = ("starter", "solution", "check")


@pytest.fixture(scope="module", params=LESSONS, ids=lambda path: path.stem)
def notebook(request):
    return nbformat.read(request.param, as_version=4)


@pytest.fixture
def cells(notebook):
    return notebook.cells


def group_exercises(cells):
    """Return the cells of each exercise, from its question on."""
    exercises = []
    for cell in cells:
        if get_role(cell) == "exercise":
            exercises.append([])
        if get_role(cell) in ("exercise", *ANSWER_ROLES):
            exercises[-1].append(cell)
    return exercises


def list_statements(cells):
    """Return the statements of the code cells among `cells`."""
    return [node for cell in cells if cell.cell_type == "code" for node in parse_statements(cell)]


def find_global_names(statement):
    """Return the global names that `statement` binds, and those that it reads."""
    table = symtable.symtable(ast.unparse(statement), "cell", "exec")
    # From Python 3.12 on, the table counts a comprehension's variables as the module's.
    targets = [node.target for node in ast.walk(statement) if isinstance(node, ast.comprehension)]
    local = {node.id for loop in targets for node in ast.walk(loop) if isinstance(node, ast.Name)}
    bound = {s.get_name() for s in table.get_symbols() if s.is_assigned() or s.is_imported()}
    read, scopes = set(), [table]
    for scope in scopes:
        scopes += scope.get_children()
        read |= {s.get_name() for s in scope.get_symbols() if s.is_referenced() and s.is_global()}
    return bound - local, read - local


def find_bound_names(cells):
    """Return the global names that `cells` bind."""
    return {name for node in list_statements(cells) for name in find_global_names(node)[0]}


def find_lesson_variables(cells, lesson_cells):
    """Return the variables of `lesson_cells` that `cells` read, directly or through functions."""
    variables, reads_by_function = set(), {}
    for statement in list_statements(lesson_cells):
        bound, read = find_global_names(statement)
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            reads_by_function[statement.name] = read
        elif not isinstance(statement, ast.Import | ast.ImportFrom):
            variables |= {name for name in bound if not (name.isupper() and len(name) >= 3)}
    defined, required = set(), []
    for statement in list_statements(cells):
        bound, read = find_global_names(statement)
        is_assignment = isinstance(statement, ast.Assign | ast.AugAssign)  # `X = X[:5]` reads X
        required += read - defined - (set() if is_assignment else bound)
        defined |= bound
    visited = set()
    for name in required:
        if name not in visited:
            visited.add(name)
            required += reads_by_function.get(name, ())
    return visited & variables


def make_check_cell(source, *keys):
    """Return a check cell with `source`, whose outputs store `keys`."""
    outputs = [new_output("display_data", {KEY_MIME_TYPE: encode_key(key)}) for key in keys]
    return new_code_cell(source, outputs=outputs, metadata={"tags": ["check"]})


def render_slides(notebook):
    """Return the title and Markdown of each slide of `notebook`."""
    return Deck(read_page("course/lesson.ipynb", notebook), lambda *_: None).render_slides()


def test_a_variable_read_through_a_function_is_found():
    lesson_cells = [new_code_cell("X, SIZE = 1, 2\ndef size():\n    return X + SIZE")]
    assert find_lesson_variables([new_code_cell("answer = size()")], lesson_cells) == {"X"}
    assert not find_lesson_variables([new_code_cell("X = 3\nanswer = X + SIZE")], lesson_cells)


def test_has_required_sections(cells):
    text = "\n".join(cell.source for cell in cells)
    for part in ("**Objectives.**", "**Time.**", "## Takeaways", "## Quiz", "assert "):
        assert part in text
    assert text.count("#| fig-cap:") >= 2 and text.count("<summary>Answer") >= 3
    assert {"predict", "check"} <= set(map(get_role, cells)) and len(group_exercises(cells)) >= 3


def test_scaffolding_can_be_folded(cells):
    for cell in cells:
        if cell.cell_type == "code":
            assert "Markdown(" not in cell.source, "End the cell with say(...)."
            assert not re.search(r"from cvc_nb(\.simulation)? import.*\bsimulate\b", cell.source), (
                "Import simulate from cvc_nb.teaching, which follows settings.ini."
            )
        if get_role(cell) == "assertion":
            assert DIRECTIVE.sub("", cell.source).startswith("# Check"), cell.source
        if get_role(cell) == "text":
            assert not PREDICT.search(cell.source), "Start a new cell with the prediction."


def test_only_tagged_text_mentions_sliders(cells):
    for cell in cells:
        text = get_directives(cell).get("fig-cap", "") if cell.cell_type == "code" else cell.source
        assert has_tag(cell, "sliders") or "slider" not in text.lower(), text


def test_each_exercise_has_a_starter_and_a_solution_that_passes_its_check(cells):
    for exercise in group_exercises(cells):
        roles, question = [get_role(cell) for cell in exercise], exercise[0].source[:40]
        assert re.fullmatch("exercise( starter)*( solution)+( check)*", " ".join(roles)), question
        if any(cell.cell_type == "code" for cell in exercise):
            assert "starter" in roles, question
        for cell in exercise:
            if get_role(cell) == "check":
                assert {output.data["text/plain"] for output in cell.outputs} == {"Right."}, (
                    question
                )


def test_each_check_has_a_stored_key_a_hint_and_wrong_answers(cells):
    for cell in cells:
        if get_role(cell) == "check":
            calls = [node.value for node in parse_statements(cell) if is_call_to(node, "check")]
            for call, encoded_key in zip(calls, get_encoded_keys(cell), strict=True):
                assert "wrong" in {keyword.arg for keyword in call.keywords}, cell.source
                assert decode_key(encoded_key).hint, cell.source
                assert not isinstance(call.args[0].body, ast.List | ast.Tuple), "Check each part."
            assert "wrong=" not in encode_expected_values(cell), cell.source


def test_checked_answers_do_not_depend_on_the_course_seed(cells):
    for exercise in group_exercises(cells):
        for cell in exercise:
            if get_role(cell) in ("starter", "check"):
                assert "settings." not in cell.source, cell.source


def test_student_variables_break_no_exercise_or_explorer(cells):
    lesson_cells = [cell for cell in cells if get_role(cell) not in ANSWER_ROLES]
    explorers = [[c] for c in lesson_cells if c.cell_type == "code" and "explore(" in c.source]
    for group in [*group_exercises(cells), *explorers]:
        assert not find_lesson_variables(group, lesson_cells), group[0].source[:80]


def test_starters_and_student_checks_read_no_name_that_only_a_solution_binds(cells):
    lesson_names = find_bound_names(cell for cell in cells if get_role(cell) not in ANSWER_ROLES)
    answer_names = find_bound_names(cell for cell in cells if get_role(cell) in ANSWER_ROLES)
    for exercise in group_exercises(cells):
        student_cells = [
            new_code_cell(encode_expected_values(cell)) if get_role(cell) == "check" else cell
            for cell in exercise
            if get_role(cell) != "solution"
        ]
        read = {n for node in list_statements(student_cells) for n in find_global_names(node)[1]}
        undefined = answer_names - lesson_names - find_bound_names(student_cells)
        assert not read & undefined, exercise[0].source[:40]


def test_student_check_hides_expected_values_and_names_the_wrong_part(capsys):
    source = (
        "inputs = [1, 2]\nexpected = 31415\n"
        "check(lambda: total(inputs), expected, wrong=[27182])\ncheck(lambda: count, 16180)"
    )
    cell = make_check_cell(source, AnswerKey(31415), AnswerKey(16180, "Count again."))
    student_source = encode_expected_values(cell)
    assert not re.search("31415|27182|16180|Count again", student_source)
    exec(student_source, {"total": lambda inputs: 31412 + sum(inputs), "count": 16181})
    assert capsys.readouterr().out == "total(inputs): Right.\ncount: Not yet. Count again.\n"


def test_check_without_a_stored_key_is_unchanged():
    cell = make_check_cell("check(lambda: a, 1)\ncheck(lambda: b, np.isfinite)", AnswerKey(1))
    assert encode_expected_values(cell) == cell.source


@pytest.mark.parametrize(("expected", "is_outdated"), [(1.0001, False), (1.1, True)])
def test_outdated_key_is_found(expected, is_outdated):
    stored, executed = (
        new_notebook(cells=[make_check_cell("check(lambda: a, a)", AnswerKey(value))])
        for value in (1.0, expected)
    )
    assert bool(find_outdated_checks(stored, executed)) == is_outdated


def test_slide_tags():
    def make_text_cell(source, *tags):
        return new_markdown_cell(source, metadata={"tags": list(tags)})

    result = new_code_cell("print(42)", metadata={"tags": ["fragment"]})
    result.outputs = [new_output("stream", text="42")]
    cells = [
        make_text_cell("# 1. Title\n\n> Question"),
        make_text_cell("## Section\n\nOnly on the page."),
        make_text_cell("First.\n\n## Own title\n\nSecond.", "slide-only"),
        result,
        make_text_cell("**Predict.** Omitted.", "no-slide"),
    ]
    first, second = render_slides(new_notebook(cells=cells))
    assert first == ("Section", "First.") and second[0] == "Own title"
    assert re.fullmatch(r"Second\.\s+::: \{\.fragment\}[^(]*42[^(]*:::", second[1])


def test_each_prediction_on_a_slide_is_followed_by_a_figure_or_fragment(notebook):
    slides = [text for _, text in render_slides(notebook)]
    for index, text in enumerate(slides):
        if PREDICT.search(text):
            following = "".join(slides[index + 1 : index + 3])
            assert "<figure>" in following or ".fragment" in text + following, text


def test_slides_cite_only_what_the_deck_shows(notebook):
    deck = "\n".join(text for _, text in render_slides(notebook))
    stated = set(re.findall(r"\*\*((?:Theorem|Proposition) \d+\.\d+)", deck))
    assert set(re.findall(r"(?:Theorem|Proposition|[Ee]xercise) \d+\.\d+", deck)) <= stated
