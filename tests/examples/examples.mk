# The examples in shell, JavaScript, R and Go. Only this target needs their interpreters.

EXAMPLES := client/examples
export GOCACHE := $(abspath build/go-cache)

.PHONY: test-examples vet-examples

test-examples: ## vet and run the examples in shell, JavaScript, R and Go
	@deploy/install-deps.sh build test examples
	@$(MAKE) --silent $(BUILD)/tensord $(BUILD)/tests/arm vet-examples
	TENSORD=$(BUILD)/tensord PYTHONPATH=tests/api $(PYTHON) -B -m pytest -q -p no:cacheprovider \
		tests/examples $(PYTEST_ARGS)

vet-examples:
	shfmt -d -i 4 $(EXAMPLES)/loan.sh
	shellcheck $(EXAMPLES)/loan.sh
	node --check $(EXAMPLES)/option.mjs
	Rscript tests/examples/vet.R $(EXAMPLES)/logistic.R
	! gofmt -d $(EXAMPLES)/arm.go 2>&1 | grep .
	go vet $(EXAMPLES)/arm.go

$(BUILD)/tests/arm: $(EXAMPLES)/arm.go
	go build -o $@ $<
