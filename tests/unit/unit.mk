# Each tests/unit/*/test_*.c is one cmocka program.

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(sort $(wildcard tests/unit/*/test_*.c)))
UNIT_SUPPORT := $(call objects,tests/unit/support)

.PHONY: test-unit
test-unit: $(UNIT_TESTS:%=%.run) ## run the C tests

$(BUILD)/tests/%.run: $(BUILD)/tests/%
	$(EMULATOR) $<

$(BUILD)/libsupport.a: $(UNIT_SUPPORT)

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/libsupport.a $(BUILD)/libtensord.a
	@mkdir -p $(@D)
	$(LINK) $(WRAP) -o $@ $(filter %.o,$^) $(filter %.a,$^) -lcmocka $(CORE_LIBS)

$(filter $(BUILD)/tests/unit/ops/%,$(UNIT_TESTS)): \
		$(addprefix $(BUILD)/obj/tests/unit/ops/,samples.o derive.o trial.o)
$(addprefix $(BUILD)/tests/unit/passes/test_,programs epilogues bands): \
	$(addprefix $(BUILD)/obj/tests/unit/passes/,composer.o comparison.o)
$(BUILD)/tests/unit/ops/test_out_of_memory: WRAP := -Wl,--wrap=td_arena_alloc,--wrap=td_arena_copy
$(BUILD)/tests/unit/passes/test_stopping: WRAP := -Wl,--wrap=td_proceed,--wrap=td_fuse,--wrap=td_schedule

$(BUILD)/tests/unit/proto/%: $(BUILD)/obj/tests/unit/proto/%.o \
		$(addprefix $(BUILD)/,libsupport.a libproto.a libtensord.a)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ -lcmocka $(PROTO_LIBS) $(CORE_LIBS)

$(BUILD)/tests/unit/server/%: $(BUILD)/obj/tests/unit/server/%.o \
		$(addprefix $(BUILD)/,libsupport.a libserver.a libproto.a libtensord.a)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ -lcmocka $(SERVER_LIBS) $(PROTO_LIBS) $(CORE_LIBS)
