# The catalogue in docs/ops.md comes from the op list.

.PHONY: docs lint-docs

docs: $(BUILD)/tests/docs/ops.md ## bring docs/ops.md up to date with the op list
	@cmp -s $< docs/ops.md || cp $< docs/ops.md

lint-docs: $(BUILD)/tests/docs/ops.md
	@diff -u docs/ops.md $< || { echo "docs/ops.md is stale: run make docs"; exit 1; }

$(BUILD)/tests/docs/ops.md: $(BUILD)/tests/docs/ops_page docs/ops.md
	$< <docs/ops.md >$@

$(BUILD)/tests/docs/ops_page: $(BUILD)/obj/tests/docs/ops_page.o $(BUILD)/libtensord.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(CORE_LIBS)
