"""A headless Chromium that can reach nothing but 127.0.0.1."""

import os
import shutil
import time

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

PATIENCE = 30  # seconds


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.add_argument("--headless")
        options.add_argument("--disable-gpu")
        options.add_argument("--hide-scrollbars")
        options.add_argument("--disable-dev-shm-usage")
        options.add_argument("--no-proxy-server")
        options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")  # it does not start as root otherwise
        options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
        service = Service(shutil.which("chromedriver"))
        self.driver = webdriver.Chrome(service=service, options=options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.driver.quit()

    def emulate(self, width=1200, height=800, scheme="light"):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def open(self, port, address=""):
        self.driver.get(f"http://127.0.0.1:{port}/#{address}")

    def go(self, address):
        self.evaluate("location.hash = arguments[0]", address)

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def until(self, condition):
        """Returns the condition's first true value."""
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            assert time.monotonic() < deadline, self.evaluate("document.body.innerText")
            time.sleep(0.02)
        return value

    def find(self, selector):
        return self.until(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector))[0]

    def texts(self, selector):
        nodes = "[...document.querySelectorAll(arguments[0])]"
        return self.evaluate(f"{nodes}.map((node) => node.textContent)", selector)

    def sees(self, selector, text):
        self.until(lambda: any(text in found for found in self.texts(selector)))

    def facts(self, *wanted):
        """The labelled values on the page, once those are among them."""
        self.until(lambda: set(wanted) <= set(self.texts("dt")))
        pairs = self.texts("dt, dd")
        return dict(zip(pairs[::2], pairs[1::2], strict=True))

    def type(self, selector, *keys):
        """In place of what is there."""
        self.find(selector).send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.BACKSPACE, *keys)

    def paste(self, selector, text):
        fill = "(arguments[0].value = arguments[1], arguments[0].dispatchEvent(new Event('input')))"
        self.evaluate(fill, self.find(selector), text)

    def press(self, label):
        """A button, from the keyboard."""
        path = f"//button[.='{label}' and not(ancestor-or-self::*[@hidden])]"
        self.until(lambda: self.driver.find_elements(By.XPATH, path))[0].send_keys(Keys.ENTER)

    def complaints(self):
        """Exceptions and breaches of the policy since the last call. A 4xx is not one."""
        return [
            entry["message"]
            for entry in self.driver.get_log("browser")
            if entry["source"] != "network" or "/console/" in entry["message"]
        ]
