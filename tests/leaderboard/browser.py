"""Headless Chromium, driven through ChromeDriver's WebDriver protocol."""

import base64
import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import requests

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
]


def is_installed():
    return bool(shutil.which("chromium") and shutil.which("chromedriver"))


class Browser:
    def __init__(self, address):
        self.address, self.http = address, requests.Session()
        self.http.trust_env = False

    def post(self, path, **body):
        answer = self.http.post(self.address + path, json=body, timeout=120)
        assert answer.ok, answer.text
        return answer.json()["value"]

    def open(self, path, width=1280, height=900):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.post("/goog/cdp/execute", cmd="Emulation.setDeviceMetricsOverride", params=size)
        self.post("/url", url=path.as_uri())

    def evaluate(self, expression, *arguments):
        return self.post("/execute/sync", script=f"return {expression}", args=arguments)

    def texts(self, selector):
        """Of the elements that can be seen."""
        found = "[...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
        return self.evaluate(f"{found}.map(e => e.textContent)", selector)

    def click(self, selector):
        self.post(f"{self._element(selector)}/click")

    def type(self, selector, text):
        self.post(f"{self._element(selector)}/value", text=text)

    def errors(self):
        return [
            e["message"] for e in self.post("/se/log", type="browser") if e["level"] == "SEVERE"
        ]

    def screenshot(self):
        shot = self.post("/goog/cdp/execute", cmd="Page.captureScreenshot", params={})
        return base64.b64decode(shot["data"])

    def _element(self, selector):
        (element,) = self.post("/element", using="css selector", value=selector).values()
        return f"/element/{element}"


@contextmanager
def chromium():
    # Chromium's sandbox refuses to start as root.
    flags = [*FLAGS, *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    options = {"goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags}}
    with subprocess.Popen(
        ["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True
    ) as driver:
        try:
            lines = (re.search(r"successfully on port (\d+)", line) for line in driver.stdout)
            browser = Browser(f"http://127.0.0.1:{next(filter(None, lines))[1]}/session")
            session = browser.post("", capabilities={"alwaysMatch": options})
            browser.address += f"/{session['sessionId']}"
            try:
                yield browser
            finally:
                browser.http.delete(browser.address, timeout=60)
        finally:
            driver.terminate()
