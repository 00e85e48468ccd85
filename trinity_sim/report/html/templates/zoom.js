// Timelines zoom and pan. A view is a start and a span, both as shares of the whole width.

const LEAST_SPAN = 1 / 2048;
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

// As layout.py finds them for the first view.
function ticks(low, high, most) {
  const least = (high - low) / most;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find(factor => power * factor >= least);
  const labels = [];
  for (let n = Math.ceil(low / step); n * step <= high; n++) {
    const label = document.createElement("span");
    label.textContent = (n * step).toLocaleString("en", { maximumSignificantDigits: 10 });
    label.style.left = `${100 * (n * step - low) / (high - low)}%`;
    labels.push(label);
  }
  return labels;
}

for (const figure of document.querySelectorAll("[data-zoom]")) {
  const frame = figure.querySelector(".frame");
  const first = ["--start", "--span"].map(name => +figure.style.getPropertyValue(name));
  let [start, span] = first;

  function show(newStart, newSpan) {
    [start, span] = [clamp(newStart, 0, 1 - newSpan), newSpan];
    figure.style.setProperty("--start", start);
    figure.style.setProperty("--span", span);
    const whole = figure.dataset.zoom, most = clamp(frame.clientWidth / 55, 3, 6);
    figure.querySelector(".ticks").replaceChildren(...ticks(start * whole, (start + span) * whole, most));
  }
  // What lies at `anchor`, a share of the frame's width, stays there.
  function zoom(factor, anchor = 0.5) {
    const newSpan = clamp(span / factor, LEAST_SPAN, 1);
    show(start + anchor * (span - newSpan), newSpan);
  }
  const pan = share => show(start + share * span, span);
  const anchorOf = event => (event.clientX - frame.getBoundingClientRect().left) / frame.clientWidth;

  const controls = [
    ["Earlier", "\u2190", ",", () => pan(-0.5)],
    ["Later", "\u2192", ".", () => pan(0.5)],
    ["Zoom out", "\u2212", "-", () => zoom(0.5)],
    ["Zoom in", "+", "+", () => zoom(2)],
    ["Reset", "Reset", "0", () => show(...first)],
  ];
  const bar = Object.assign(document.createElement("div"), { className: "zoom" });
  for (const [name, textContent, key, onclick] of controls) {
    bar.append(Object.assign(document.createElement("button"),
      { ariaLabel: name, title: `${name} (key ${key})`, textContent, onclick }));
    frame.addEventListener("keydown", event =>
      event.key === key && !event.ctrlKey && !event.metaKey && onclick());
  }
  figure.append(bar);

  let lastX;
  frame.addEventListener("pointerdown", event => { lastX = event.clientX; });
  frame.addEventListener("pointermove", event => {
    if (!event.buttons || !event.isPrimary) return;
    frame.setPointerCapture(event.pointerId);
    pan(((lastX ?? event.clientX) - event.clientX) / frame.clientWidth);
    lastX = event.clientX;
  });
  frame.addEventListener("dblclick", event => zoom(2, anchorOf(event)));
  // A plain wheel must go on scrolling the page. A trackpad's pinch arrives with ctrlKey.
  frame.addEventListener("wheel", event => {
    if (event.ctrlKey || event.metaKey) zoom(2 ** clamp(-event.deltaY / 50, -1, 1), anchorOf(event));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / frame.clientWidth);
    else return;
    event.preventDefault();
  }, { passive: false });
}
