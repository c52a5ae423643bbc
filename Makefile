PYTHON ?= python3
ADULT ?= adult.data
BIN := .venv/bin
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: quickstart test test-quick test-all test-tools tox-environments browser benchmark site reference

quickstart: .venv/.package
	$(BIN)/lipschitz run quickstart --out out/quickstart

test: test-tools
	$(BIN)/tox --skip-pkg-install

test-quick: .venv/.tox
	$(BIN)/tox -- --numprocesses=2 --dist=worksteal -m "not slow"

test-all: test-tools
	$(BIN)/tox --skip-pkg-install -- --numprocesses=2 --dist=worksteal --thorough

# Each of the two installs keeps only one core busy, so they run side by side.
test-tools:
	$(MAKE) --jobs=2 browser tox-environments

tox-environments: .venv/.tox
	$(BIN)/tox --notest

# The tests read reports with these three programs. Elsewhere than on Debian, put them on PATH.
browser:
	command -v chromium && command -v chromedriver && command -v pdftotext || { \
		$(AS_ROOT) apt-get -qq update && \
		$(AS_ROOT) apt-get -qq install --no-install-recommends chromium chromium-driver poppler-utils; \
	}

site reference: .venv/.tox
	$(BIN)/tox -e $@

# Rewrites benchmarks/results/, or a part of it, as in: make benchmark ONLY=throughput
benchmark: .venv/.tox
	ADULT=$(abspath $(ADULT)) $(BIN)/tox -e benchmarks -- $(ONLY)

# What is shipped beside a report's PDF and results. Only one has its HTML, which is large.
EXTRAS := audit.csv baselines.csv comparisons.csv
EXTRAS_quickstart := report.html
EXTRAS_stability_map := tables/settings_that_*.csv tables/warnings_foresight.csv

# Remakes a shipped report, as in: make report-quickstart
report-%: .venv/.package
	$(BIN)/lipschitz run $* --out out/$*
	mkdir -p reports/$*
	cp out/$*/report.pdf out/$*/results.csv reports/$*/
	for extra in $(addprefix out/$*/,$(EXTRAS) $(EXTRAS_$*)); do \
		if [ -f $$extra ]; then cp $$extra reports/$*/; fi; \
	done

# The league is three studies. One needs the Adult table: make report-league ADULT=adult.data
report-league: .venv/.package
	$(BIN)/lipschitz run league_adult --out out/league_adult -b "FileData.path = '$(ADULT)'"
	$(BIN)/lipschitz run league_digits --out out/league_digits
	$(BIN)/lipschitz run league_gaussians --out out/league_gaussians
	$(BIN)/lipschitz report out/league_digits out/league_gaussians out/league_adult --out out/league
	mkdir -p reports/league
	cp $(addprefix out/league/,report.pdf results.csv baselines.csv comparisons.csv figures/summary.svg) reports/league/

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.package: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.tox: | $(BIN)/python
	$(BIN)/python -m pip install --quiet "tox>=4.21"
	touch $@
