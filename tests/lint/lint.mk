# Formatting and static checks. FILES names the files or folders to look at; the default is all.

FILES ?= .ci $(wildcard core proto server client tests deploy)
found = $(sort $(patsubst ./%,%,$(shell find $(FILES) -path './build' -prune -o -type f -print)))

LINT_C = $(filter %.c %.cc %.h %.cuh,$(found))
# Without the toolkit, the GPU's files are only checked as text.
LINT_UNITS = $(filter-out %.h %.cuh $(if $(HAS_CUDA),,$(CUDA_PRESENT:$(BUILD)/obj/%.o=%.c)),$(LINT_C))
LINT_PYTHON = $(filter %.py,$(found))
LINT_TYPED = $(filter-out tests/api/% tests/peers/% tests/cuda/% tests/cluster/% tests/mpi/% tests/console/% tests/openapi/% tests/python/% tests/examples/% tests/deploy/%,$(LINT_PYTHON))
LINT_SHELL = $(filter %.sh .ci/run,$(found))

LINT_TOOLS := build/lint-tools
LINT_CHECKS := $(addprefix lint-,format includes python shell warnings tidy)
# Checking the generated pages takes a whole daemon. Linting one of its sources does not start that
# build, but brings one that is there up to date.
DOCS_MAKERS = tests/docs/% $(WRITTEN_DOCS:$(BUILD)/tests/%=%) $(if $(wildcard $(BUILD)/tensord),core/% proto/% server/%)
LINT_DOCS = $(if $(filter $(DOCS_MAKERS),$(found)),lint-docs)

.PHONY: lint format lint-deps lint-objects $(LINT_CHECKS)

lint: lint-deps ## run every static check (FILES=... for some files or folders only)
	@ls -d $(FILES) >/dev/null
	@$(MAKE) --silent --keep-going --output-sync=target $(LINT_CHECKS) $(LINT_DOCS)
	@echo "lint: clean"

format: lint-deps ## format the C and the Python (FILES=... likewise)
	@$(if $(LINT_C),clang-format -i $(LINT_C))
	@$(if $(LINT_PYTHON),$(LINT_TOOLS)/bin/ruff check -q --select I --fix $(LINT_PYTHON))
	@$(if $(LINT_PYTHON),$(LINT_TOOLS)/bin/ruff format -q $(LINT_PYTHON))

lint-deps:
	@deploy/install-deps.sh build test lint
	@$(MAKE) --silent $(LINT_TOOLS)/installed

$(LINT_TOOLS)/installed: tests/lint/requirements.txt
	@echo "Installing in $(@D):" $$(cat $<)
	test -x $(@D)/bin/pip || $(PYTHON) -m venv --system-site-packages $(@D)
	$(@D)/bin/pip install -q -r $<
	touch $@

lint-format:
	$(if $(LINT_C),clang-format --dry-run -Werror $(LINT_C))

lint-includes:
	$(PYTHON) tests/lint/check_includes.py $(LINT_C)

lint-python:
	$(if $(LINT_PYTHON),$(LINT_TOOLS)/bin/ruff format -q --diff $(LINT_PYTHON))
	$(if $(LINT_PYTHON),$(LINT_TOOLS)/bin/ruff check -q $(LINT_PYTHON))
	$(if $(LINT_TYPED),$(LINT_TOOLS)/bin/mypy --no-error-summary $(LINT_TYPED))

lint-shell:
	$(if $(LINT_SHELL),shellcheck $(LINT_SHELL))

# Optimised, since many of gcc's warnings come from its optimiser.
lint-warnings:
	$(MAKE) lint-objects BUILD=$(BUILD)/lint WERROR=1 CFLAGS=-O2

ifneq ($(filter lint-objects,$(MAKECMDGOALS)),)
lint-objects: $(foreach stem,$(basename $(LINT_UNITS:%=$(BUILD)/obj/%)), \
    $(or $(filter $(stem).%,$(KERNEL_OBJECTS)),$(stem).o))
endif

# A stamp for each file that passed, so that a second run looks only at what changed.
ifneq ($(filter lint-tidy,$(MAKECMDGOALS)),)
TIDY_STAMPS := $(LINT_UNITS:%=$(BUILD)/lint/tidy/%.ok)
lint-tidy: $(TIDY_STAMPS)
-include $(TIDY_STAMPS:.ok=.d)
endif

# A kernel is checked in one variant: float32, on this machine's first vector instruction set.
TIDY_ISA := $(firstword $(ISAS_$(MACHINE)) portable)
TIDY_FLAGS = -I. -D_GNU_SOURCE $(CPPFLAGS) $(if $(filter %.cc,$<),-std=c++17,-std=c11) \
    $(if $(filter core/kernel/isa/% core/kernel/real/%,$<),-DTD_ISA=$(TIDY_ISA) $(ISA_FLAGS_$(TIDY_ISA))) \
    $(if $(filter core/kernel/real/%,$<),-DTD_REAL_BITS=32)

$(BUILD)/lint/tidy/%.ok: % .clang-tidy
	@mkdir -p $(@D)
	$(CC) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	clang-tidy --quiet $< -- $(TIDY_FLAGS) $(WARNINGS) -fno-caret-diagnostics
	touch $@
