# `make site` builds the manual into site/. scripts/site_hook.py adds the files outside docs/ to it.
site_name: lipschitz
docs_dir: docs
strict: true
use_directory_urls: false
hooks: [scripts/site_hook.py]
theme:
  name: mkdocs
  highlightjs: false
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: README.md
  - Tutorial: docs/tutorial.md
  - How to:
      - Compare constraints: docs/compare.md
      - Choose lambda: docs/choosing-lambda.md
      - Read the losses, and stop: docs/losses.md
      - Use your own data: docs/own-data.md
      - Write a constraint: docs/constraints.md
      - Design an experiment: docs/experiments.md
      - Work from Python: docs/python.md
      - Audit your own loop: docs/aggregation.md
      - Use a TPU or GPUs: docs/devices.md
      - Run a long study: docs/long-studies.md
      - Share a study: docs/sharing.md
  - Reference:
      - Commands: docs/reference/commands.md
      - Settings: docs/reference/settings.md
      - Python names: docs/reference/python.md
      - Columns: docs/reference/columns.md
      - The report: docs/reports.md
      - The HTML report: docs/html-report.md
      - The study folder: docs/study-format.md
      - Glossary: docs/reference/glossary.md
  - Explanations:
      - Findings: docs/findings.md
      - Measures: docs/measures.md
      - Statistics: docs/statistics.md
      - Known answers: docs/known-answers.md
      - Performance: docs/performance.md
      - Architecture: docs/architecture.md
  - Contributing: CONTRIBUTING.md
  - Changelog: CHANGELOG.md
