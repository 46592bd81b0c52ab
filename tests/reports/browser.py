"""Drives headless Chromium over its DevTools pipe, with the network switched off."""

import base64
import itertools
import json
import os
import select
import subprocess
import tempfile
from pathlib import Path

_PATIENCE = 120  # Seconds.
_FLAGS = (
    "--headless --no-sandbox --disable-gpu --disable-dev-shm-usage --no-first-run "
    "--disable-background-networking --disable-component-update --disable-extensions "
    "--remote-debugging-pipe"
)


class Browser:
    def __init__(self):
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        # Chromium reads commands from descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >&2', "sh", *_FLAGS.split()]
        command += [
            "--host-resolver-rules=MAP * ~NOTFOUND",
            f"--user-data-dir={self._profile.name}",
        ]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self._ids, self._unread, self._session, self._events = itertools.count(1), b"", {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        limits = {"latency": 0, "downloadThroughput": -1, "uploadThroughput": -1}
        self.call("Network.emulateNetworkConditions", offline=True, **limits)

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], _PATIENCE)[0], "Chromium is silent"
            more = os.read(self._process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self._unread += more
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        if "method" in message:
            self._events.append(message)
        return message

    def call(self, method, **parameters):
        request = {"id": next(self._ids), "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (answer := self._receive()).get("id") != request["id"]:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def events(self, *methods):
        return [event["params"] for event in self._events if event["method"] in methods]

    def open(self, path, width=1400, height=900, scheme="light"):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        preference = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[preference])
        self._events.clear()
        self.call("Page.navigate", url=Path(path).resolve().as_uri())
        while not self.events("Page.loadEventFired"):
            self._receive()

    @property
    def requests(self):
        return [event["request"]["url"] for event in self.events("Network.requestWillBeSent")]

    @property
    def complaints(self):
        """Exceptions, and all that reached the console, such as a load that the policy blocked."""
        return self.events("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")

    def evaluate(self, expression):
        answer = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression="e.textContent"):
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.map((e) => {expression})")

    def boxes(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")

    def click(self, selector, across=0.5):
        box = self.boxes(selector)[0]
        where = {"x": box["x"] + across * box["width"], "y": box["y"] + box["height"] / 2}
        for kind, held in (("mousePressed", 1), ("mouseReleased", 0)):
            button = {"button": "left", "buttons": held, "clickCount": 1}
            self.call("Input.dispatchMouseEvent", type=kind, **button, **where)

    def type(self, text):
        self.call("Input.insertText", text=text)

    def press(self, key):
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._profile, self._process as process:
            process.stdin.close()  # Chromium then ends.
            try:
                process.wait(_PATIENCE)
            except subprocess.TimeoutExpired:
                process.kill()
