# The catalogue in docs/ops.md comes from the op list, and that in docs/onnx.md from the operators.

PAGES := $(addprefix $(BUILD)/tests/docs/,ops.md onnx.md)

.PHONY: docs lint-docs

docs: $(PAGES) ## bring the lists of ops and of ONNX operators in docs/ up to date
	@for page in $^; do cmp -s $$page docs/$${page##*/} || cp $$page docs/; done

lint-docs: $(PAGES)
	@for page in $^; do \
		diff -u docs/$${page##*/} $$page || { echo "docs/$${page##*/} is stale: run make docs"; exit 1; }; \
	done

$(BUILD)/tests/docs/%.md: $(BUILD)/tests/docs/%_page docs/%.md
	$< <docs/$*.md >$@

$(BUILD)/tests/docs/%_page: $(BUILD)/obj/tests/docs/%_page.o $(BUILD)/libproto.a $(BUILD)/libtensord.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(CORE_LIBS)
