"""Opens local pages in a headless Firefox, over the WebDriver protocol.

The tests need a few of its commands, and Selenium would have to join environment.yml for them.
"""

import contextlib
import json
import os
import re
import signal
import subprocess
import urllib.request
from pathlib import Path

DEV = Path(__file__).resolve().parents[2] / "dev"
DEADLINE_SECONDS = 120
ELEMENT_KEY = "element-6066-11e4-a52e-4f735466cecf"
ARROW_DOWN = "\ue015"

PREFERENCES = {
    # Firefox calls its makers when it starts. With no names resolved, it reaches nobody.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.connectivity-service.enabled": False,
    "network.captive-portal-service.enabled": False,
}


def post(url, body=None):
    data = json.dumps(body or {}).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(request, timeout=DEADLINE_SECONDS) as response:
        return json.load(response)["value"]


class Browser:
    def __init__(self, session):
        self._session = session

    def open(self, path):
        post(f"{self._session}/url", {"url": path.as_uri()})

    def evaluate(self, expression, *arguments):
        """The value of some JavaScript, once any promise is settled."""
        body = {"script": f"return {expression}", "args": arguments}
        return post(f"{self._session}/execute/sync", body)

    def texts(self, selector):
        script = "[...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"
        return self.evaluate(script, selector)

    def text(self, selector):
        (text,) = self.texts(selector)
        return text

    def click(self, selector):
        post(f"{self._element(selector)}/click")

    def type(self, selector, text):
        post(f"{self._element(selector)}/value", {"text": text})

    def _element(self, selector):
        found = post(f"{self._session}/element", {"using": "css selector", "value": selector})
        return f"{self._session}/element/{found[ELEMENT_KEY]}"


@contextlib.contextmanager
def firefox(home):
    """A Browser that writes only under `home`."""
    prefix = Path(subprocess.check_output([DEV, "browser"], text=True).strip())
    environment = {
        "HOME": str(home),
        "TMPDIR": str(home),
        "PATH": os.environ["PATH"],
        "LD_LIBRARY_PATH": str(prefix / "lib"),
    }
    command = [prefix / "bin/geckodriver", "--port", "0", "--websocket-port", "0"]
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as driver:
        try:
            address = re.search(r"Listening on (\S+)", driver.stdout.readline())[1]
            options = {
                "binary": str(prefix / "bin/FirefoxApp/firefox"),
                "args": ["-headless", "-width", "1400", "-height", "1000"],
                "prefs": PREFERENCES,
            }
            wanted = {"capabilities": {"alwaysMatch": {"moz:firefoxOptions": options}}}
            session = post(f"http://{address}/session", wanted)["sessionId"]
            yield Browser(f"http://{address}/session/{session}")
        finally:
            os.killpg(driver.pid, signal.SIGKILL)
