# Each tests/unit/*/test_*.c is one cmocka program.

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(sort $(wildcard tests/unit/*/test_*.c)))
UNIT_SUPPORT := $(call objects,tests/unit/support)

.PHONY: test-unit
test-unit: $(UNIT_TESTS) ## run the C tests
	@status=0; for test in $^; do $$test || status=1; done; exit $$status

$(BUILD)/libsupport.a: $(UNIT_SUPPORT)

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/libsupport.a $(BUILD)/libtensord.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ -lcmocka $(CORE_LIBS)

$(BUILD)/tests/unit/ops/test_catalogue: $(addprefix $(BUILD)/obj/tests/unit/ops/,test_catalogue.o \
		samples.o trial.o) $(BUILD)/libsupport.a $(BUILD)/libtensord.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ -lcmocka $(CORE_LIBS)

$(BUILD)/tests/unit/proto/%: $(BUILD)/obj/tests/unit/proto/%.o \
		$(addprefix $(BUILD)/,libsupport.a libproto.a libtensord.a)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ -lcmocka $(PROTO_LIBS) $(CORE_LIBS)

$(BUILD)/tests/unit/server/%: $(BUILD)/obj/tests/unit/server/%.o \
		$(addprefix $(BUILD)/,libsupport.a libserver.a libproto.a libtensord.a)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ -lcmocka $(SERVER_LIBS) $(PROTO_LIBS) $(CORE_LIBS)
