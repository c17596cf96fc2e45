PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# More workers than two cores, since many tests wait for a server.
PYTEST := $(BIN)/pytest --numprocesses 3 --dist loadfile

.PHONY: test test-release programs lint demo bench live live-plan live-upgrade generate pins
.PHONY: dist publish-image publish-chart publish-release

test: lint programs  ## Lint, type-check and test
	$(PYTEST) -m "not release" $(PYTEST_ARGS)

test-release: programs  ## The slow checks: every way to install, the lowest dependencies, the demo and the benchmark
	$(PYTEST) -m release $(PYTEST_ARGS)

programs: $(INSTALLED)  ## Fetch the servers and tools that the tests run
	$(BIN)/python -m tests.lab.programs

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(INSTALLED)  ## Play incidents on a real API server
	@exec $(BIN)/python -m tests.demo

bench: $(INSTALLED)  ## Measure at 500 and 5,000 nodes
	@exec $(BIN)/python -m tests.bench $(BENCH_ARGS)

live: $(INSTALLED)  ## Play stories beside the real Karpenter; needs KARPENTER and KARPENTER_SOURCE
	@exec $(BIN)/python -m tests.live $(LIVE_ARGS)

live-plan: $(INSTALLED)  ## Have the real Karpenter judge the edits that `plan` is tested with; needs the same
	@exec $(BIN)/python -m tests.live.plan_edits "$(KARPENTER)" "$(KARPENTER_SOURCE)" $(LIVE_ARGS)

live-upgrade: $(INSTALLED)  ## Have it judge a planned upgrade; needs OLD_KARPENTER and OLD_KARPENTER_SOURCE too
	@exec $(BIN)/python -m tests.live.plan_upgrade "$(OLD_KARPENTER)" "$(OLD_KARPENTER_SOURCE)" \
		"$(KARPENTER)" "$(KARPENTER_SOURCE)" $(LIVE_ARGS)

generate: $(INSTALLED)  ## Rewrite the files that are built from code
	$(BIN)/python -m tools.version
	$(BIN)/python -m tools.reference
	$(BIN)/python -m tools.alerts
	$(BIN)/python -m tools.runbooks
	$(BIN)/python -m tools.dashboards
	$(BIN)/python -m tools.examples

dist: $(INSTALLED)  ## Build the wheel, the chart and the release notes into dist/; needs GITHUB_REPOSITORY
	$(BIN)/python -m tools.release $@

publish-image publish-chart publish-release: $(INSTALLED)  ## Push to the repository's packages and releases
	$(BIN)/python -m tools.release $@

pins:  ## Resolve pyproject.toml again; needs uv
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate pyproject.toml --extra dev -o requirements/dev.txt
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate pyproject.toml -c requirements/dev.txt -o requirements/runtime.txt

$(INSTALLED): requirements/dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements/dev.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	@touch $@
