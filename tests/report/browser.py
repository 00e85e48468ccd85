"""Headless Chromium, driven over its DevTools pipe, on local files only."""

import contextlib
import itertools
import json
import os
import shutil
import subprocess

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),  # Root cannot have one.
]


class Browser:
    def __init__(self, process):
        self._process, self._ids, self._session, self._events = process, itertools.count(1), {}, []
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self._call(f"{domain}.enable")

    def open(self, path):
        """The addresses that the page asked for, and what it wrote to the console."""
        self._events.clear()
        self._call("Page.navigate", url=path.as_uri())
        while not self._seen("Page.loadEventFired"):
            self._read()
        self.evaluate("0")  # Lets the last events arrive.
        asked = [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")]
        logged = self._seen("Log.entryAdded", "Runtime.exceptionThrown", "Runtime.consoleAPICalled")
        return [url for url in asked if not url.startswith("data:")], logged

    def evaluate(self, script):
        reply = self._call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in reply, reply["result"]["description"]
        return reply["result"].get("value")

    def show(self, folder, html, width=1280, *, scripts=True):
        """Opens a page, which must ask for nothing else and log nothing. Returns its text."""
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 600}
        self._call("Emulation.setDeviceMetricsOverride", **screen)
        self._call("Emulation.setScriptExecutionDisabled", value=not scripts)
        (path := folder / "report.html").write_text(html, encoding="utf-8")
        assert self.open(path) == ([path.as_uri()], [])
        return self.evaluate("document.body.textContent")

    def texts(self, selector):
        """Of the elements that can be seen."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.filter(e => e.checkVisibility()).map(e => e.innerText)")

    def middle(self, selector):
        """Where the first such element is, once it has been scrolled to."""
        script = f"""(async element => {{
          element.scrollIntoView({{block: "center"}});
          await new Promise(requestAnimationFrame);
          const box = element.getBoundingClientRect();
          return [box.x + box.width / 2, box.y + box.height / 2];
        }})(document.querySelector({json.dumps(selector)}))"""
        options = {"expression": script, "returnByValue": True, "awaitPromise": True}
        return self._call("Runtime.evaluate", **options)["result"]["value"]

    def hover(self, selector):
        self._mouse("mouseMoved", *self.middle(selector))

    def click(self, selector):
        self.drag(selector, 0)

    def drag(self, selector, right_px):
        x, y = self.middle(selector)
        self._mouse("mousePressed", x, y, button="left", clickCount=1)
        if right_px:
            self._mouse("mouseMoved", x + right_px, y, button="left", buttons=1)
        self._mouse("mouseReleased", x + right_px, y, button="left", clickCount=1)

    def tap(self, selector, right_px=0):
        x, y = self.middle(selector)
        finger = {"x": x + right_px, "y": y}
        self._call("Input.dispatchTouchEvent", type="touchStart", touchPoints=[finger])
        self._call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])

    def press(self, key):
        self._call("Input.dispatchKeyEvent", type="keyDown", key=key)

    def type(self, text):
        self._call("Input.insertText", text=text)

    def _mouse(self, kind, x, y, **buttons):
        self._call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **buttons)

    def _seen(self, *methods):
        return [event["params"] for event in self._events if event.get("method") in methods]

    def _call(self, method, **params):
        request = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._read()).get("id") != request["id"]:
            pass
        return reply["result"]

    def _read(self):
        message = bytearray()
        while (byte := self._process.stdout.read(1)) != b"\0":
            assert byte, "Chromium has ended"
            message += byte
        self._events.append(json.loads(message))
        return self._events[-1]


@contextlib.contextmanager
def chromium(profile):
    # It reads commands from descriptor 3 and answers on 4.
    shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh"]
    options = ["--remote-debugging-pipe", "--window-size=1000,800", f"--user-data-dir={profile}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*shell, CHROMIUM, *FLAGS, *options], **pipes) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()
