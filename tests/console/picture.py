"""Takes the README's picture of the console, and saves it under the name given."""

import sys

from browser import Browser
from harness import Daemon

with Daemon() as daemon, Browser() as browser:
    browser.emulate(1100, 616)
    browser.open(daemon.port)
    browser.sees("#results", "Gradients")
    browser.driver.save_screenshot(sys.argv[1])
