"""Release and grade the assignments with nbgrader: `python -m tools.grading release|grade`.

The guide on graded work describes the templates, the directories and the CSV file.
"""

import argparse
import csv
import hashlib
import os
import re
import runpy
import secrets
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat
import numpy as np
from nbgrader.api import Gradebook, MissingEntry
from nbgrader.apps import NbGraderAPI
from traitlets.config import Config

from tools.notebooks import ROOT

TEMPLATE_DIRECTORY = ROOT / "assignments"
CELL_TIMEOUT = 30  # seconds
MIN_SECRET_SEED_LENGTH = 16
CSV_COLUMNS = ["student", "assignment", "score", "max_score", "status", "failed_tests"]
_PLACEHOLDER = re.compile(r'SEEDED\["(\w+)"\]')


def _make_api(course_directory: Path, timeout: int = CELL_TIMEOUT) -> NbGraderAPI:
    """Return nbgrader's API for `course_directory`, with a cell `timeout` in seconds."""
    # nbgrader runs the alembic command, which is not on PATH unless the environment is activated.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    config = Config()
    config.CourseDirectory.root = str(course_directory.resolve())
    config.Execute.timeout = timeout
    # A skipped test raises no error and would earn its points, so no tag may skip a cell.
    config.Execute.skip_cells_with_tag = secrets.token_hex()
    # By default, a warning or a progress bar on stderr fails a test.
    config.IgnorePattern.enabled = True
    config.IgnorePattern.pattern = "(?s)."
    return NbGraderAPI(config=config, log_level="ERROR")


def instantiate_template(template: Path, seed: str, output_directory: Path) -> None:
    """Write the notebook `template` and its data for `seed` to `output_directory`.

    `generate_data(rng)`, in the .py file beside `template`, returns the tables by file name and
    the values that replace each `SEEDED["name"]` in the notebook.
    """
    digest = hashlib.sha256(f"{template.stem}:{seed}".encode()).digest()
    generate_data = runpy.run_path(str(template.with_suffix(".py")))["generate_data"]
    tables, values = generate_data(np.random.default_rng(int.from_bytes(digest)))
    notebook = nbformat.read(template, as_version=4)
    for cell in notebook.cells:
        cell.source = _PLACEHOLDER.sub(lambda match: repr(values[match[1]]), cell.source)
    output_directory.mkdir(parents=True)
    nbformat.write(notebook, output_directory / template.name)
    for filename, table in tables.items():
        table.to_csv(output_directory / filename, index=False, float_format="%.8g")


def release_assignments(
    course_directory: Path, seed: str, template_directory: Path = TEMPLATE_DIRECTORY
) -> None:
    """Create `course_directory`, with each assignment of `template_directory` for `seed`.

    The students' copies go to release/, and the versions with solutions and tests to source/.
    """
    if course_directory.exists() and any(course_directory.iterdir()):
        raise SystemExit(
            f"{course_directory} is not empty, and may hold the tests for copies that students "
            "already have. Pass another --course-directory, or remove it."
        )
    templates = sorted(template_directory.glob("*.ipynb"))
    if not templates:
        raise SystemExit(f"--templates={template_directory} contains no .ipynb file.")
    with tempfile.TemporaryDirectory() as temporary_directory:
        staging_directory = Path(temporary_directory)
        api = _make_api(staging_directory)
        for template in templates:
            instantiate_template(template, seed, staging_directory / "source" / template.stem)
            result = api.generate_assignment(template.stem)
            if not result["success"]:
                raise SystemExit(f"{result['log']}\nnbgrader could not release {template.name}.")
        (staging_directory / "seed.txt").write_text(seed + "\n", "utf-8")
        shutil.copytree(staging_directory, course_directory, dirs_exist_ok=True)


def find_submissions(directory: Path, assignments: list[str]) -> dict[str, dict[str, Path]]:
    """Return each student's notebooks by assignment, from `directory`/STUDENT/**/ASSIGNMENT.ipynb.

    A notebook that is not named after one of `assignments` is reported on stderr.
    """
    if not directory.is_dir():
        raise SystemExit(f"The submissions directory {directory} does not exist.")
    submissions: dict[str, dict[str, Path]] = {
        path.name: {} for path in sorted(directory.glob("[!._]*")) if path.is_dir()
    }
    for path in sorted(directory.rglob("*.ipynb")):
        student, *subpath = parts = path.relative_to(directory).parts
        if any(part.startswith((".", "__MACOSX")) for part in parts):
            continue
        if not subpath or student not in submissions or path.stem not in assignments:
            print(f"Ignored {path}: expected STUDENT/ASSIGNMENT.ipynb.", file=sys.stderr)
        elif re.search(r"[*?[]", student):  # nbgrader uses the name as a glob pattern
            raise SystemExit(f"Rename {directory / student}: a name must not contain *, ? or [.")
        elif (duplicate := submissions[student].setdefault(path.stem, path)) != path:
            raise SystemExit(f"Both {duplicate} and {path} are submissions. Remove one.")
    if not any(submissions.values()):
        raise SystemExit(
            f"{directory} has no STUDENT/ASSIGNMENT.ipynb, with ASSIGNMENT in {assignments}."
        )
    return submissions


