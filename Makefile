PYTHON ?= python3
# The tests start the command hundreds of times, and each start would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint clean

# The last command names a real fault of LiteRT's int8 REDUCE_PROD, and so exits 255.
demo: .venv/demo
	.venv/bin/pytest -q specs/dynamic
	.venv/bin/tflite_comparator golden check -q golden/packages
	.venv/bin/tflite_comparator golden/packages/mobile_block_int8/mobile_block_int8.tflite
	.venv/bin/tflite_comparator specs/found/litert.mod.py --case litert_product_of_one_element_int8 || test $$? = 255

test: .venv/everything .venv/lavapipe.sh
	. .venv/lavapipe.sh && .venv/bin/pytest -q -n auto --dist worksteal

lint: .venv/everything
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

clean:
	rm -rf .venv

.venv/bin/pip:
	$(PYTHON) -m venv .venv

# A software GPU. Without micromamba there is none, and the GPU's tests use the machine's own or are skipped.
.venv/lavapipe.sh: | .venv/bin/pip
	.ci/install-lavapipe .venv/lavapipe > $@

.venv/demo: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --no-compile --editable .
	touch $@

.venv/everything: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --no-compile --editable '.[all,dev]'
	touch $@
