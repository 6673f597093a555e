PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/installed
# uv finds the Python that .python-version names, or fetches it. Any Python can install uv.
OWN_UV := .uv/bin/uv
UV ?= $(or $(shell command -v uv),$(OWN_UV))
INSTALL := $(UV) pip install --quiet --compile-bytecode --python $(VENV)
# OpenCV with its BOW classes, apart from the build that bowdist uses.
CONTRIB := $(VENV)/contrib
# Packages of which only the files are read: Kubernetes's schemas, and the Dask operator's.
SCHEMAS := $(VENV)/schemas
DEPLOYMENTS ?= tests/deployments
SYNTHETIC := runs/synthetic
DATA ?= $(SYNTHETIC)
BENCHMARKS ?= kernels codebook commands corpora recipes shares

.PHONY: demo test test-slow test-deployments lint bench constraints

demo: $(READY)
ifeq ($(DATA),$(SYNTHETIC))
	$(BIN)/python -m bowdist.corpus.synthetic $(SYNTHETIC)
endif
	$(BIN)/bowdist train "$$DATA" --out "runs/demo-$$(basename "$$DATA")" --prefect

demo: export DATA := $(DATA)

# The processes outnumber the cores, and idle BLAS threads would spin.
test: $(READY)
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 -m "not slow and not deployment"

test-slow: $(READY)
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 -m slow

# As root, with the programs that docs/clusters.md names.
test-deployments: $(READY)
	$(INSTALL) --no-deps --target $(SCHEMAS) kubernetes-validate==1.37.0 dask-kubernetes==2026.3.0
	BOWDIST_SCHEMAS=$(SCHEMAS) $(BIN)/pytest -o faulthandler_timeout=3000 $(DEPLOYMENTS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Set to work round old BLAS builds, these variables would slow the peers.
bench: $(READY)
	$(if $(filter $(SYNTHETIC),$(DATA)),$(error name real images: make bench DATA=folder))
	$(INSTALL) --constraint constraints.txt --editable ".[bench]"
	$(INSTALL) --no-deps --target $(CONTRIB) \
	  $$(sed -n s/^opencv-python/opencv-contrib-python/p constraints.txt)
	for name in $(BENCHMARKS); do \
	  case $$name in kernels|codebook) path=$(CONTRIB);; *) path=;; esac; \
	  PYTHONPATH=$$path env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks.$$name "$(DATA)" || exit; \
	done

$(READY): .python-version pyproject.toml constraints.txt | $(filter $(OWN_UV),$(UV))
	$(UV) venv --quiet --clear --python $$(cat .python-version) $(VENV)
	$(INSTALL) --constraint constraints.txt --editable ".[dev]"
	touch $@

$(OWN_UV):
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv

# Pins the latest release of every library.
constraints: | $(filter $(OWN_UV),$(UV))
	$(UV) pip compile --quiet --upgrade --all-extras --no-header --no-annotate \
	  --python $$(cat .python-version) pyproject.toml --output-file constraints.txt
