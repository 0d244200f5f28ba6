"""Debian's Firefox, over WebDriver BiDi, with the few methods of a Playwright page that the tests use.

Playwright itself drives only its own build of Firefox.
"""

import json
import subprocess
import time
from contextlib import contextmanager
from itertools import count

from websockets.sync.client import connect

# It has no use for any host but this machine.
PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0}

# BiDi cannot choose a folder, so its files are handed over as the browser would.
CHOOSE_FOLDER = """([selector, contents]) => {
  const files = Object.entries(contents).map(([path, data]) =>
    Object.defineProperty(new File([Uint8Array.from(data)], "file"), "webkitRelativePath", { value: path }));
  const input = Object.defineProperty(document.querySelector(selector), "files", { value: files });
  input.dispatchEvent(new Event("change"));
}"""


class FirefoxPage:
    def __init__(self, socket):
        self._socket, self._ids = socket, count()
        self.keyboard = self
        self.errors = []
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._context = self._send("browsingContext.create", type="tab")["context"]

    def _send(self, method, **params):
        number = next(self._ids)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(timeout=300))).get("id") != number:
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def _run(self, expression):
        target = {"context": self._context}
        done = self._send("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert done["type"] == "success", done["exceptionDetails"]["text"]
        return done["result"]

    def goto(self, url):
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def set_viewport_size(self, size):
        self._send("browsingContext.setViewport", context=self._context, viewport=size)

    def evaluate(self, function, argument=None):
        called = f"Promise.resolve(({function})({json.dumps(argument)}))"
        return json.loads(self._run(f"{called}.then((value) => JSON.stringify(value ?? null))")["value"])

    def set_input_files(self, selector, path):
        if path.is_dir():
            files = {
                file.relative_to(path.parent).as_posix(): list(file.read_bytes())
                for file in path.rglob("*")
                if file.is_file()
            }
            self.evaluate(CHOOSE_FOLDER, [selector, files])
            return
        element = {"sharedId": self._run(f"document.querySelector({selector!r})")["sharedId"]}
        self._send("input.setFiles", context=self._context, element=element, files=[str(path)])

    def focus(self, selector):
        self._run(f"document.querySelector({selector!r}).focus()")

    def press(self, key):
        presses = [{"type": kind, "value": {"Tab": "\ue004"}[key]} for kind in ("keyDown", "keyUp")]
        keyboard = {"type": "key", "id": "keyboard", "actions": presses}
        self._send("input.performActions", context=self._context, actions=[keyboard])


@contextmanager
def firefox_page(program, profile):
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            address, deadline = profile / "WebDriverBiDiServer.json", time.monotonic() + 120
            while not (address.exists() and address.read_text().strip().endswith("}")):
                assert process.poll() is None and time.monotonic() < deadline, "Firefox did not start"
                time.sleep(0.05)
            port = json.loads(address.read_text())["ws_port"]
            with connect(
                f"ws://127.0.0.1:{port}/session", proxy=None, max_size=None, ping_interval=None
            ) as socket:
                yield FirefoxPage(socket)
        finally:
            process.terminate()
