PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/installed
# OpenCV with its BOW classes, apart from the build that bowdist uses.
CONTRIB := $(VENV)/contrib
SYNTHETIC := runs/synthetic
DATA ?= $(SYNTHETIC)
BENCHMARKS ?= kernels codebook commands corpora recipes shares

.PHONY: demo test lint bench constraints

demo: $(READY)
ifeq ($(DATA),$(SYNTHETIC))
	$(BIN)/python -m bowdist.corpus.synthetic $(SYNTHETIC)
endif
	$(BIN)/bowdist train "$$DATA" --out "runs/demo-$$(basename "$$DATA")" --prefect

demo: export DATA := $(DATA)

# The processes outnumber the cores, and idle BLAS threads would spin.
test: $(READY)
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Set to work round old BLAS builds, these variables would slow the peers.
bench: $(READY)
	$(if $(filter $(SYNTHETIC),$(DATA)),$(error name real images: make bench DATA=folder))
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[bench]"
	$(BIN)/pip install --quiet --upgrade --no-deps --target $(CONTRIB) \
	  $$(sed -n s/^opencv-python/opencv-contrib-python/p constraints.txt)
	for name in $(BENCHMARKS); do \
	  case $$name in kernels|codebook) path=$(CONTRIB);; *) path=;; esac; \
	  PYTHONPATH=$$path env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks.$$name "$(DATA)" || exit; \
	done

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# Pins what the environment now holds.
constraints:
	$(BIN)/pip freeze --exclude-editable > constraints.txt
