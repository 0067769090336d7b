PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-lowest test-spark mutate bench calibrate clean

demo: $(VENV)/.product
	$(BIN)/bayesnorm run -c configs/bda3.yaml

# Otherwise BLAS threads spin on the cores that the other test processes need.
test test-lowest mutate: export OPENBLAS_NUM_THREADS = 1

# Many tests start a process, which compiles the package again if it finds no bytecode.
test: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m compileall -q bayesnorm
	$(BIN)/pytest -q -n auto

# The tests on the lowest versions that pyproject.toml allows.
test-lowest:
	$(PYTHON) -m venv --clear $(VENV)-lowest
	$(VENV)-lowest/bin/pip install -q -e '.[test]' \
		$$(sed -n 's/^    "\(.*\)>=\(.*\)",$$/\1==\2/p' pyproject.toml)
	$(VENV)-lowest/bin/pytest -q -n auto

# The documented SQL on Spark in local mode. It needs Java 17 or later.
test-spark:
	$(PYTHON) -m venv $(VENV)-spark
	$(VENV)-spark/bin/pip install -q -e . pyspark
	PYSPARK_PYTHON=$(abspath $(VENV))-spark/bin/python SPARK_LOCAL_IP=127.0.0.1 \
		$(VENV)-spark/bin/python tests/spark/run_query.py

mutate: $(VENV)/.test
	$(BIN)/python -B -m tests.mutation.runner $(ONLY)

# In an environment of its own, installed as a user would, with bytecode compiled.
bench:
	$(PYTHON) -m venv $(VENV)-bench
	$(VENV)-bench/bin/pip install -q '.[bench]'
	$(VENV)-bench/bin/python bench/run.py $(ONLY)

calibrate: $(VENV)/.product
	$(BIN)/python bench/calibrate.py $(SEED)

clean:
	rm -rf $(VENV) $(VENV)-lowest $(VENV)-spark $(VENV)-bench build *.egg-info

$(VENV)/.product: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.test: $(VENV)/.product
	$(BIN)/pip install -q -e '.[test]'
	touch $@
