// A mark tells its values when it is pointed at, tapped, or reached with the arrow keys.

const REACH_PX = 16;
const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };
const tip = Object.assign(document.createElement("div"),
  { className: "tip", role: "status", hidden: true });
document.body.append(tip);
let told;

function tell(mark, x, y) {
  told?.classList.remove("told");
  told = mark;
  tip.hidden = !mark;
  if (!mark) return;
  mark.classList.add("told");
  tip.textContent = mark.dataset.tip;
  const { width, height } = tip.getBoundingClientRect();
  const rightmost = document.documentElement.clientWidth - width - 8;
  tip.style.left = `${Math.max(8, Math.min(x - width / 2, rightmost))}px`;
  tip.style.top = `${y > height + 24 ? y - height - 16 : y + 20}px`;
}

// Thin marks are hard to hit, with a finger above all.
function nearest(marks, x, y) {
  let found, least = REACH_PX;
  for (const mark of marks) {
    const { left, right, top, bottom } = mark.getBoundingClientRect();
    const distance = Math.hypot(Math.max(left - x, 0, x - right), Math.max(top - y, 0, y - bottom));
    if (distance < least) [found, least] = [mark, distance];
  }
  return found;
}

for (const frame of document.querySelectorAll(".frame")) {
  const marks = [...frame.querySelectorAll("[data-tip]")];
  const point = ({ target, clientX: x, clientY: y }) =>
    tell(target.closest("[data-tip]") ?? nearest(marks, x, y), x, y);
  frame.tabIndex = 0;
  frame.addEventListener("pointerdown", point);
  frame.addEventListener("pointermove", event => event.buttons ? tell() : point(event));
  frame.addEventListener("pointerleave", event => event.pointerType === "mouse" && tell());
  frame.addEventListener("blur", () => marks.includes(told) && tell());
  frame.addEventListener("keydown", event => {
    if (!STEPS[event.key]) return tell();
    event.preventDefault();
    const { left, right } = frame.getBoundingClientRect();
    const inView = marks.filter(mark => {
      const box = mark.getBoundingClientRect();
      return box.right > left && box.left < right;
    });
    const mark = inView.at((inView.indexOf(told) + STEPS[event.key]) % inView.length);
    const box = mark?.getBoundingClientRect();
    if (box) tell(mark, (Math.max(box.left, left) + Math.min(box.right, right)) / 2, box.top);
  });
}
addEventListener("pointerdown", event => event.target.closest(".frame") || tell());
addEventListener("scroll", () => tell());
