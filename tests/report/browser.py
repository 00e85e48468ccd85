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
    *(
        ["--no-sandbox"] if hasattr(os, "geteuid") and not os.geteuid() else []
    ),  # Root cannot have one.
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
        generation = self._call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in generation, generation["result"]["description"]
        return generation["result"].get("value")

    def show(self, folder, html, width=1280, *, scripts=True):
        """Opens a page, which must ask for nothing else and log nothing. Returns its text."""
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 600}
        self._call("Emulation.setDeviceMetricsOverride", **screen)
        self._call("Emulation.setTouchEmulationEnabled", enabled=width < 600, maxTouchPoints=2)
        self._call("Emulation.setScriptExecutionDisabled", value=not scripts)
        (path := folder / "report.html").write_text(html, encoding="utf-8")
        assert self.open(path) == ([path.as_uri()], [])
        return self.evaluate("document.body.textContent")

    def texts(self, selector):
        """Of the elements that can be seen."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.filter(e => e.checkVisibility()).map(e => e.innerText)")

    def box(self, selector):
        """The middle and the width of the first such element."""
        box = f"document.querySelector({json.dumps(selector)}).getBoundingClientRect()"
        return self.evaluate(f"(b => [b.x + b.width / 2, b.y + b.height / 2, b.width])({box})")

    def middle(self, selector):
        """Where the first such element is, once it has been scrolled to."""
        found = f"document.querySelector({json.dumps(selector)})"
        self.evaluate(f"{found}.scrollIntoView({{block: 'center', inline: 'nearest'}})")
        self._next_frame()
        return self.box(selector)[:2]

    def hover(self, x, y):
        self._mouse("mouseMoved", x, y)

    def click(self, selector):
        self.click_at(*self.middle(selector))

    def click_at(self, x, y):
        self._mouse("mousePressed", x, y, button="left", clickCount=1)
        self._mouse("mouseReleased", x, y, button="left", clickCount=1)

    def drag(self, selector, right_px):
        x, y = self.middle(selector)
        self._mouse("mousePressed", x, y, button="left", clickCount=1)
        self._mouse("mouseMoved", x + right_px, y, button="left", buttons=1)
        self._mouse("mouseReleased", x + right_px, y, button="left", clickCount=1)

    def tap(self, x, y):
        self.touch([(x, y)], [(x, y)], steps=0)

    def touch(self, starts, ends, steps=4):
        """Each finger goes from its start to its end."""
        for step in range(steps + 1):
            share = step / (steps or 1)
            fingers = [
                {"id": n, "x": x + share * (to_x - x), "y": y + share * (to_y - y)}
                for n, ((x, y), (to_x, to_y)) in enumerate(zip(starts, ends, strict=True))
            ]
            kind = "touchMove" if step else "touchStart"
            self._call("Input.dispatchTouchEvent", type=kind, touchPoints=fingers)
        self._call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
        self._next_frame()

    def press(self, key):
        self._call("Input.dispatchKeyEvent", type="keyDown", key=key)

    def type(self, text):
        self._call("Input.insertText", text=text)

    def _next_frame(self):
        script = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
        self._call("Runtime.evaluate", expression=script, awaitPromise=True)

    def _mouse(self, kind, x, y, **buttons):
        self._call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **buttons)

    def _seen(self, *methods):
        return [event["params"] for event in self._events if event.get("method") in methods]

    def _call(self, method, **params):
        request = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (generation := self._read()).get("id") != request["id"]:
            pass
        return generation["result"]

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
