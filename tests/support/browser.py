"""Drives Debian's headless Chromium over its DevTools pipe."""

import json
import os
import select
import subprocess
import time
from pathlib import Path

PATIENCE_S = 120


class Browser:
    """One process. It resolves no name, so that nothing can reach beyond this machine."""

    def __init__(self, profile):
        flags = ["--remote-debugging-pipe", "--no-sandbox", "--no-zygote", "--disable-gpu"]
        flags += ["--disable-dev-shm-usage", "--no-proxy-server", f"--user-data-dir={profile}"]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        # It reads commands from descriptor 3, and answers on 4.
        start = 'exec chromium-headless-shell "$@" 3<&0 4>&1 </dev/null >&2'
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self._process = subprocess.Popen(["sh", "-c", start, "sh", *flags], **pipes)
        self._unread = b""
        self._calls = 0
        self.events = []

    def call(self, method, session=None, **parameters):
        self._calls += 1
        message = {"id": self._calls, "method": method, "params": parameters}
        message |= {"sessionId": session} if session else {}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self._read()).get("id") != self._calls:
            self.events.append(answer)
        assert "error" not in answer, (method, answer)
        return answer["result"]

    def _read(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], PATIENCE_S)[0], "Chromium hangs"
            more = os.read(self._process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self._unread += more
        message, self._unread = self._unread.split(b"\0", 1)
        return json.loads(message)

    def close(self):
        self._process.stdin.close()
        self._process.wait(PATIENCE_S)
        self._process.stdout.close()


class Tab:
    def __init__(self, browser):
        self._browser = browser
        target = browser.call("Target.createTarget", url="about:blank")["targetId"]
        attached = browser.call("Target.attachToTarget", targetId=target, flatten=True)
        self._session = attached["sessionId"]
        for domain in ("Runtime", "Log", "Network", "Page"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def call(self, method, **parameters):
        return self._browser.call(method, self._session, **parameters)

    def open(self, path, theme="light", size=(1280, 800), scripts=True):
        self.url = Path(path).resolve().as_uri()
        screen = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **screen)
        self.call("Emulation.setScriptExecutionDisabled", value=not scripts)
        self.emulate(theme)
        self._browser.events.clear()
        self.call("Page.navigate", url=self.url)
        self.wait_for(
            f"location.href == {json.dumps(self.url)} && document.readyState == 'complete'"
        )
        return self

    def emulate(self, theme="light", media="screen"):
        features = [{"name": "prefers-color-scheme", "value": theme}]
        self.call("Emulation.setEmulatedMedia", media=media, features=features)

    def __call__(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def wait_for(self, expression):
        deadline = time.monotonic() + PATIENCE_S
        while not self(expression):
            assert time.monotonic() < deadline, expression
            time.sleep(0.01)

    def next_frame(self):
        """Chromium delivers the mouse's moves with a frame."""
        self.call(
            "Runtime.evaluate", expression="new Promise(requestAnimationFrame)", awaitPromise=True
        )

    def all(self, selector, value="it.textContent"):
        return self(f"[...document.querySelectorAll({json.dumps(selector)})].map(it => {value})")

    def text(self, selector):
        [only] = self.all(selector, "it.innerText")
        return only

    def column(self, table, heading):
        place = self.all(f"#{table}-table th").index(heading) + 1
        return self.all(f"#{table}-table td:nth-child({place})")

    def point(self, selector, across=0.5, down=0.5, kind="mouseMoved"):
        """Puts the mouse at those shares of the first such element's width and height."""
        element = f"document.querySelector({json.dumps(selector)})"
        self(element + ".scrollIntoView({block: 'center'})")
        box = self(element + ".getBoundingClientRect().toJSON()")
        place = {"x": box["x"] + across * box["width"], "y": box["y"] + down * box["height"]}
        button = {} if kind == "mouseMoved" else {"button": "left", "clickCount": 1}
        self.call("Input.dispatchMouseEvent", type=kind, **place, **button)

    def click(self, selector):
        for kind in ("mousePressed", "mouseReleased"):
            self.point(selector, kind=kind)

    def focus(self, selector):
        self(f"document.querySelector({json.dumps(selector)}).focus()")

    def press(self, key):
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key)

    def type(self, selector, text):
        self.focus(selector)
        self("document.activeElement.select()")
        self.call("Input.insertText", text=text)

    def choose_file(self, selector, path):
        found = self.call(
            "Runtime.evaluate", expression=f"document.querySelector({json.dumps(selector)})"
        )
        files = [str(Path(path).resolve())]
        self.call("DOM.setFileInputFiles", objectId=found["result"]["objectId"], files=files)

    def _events(self, *methods):
        self("0")  # Its answer comes after all earlier events.
        own = [each for each in self._browser.events if each.get("sessionId") == self._session]
        return [each["params"] for each in own if each["method"] in methods]

    def complaints(self):
        """Uncaught errors, refusals of the page's policy, and anything else in the console."""
        return self._events("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")

    def requests(self):
        urls = [each["request"]["url"] for each in self._events("Network.requestWillBeSent")]
        return [url for url in urls if url != self.url and not url.startswith("data:")]
