# The console, in headless Chromium.

CONSOLE_PYTHON = TENSORD=$(BUILD)/tensord PYTHONPATH=tests/api $(PYTHON) -B

.PHONY: test-console console-picture

test-console: $(BUILD)/tensord ## test the console in a browser (PYTEST_ARGS=... to choose)
	@deploy/install-deps.sh test console
	$(CONSOLE_PYTHON) -m pytest -q -p no:cacheprovider tests/console $(PYTEST_ARGS)

console-picture: $(BUILD)/tensord ## take docs/console.png again
	@deploy/install-deps.sh test console
	$(CONSOLE_PYTHON) tests/console/picture.py docs/console.png
