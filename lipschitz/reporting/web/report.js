// Adds the controls to a page that reads in full without them. It never parses text as markup.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// One box beside the pointer or the focus explains a term, or shows a run.

const tip = document.getElementById("tip");
const GAP = 12;

function showTip(box, ...content) {
  tip.replaceChildren(...content);
  tip.hidden = false;
  const farthest = document.documentElement.clientWidth - tip.offsetWidth - GAP;
  const fitsBelow = box.bottom + GAP + tip.offsetHeight < innerHeight;
  const top = fitsBelow ? box.bottom + GAP : Math.max(box.top - GAP - tip.offsetHeight, 0);
  tip.style.left = `${scrollX + Math.max(Math.min(box.left, farthest), GAP)}px`;
  tip.style.top = `${scrollY + top}px`;
}

function hideTip() {
  tip.hidden = true;
  for (const element of all(".lit, .pointed")) {
    element.classList.remove("lit", "pointed");
  }
}

function whileAttended(element, show) {
  element.addEventListener("pointerenter", show);
  element.addEventListener("focusin", show);
  element.addEventListener("focusout", hideTip);
  element.addEventListener("pointerleave", (event) => {
    // A finger leaves at once, before its owner has read anything.
    if (event.pointerType !== "touch") hideTip();
  });
}

function explainTerms() {
  for (const term of all("[aria-describedby]")) {
    const meaning = document.getElementById(term.getAttribute("aria-describedby")).textContent;
    const show = () => showTip(term.getBoundingClientRect(), meaning);
    whileAttended(term, show);
    if (term.matches("a")) {
      term.addEventListener("click", (event) => {
        event.preventDefault();
        show();
      });
    }
  }
}

// Marks of one name, which are a run's or a trial's, light up together in all figures.

const marksByName = new Map();
const runsByName = new Map(all("[data-run]").map((row) => [row.dataset.run, row]));

function showNamed(name, box) {
  hideTip();
  for (const mark of marksByName.get(name) ?? []) {
    mark.classList.add("lit");
    mark.closest(".picture").classList.add("pointed");
  }
  const title = document.createElement("b");
  title.textContent = name;
  const curves = runsByName.get(name)?.querySelector(".curves").cloneNode(true);
  showTip(box, title, curves ?? "");
}

function nameMarks() {
  for (const title of all(".picture title")) {
    const mark = title.parentElement;
    const name = title.textContent;
    title.remove(); // The browser would show it a second time.
    mark.dataset.name = name;
    if (!marksByName.has(name)) marksByName.set(name, []);
    marksByName.get(name).push(mark);
    // A thin line is hard to hit, so a wide and invisible one lies over it.
    const reach = mark.querySelector(":scope > path")?.cloneNode();
    if (reach) {
      reach.classList.add("reach");
      mark.append(reach);
    }
    whileAttended(mark, (event) => showNamed(name, new DOMRect(event.clientX, event.clientY)));
  }
  for (const [name, row] of runsByName) {
    whileAttended(row, () => {
      if (!row.querySelector("details").open) showNamed(name, row.getBoundingClientRect());
    });
    row.querySelector("details").addEventListener("toggle", hideTip);
  }
}

function stepThroughMarks(picture) {
  let current;
  picture.addEventListener("focusout", hideTip);
  picture.addEventListener("keydown", (event) => {
    const move = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    const marks = all("[data-name]", picture).filter((mark) => !mark.closest(".off"));
    if (!move || !marks.length) return;
    event.preventDefault();
    const names = [...new Set(marks.map((mark) => mark.dataset.name))];
    const place = names.includes(current) ? names.indexOf(current) + move : Math.min(move, 0);
    current = names.at(place % names.length);
    const mark = marks.find((other) => other.dataset.name === current);
    mark.scrollIntoView({ block: "nearest", inline: "nearest" });
    showNamed(current, mark.getBoundingClientRect());
  });
}

// Arms that can be hidden.

function hideUncheckedArms() {
  const unchecked = new Set(all("#arms input:not(:checked)").map((box) => box.value));
  const isHidden = (element) => unchecked.has(element.dataset.arm);
  for (const mark of all(".picture [data-arm]")) {
    mark.classList.toggle("off", isHidden(mark));
  }
  for (const row of all("tbody tr")) {
    row.classList.toggle("off", [...row.cells].some(isHidden));
  }
}

// Tables that sort.

function numberIn(cell) {
  const text = cell.dataset.value ?? cell.textContent.replaceAll(",", "");
  return parseFloat(text.replace("\u2212", "-").replace(/^(-?)(inf$|\u221e)/, "$1Infinity"));
}

function compareCells(first, second, direction) {
  const [a, b] = [numberIn(first), numberIn(second)];
  // A cell with no number comes last in either direction.
  if (Number.isNaN(a) !== Number.isNaN(b)) return Number.isNaN(a) ? 1 : -1;
  const byText = () => first.textContent.localeCompare(second.textContent, "en", { numeric: true });
  return direction * (a - b || byText());
}

function makeSortable(header) {
  const button = document.createElement("button");
  button.append(...header.childNodes);
  header.append(button);
  button.addEventListener("click", () => {
    const direction = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    const body = header.closest("table").tBodies[0];
    const cell = (row) => row.cells[header.cellIndex];
    body.append(...[...body.rows].sort((a, b) => compareCells(cell(a), cell(b), direction)));
  });
}

// Samples over training.

function connectSlider(slider) {
  const frames = all("[data-step]", slider.closest("figure"));
  const steps = [...new Set(frames.map((frame) => Number(frame.dataset.step)))];
  steps.sort((a, b) => a - b);
  const input = slider.querySelector("input");
  const show = () => {
    const step = steps[input.value];
    for (const frame of frames) {
      const isShown = frame.dataset.step <= step && step < (frame.dataset.until ?? Infinity);
      frame.setAttribute("display", isShown ? "inline" : "none");
    }
    slider.querySelector("output").value = step.toLocaleString("en");
    input.setAttribute("aria-valuetext", String(step));
  };
  input.max = steps.length - 1;
  input.value = input.max;
  input.addEventListener("input", show);
  slider.hidden = false;
  show();
}

explainTerms();
nameMarks();
all(".picture").forEach(stepThroughMarks);
all("[data-sortable]").forEach(makeSortable);
all(".slider").forEach(connectSlider);
for (const arms of all("#arms")) {
  arms.addEventListener("change", hideUncheckedArms);
  arms.hidden = false;
}
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") hideTip();
});
document.addEventListener("pointerdown", (event) => {
  if (!event.target.closest("[aria-describedby], [data-name], [data-run]")) hideTip();
});