def _iter_grades(gradebook: Gradebook, assignment: str, student: str) -> Iterator[Any]:
    """Yield the grade in `gradebook` of each test that `student` has for `assignment`."""
    try:
        submission = gradebook.find_submission(assignment, student)
    except MissingEntry:
        return
    for notebook in submission.notebooks:
        yield from notebook.grades


def _grade_notebook(api: NbGraderAPI, student: str, notebook: Path) -> dict[str, Any]:
    """Have `api` grade the `notebook` of `student`, and return its columns of the CSV file."""
    course_directory, assignment = Path(api.coursedir.root), notebook.stem
    # Only the notebook is copied, so that a submitted module cannot replace a library.
    submitted_directory = course_directory / "submitted" / student / assignment
    submitted_directory.mkdir(parents=True, exist_ok=True)
    (submitted_directory / notebook.name).write_bytes(notebook.read_bytes())
    with api.gradebook as gradebook:  # a test that no longer runs must not keep its old score
        for grade in _iter_grades(gradebook, assignment, student):
            grade.auto_score = 0
        gradebook.db.commit()
    result = api.autograde(assignment, student)
    if not result["success"]:
        log_file = submitted_directory.with_suffix(".log")
        log_file.write_text(result["log"], "utf-8")
        print(f"Could not run {notebook}. See {log_file}.", file=sys.stderr)
        return {"status": "error"}
    executed_file = course_directory / "autograded" / student / assignment / notebook.name
    cells = nbformat.read(executed_file, as_version=4).cells
    errors = {output.get("ename") for cell in cells for output in cell.get("outputs", [])}
    with api.gradebook as gradebook:
        grades = list(_iter_grades(gradebook, assignment, student))
        return {
            "score": sum(grade.score for grade in grades),
            "status": "timeout" if "CellTimeoutError" in errors else "graded",
            "failed_tests": " ".join(sorted(g.name for g in grades if g.score < g.max_score)),
        }


def grade_submissions(
    course_directory: Path,
    submissions_directory: Path,
    output_file: Path,
    timeout: int = CELL_TIMEOUT,
) -> None:
    """Grade `submissions_directory` with the tests in `course_directory`, to CSV `output_file`.

    A cell is interrupted after `timeout` seconds. Each student gets one row for each assignment
    that any student submitted.
    """
    if timeout < 1:
        raise SystemExit(f"--timeout must be at least 1 second, got {timeout}.")
    if not (course_directory / "gradebook.db").is_file():
        raise SystemExit(f"{course_directory} has no gradebook.db. Run `release` first.")
    api = _make_api(course_directory, timeout)
    with api.gradebook as gradebook:
        max_scores = {assignment.name: assignment.max_score for assignment in gradebook.assignments}
    submissions = find_submissions(submissions_directory, sorted(max_scores))
    assignments = sorted({name for notebooks in submissions.values() for name in notebooks})
    output_file.parent.mkdir(parents=True, exist_ok=True)
    rows = []
    for student, notebooks in submissions.items():
        for name in assignments:
            row = {"student": student, "assignment": name, "max_score": max_scores[name]}
            row |= {"score": 0.0, "status": "missing"}
            if name in notebooks:
                row |= _grade_notebook(api, student, notebooks[name])
            print("{student}, {assignment}: {score:g}/{max_score:g}, {status}".format(**row))
            rows.append(row)
    with output_file.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, CSV_COLUMNS)
        writer.writeheader()
        writer.writerows(rows)


def main(argv: list[str] | None = None) -> None:
    """Run the command in `argv`, by default that of the command line."""
    parser = argparse.ArgumentParser("python -m tools.grading", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    release = commands.add_parser("release", help="make the students' copies")
    release.add_argument("--seed", help="any secret text (default: random)")
    release.add_argument(
        "--templates", type=Path, default=TEMPLATE_DIRECTORY, help="default: assignments/"
    )
    grade = commands.add_parser("grade", help="grade a directory of submissions to a CSV file")
    grade.add_argument("submissions", type=Path, help="holds STUDENT/ASSIGNMENT.ipynb")
    grade.add_argument("--output", type=Path, help="default: grades.csv in the course directory")
    grade.add_argument("--timeout", type=int, default=CELL_TIMEOUT, help="seconds for each cell")
    for command in (release, grade):
        command.add_argument(
            "--course-directory", type=Path, default=ROOT / "grading", help="default: grading/"
        )
    arguments = parser.parse_args(argv)
    course_directory = arguments.course_directory
    if arguments.command == "release":
        seed = secrets.token_hex(16) if arguments.seed is None else arguments.seed
        release_assignments(course_directory, seed, arguments.templates)
        if len(seed) < MIN_SECRET_SEED_LENGTH:
            print(
                f"Warning: a student can find --seed={seed!r} by trial, and with it every answer. "
                "Omit --seed for a random one.",
                file=sys.stderr,
            )
        print(f"Hand out the directories in {course_directory / 'release'}, and nothing else.")
    else:
        output_file = arguments.output or course_directory / "grades.csv"
        grade_submissions(course_directory, arguments.submissions, output_file, arguments.timeout)
        print(f"Wrote {output_file}")


if __name__ == "__main__":
    main()
