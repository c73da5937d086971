# Every target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: lab edit test test-slow lint export notebooks readme docs preview figures assignments grades

.venv/%.installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

# For students: copies of the lessons, in lab/. ARGS="--no-browser --port 9000" goes to Jupyter.
lab: .venv/course.installed
	$(BIN)/python -m tools.lab $(ARGS)

# For authors: the notebooks in nbs/ themselves.
edit: .venv/dev.installed
	$(BIN)/python -m tools.lab --edit $(ARGS)

test: .venv/dev.installed
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

# The long simulations that `make test` leaves out.
test-slow: .venv/dev.installed
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -m "slow and not site and not packaging"

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

export: .venv/dev.installed
	$(BIN)/nbdev-export

# Run the notebooks and store their outputs. NBS="nbs/course/03_parity.ipynb" runs just one.
notebooks: export
	$(BIN)/python -m tools.notebooks $(NBS)

readme: .venv/dev.installed
	$(BIN)/python -m tools.readme

# ARGS=--stored makes a draft from the stored outputs, and runs no notebook.
docs: .venv/dev.installed
	$(BIN)/python -m tools.site $(ARGS)

preview: .venv/dev.installed
	$(BIN)/python -m tools.site --serve $(ARGS)

# For instructors: the students' copies of the assignments, in grading/release/.
assignments: .venv/grading.installed
	$(BIN)/python -m tools.grading release $(ARGS)

# Grade SUBMISSIONS/STUDENT/ASSIGNMENT.ipynb to grading/grades.csv.
SUBMISSIONS ?= submissions
grades: .venv/grading.installed
	$(BIN)/python -m tools.grading grade "$(SUBMISSIONS)" $(ARGS)

# Measure everything on the page of figures again. TABLES="coverage" measures just one table.
figures: .venv/dev.installed .venv/bench.installed
	$(BIN)/python -m benchmarks $(TABLES)
	$(BIN)/python -m tools.notebooks nbs/guide/figures.ipynb
