# Each tests/fuzz/fuzz_*.c is one libFuzzer target. docs/testing.md has the rest.

SECONDS ?= 60
TARGETS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(sort $(wildcard tests/fuzz/fuzz_*.c)))

# Adding 0 to NULL, as a walk over an empty list does, is harmless, yet clang counts it an overflow.
FUZZ_SANITIZERS = $(SANITIZERS) -fno-sanitize=pointer-overflow

.PHONY: fuzz

# gcc defines __SANITIZE_ADDRESS__ by itself, and clang does not. The kernels are not optimised, as
# clang 14 never finishes unrolling their sanitized loops.
fuzz: ## fuzz the parsers, the planner and the router (SECONDS=... each, TARGETS=... to choose)
	@deploy/install-deps.sh build fuzz
	@$(MAKE) --silent --keep-going $(TARGETS:%=$(BUILD)/fuzz/%.fuzzed) BUILD=$(BUILD)/fuzz \
		CC=clang CXX=clang++ BLAS= ISAS=portable SANITIZE='$(FUZZ_SANITIZERS)' \
		KERNEL_LEVEL='-O0 -fno-sanitize=undefined' CFLAGS='-O1 -gline-tables-only $$(COVERAGE)' \
		CPPFLAGS=-D__SANITIZE_ADDRESS__

# Inner loops have nothing to teach the fuzzer, and would take most of its time.
COVERAGE = $(if $(filter core/kernel/% core/base/% tests/%,$<),,-fsanitize=fuzzer-no-link)

$(BUILD)/tests/fuzz/%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(BUILD)/obj/tests/fuzz/fuzz.o \
		$(BUILD)/obj/tests/fuzz/properties.o $(addprefix $(BUILD)/,libserver.a libproto.a libtensord.a)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer -Wl,--wrap=td_arena_alloc -o $@ $^ \
		$(SERVER_LIBS) $(PROTO_LIBS) $(CORE_LIBS)

$(BUILD)/%.fuzzed: $(BUILD)/tests/fuzz/%
	@mkdir -p $(BUILD)/$*/corpus
	FUZZ_SOW=$(BUILD)/$* $< $(BUILD)/$*/corpus -dict=$(BUILD)/$*/dictionary \
		-artifact_prefix=$(BUILD)/$*/ -max_total_time=$(SECONDS) -max_len=4096 -timeout=60 \
		-malloc_limit_mb=64 >$(BUILD)/$*/log 2>&1 || { grep -v '^#[0-9]' $(BUILD)/$*/log; exit 1; }
	echo "$*: $$(tail -n 1 $(BUILD)/$*/log)"
