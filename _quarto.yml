# The site's configuration. `make docs` runs the notebooks, stages them with this file in
# _proc/site and renders them there. Paths are relative to nbs/.

website:
  # To publish your own copy, change these two lines and nothing else.
  title: "Cross-Validation with Confidence"
  site-url: ""
  # Needed only if the site is not at OWNER.github.io/REPOSITORY.
  repo-url: ""

  description: "Which models could be the best? A course and a Python package."
  favicon: assets/logo.svg
  page-navigation: true
  search: false # assets/site.html adds Pagefind's
  navbar:
    logo: assets/logo.svg
    logo-alt: "Home"
    right:
      - { text: Install, href: guide/install.ipynb }
      - { text: Course, href: course/syllabus.ipynb }
      - { text: Guides, href: guide/gridsearch.ipynb }
      - { text: Reference, href: reference.ipynb }
      - { text: PDF, href: course.pdf }
  # The pages, in reading order. An entry may be a pattern, and a page goes where it first matches.
  # The section that holds course/ is also the PDF. Pages under reference/ come from docstrings.
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - section: Course
        contents:
          - course/syllabus.ipynb
          - course/0[1-3]_*.ipynb
          - course/primer.ipynb
          - course/[0-9]*.ipynb
          - course/glossary.ipynb
          - course/references.ipynb
          - course/*.ipynb
      - section: Guides
        contents:
          - guide/install.ipynb
          - guide/gridsearch.ipynb
          - guide/own_losses.ipynb
          - guide/reading.ipynb
          - guide/groups.ipynb
          - guide/nested.ipynb
          - guide/time_series.ipynb
          - guide/backtest*.ipynb
          - guide/leaderboard*.ipynb
          - guide/many_datasets.ipynb
          - guide/scores.ipynb
          - guide/families*.ipynb
          - guide/expensive*.ipynb
          - guide/keeping*.ipynb
          - guide/optuna*.ipynb
          - guide/monitoring.ipynb
          - guide/budget.ipynb
          - guide/fast_paths.ipynb
          - guide/large.ipynb
          - guide/dask.ipynb
          - guide/publish.ipynb
          - guide/grading.ipynb
          - guide/*.ipynb
      - section: Reference
        contents:
          - reference.ipynb
          - reference/*.ipynb
      - section: How it works
        contents:
          - library/overview.ipynb
          - { section: Core, contents: [library/core/*.ipynb] }
          - { section: Inference, contents: [library/inference/*.ipynb] }
          - { section: Scoring, contents: [library/scoring/*.ipynb] }
          - { section: Fast paths, contents: [library/paths/*.ipynb] }
          - { section: Fitting, contents: [library/fitting/*.ipynb] }
          - { section: Search, contents: [library/search/*.ipynb] }
          - { section: Sequential tests, contents: [library/sequential/*.ipynb] }
          - { section: Storage, contents: [library/storage/*.ipynb] }
          - { section: For the course, contents: [library/course/*.ipynb] }
          - { section: "*", contents: [library/*/*.ipynb] } # one for each other directory
          - library/*.ipynb

# Read by tools/site.py, and not passed to Quarto.
course:
  # Keywords that raise a page in the search results.
  search-first:
    complexity: guide/gridsearch.html
    regret: guide/reading.html
    p value: guide/reading.html
    p-value: guide/reading.html
    group k fold: guide/groups.html
    k fold: course/holdout.html
  # Former addresses, and where they lead. A library page that kept its name needs no entry.
  moved:
    library/influence.html: library/scoring/jackknife.html
    library/fitting/recipe.html: library/fitting/candidates.html
    library/fitting/judging.html: library/fitting/evaluation.html
    library/fitting/identity.html: library/fitting/hashing.html
    library/fitting/store.html: library/fitting/disk_cache.html
    library/fitting/ahead.html: library/fitting/speculation.html
    library/fitting/record.html: library/fitting/cv_results.html
    library/fitting/fitting.html: library/fitting/fitter.html
    library/inference/allowance.html: library/inference/variance_correction.html
    library/inference/correction.html: library/inference/calibration.html
    library/inference/chain.html: library/inference/candidate_ordering.html
    library/inference/evidence.html: library/inference/pvalues.html
    library/scoring/stand_in.html: library/scoring/stubs.html
    library/scoring/black_box.html: library/scoring/custom.html
    library/scoring/recognition.html: library/scoring/closed_forms.html
    library/search/evaluate.html: library/search/cross_validation.html
    library/search/results.html: library/search/results_table.html
    library/search/choice.html: library/search/selection.html
    library/search/fitted.html: library/search/search.html
    library/course/migration.html: library/storage/migrations.html
    library/course/pickles.html: library/storage/pickles.html
    library/correction.html: library/inference/calibration.html
    library/evidence.html: library/inference/pvalues.html
    library/fitting.html: library/fitting/fitter.html
    library/choice.html: library/search/selection.html
    library/result.html: library/inference/result.html
  slides:
    revealjs:
      theme: [default, ../assets/slides.scss]
      html-math-method: { method: katex, url: ../assets/katex/ }
      html-table-processing: none
      syntax-highlighting: a11y
      width: 1200
      scrollable: true
      slide-number: true
      auto-stretch: false
      code-line-numbers: false

project:
  type: website
  resources: [assets/katex/, downloads/, course.pdf]

# Markdown as Jupyter reads it.
from: markdown+lists_without_preceding_blankline+gfm_auto_identifiers-fancy_lists-example_lists-citations-subscript-superscript-raw_tex-yaml_metadata_block-simple_tables-multiline_tables
filters: [assets/site.lua]
search: false # Quarto's own index would hold the solutions

format:
  html:
    # The named themes and the default maths would load files from other hosts.
    theme: [default, assets/site.scss]
    html-math-method: { method: katex, url: /assets/katex/ }
    html-table-processing: none
    syntax-highlighting: a11y
    toc: true
    toc-depth: 2
    code-copy: hover
    code-overflow: wrap
    include-in-header: assets/site.html
    grid: { sidebar-width: 250px, body-width: 920px, margin-width: 180px, gutter-width: 1em }
