# The API tests start daemons of their own, and fail if one does not exit cleanly.

.PHONY: test-api
test-api: $(BUILD)/tensord ## run the API tests (PYTEST_ARGS=... to choose among them)
	TENSORD=$< $(PYTHON) -B -m pytest -q -p no:cacheprovider tests/api $(PYTEST_ARGS)
