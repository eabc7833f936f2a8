# The daemon's results against PyTorch's, in the environment that the benchmarks use.

.PHONY: test-peers
test-peers: peers ## compare values and derivatives with PyTorch (PYTEST_ARGS=... to choose)
	@deploy/install-deps.sh build
	@$(MAKE) --silent $(BUILD)/tensord
	TENSORD=$(BUILD)/tensord $(PEERS)/bin/python -B -m pytest -q -p no:cacheprovider \
		-o pythonpath=tests/api tests/peers $(PYTEST_ARGS)
