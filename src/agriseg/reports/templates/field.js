const all = (selector) => [...document.querySelectorAll(selector)];
const map = document.getElementById("map");
const box = map.viewBox.baseVal;
const whole = { x: box.x, y: box.y, width: box.width, height: box.height };
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const pointAt = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(map.getScreenCTM().inverse());

function redraw() {
  box.x = clamp(box.x, whole.x, whole.x + whole.width - box.width);
  box.y = clamp(box.y, whole.y, whole.y + whole.height - box.height);
  const screenPerUnit = map.getScreenCTM().a;
  all("[data-shown=classes]")[0].classList.toggle("sharp", screenPerUnit * overviewStep > 1.5);
  for (const marker of all(".marker")) marker.setAttribute("font-size", 18 / screenPerUnit);
  if (!metresPerUnit) return;
  const longest = (140 / screenPerUnit) * metresPerUnit;
  const decade = 10 ** Math.floor(Math.log10(longest));
  const metres = +([5, 2, 1].find((step) => step * decade <= longest) * decade).toPrecision(1);
  document.getElementById("bar").style.width = `${(metres / metresPerUnit) * screenPerUnit}px`;
  document.getElementById("distance").textContent = metres < 1000 ? `${metres} m` : `${metres / 1000} km`;
}

function zoom(factor, centre = { x: box.x + box.width / 2, y: box.y + box.height / 2 }) {
  const closest = Math.min(1, (64 * overviewStep) / Math.max(whole.width, whole.height));
  factor = (clamp((box.width * factor) / whole.width, closest, 1) * whole.width) / box.width;
  box.x = centre.x - (centre.x - box.x) * factor;
  box.y = centre.y - (centre.y - box.y) * factor;
  box.width *= factor;
  box.height *= factor;
  redraw();
}

let grabbed = null;
map.onpointerdown = (event) => {
  grabbed = pointAt(event);
  map.setPointerCapture(event.pointerId);
};
map.onpointerup = map.onpointercancel = () => (grabbed = null);
map.onpointermove = (event) => {
  if (!grabbed) return;
  const now = pointAt(event);
  box.x += grabbed.x - now.x;
  box.y += grabbed.y - now.y;
  redraw();
};
map.ondblclick = (event) => zoom(0.5, pointAt(event));
map.onwheel = (event) => {
  if (!event.ctrlKey && !event.metaKey) return; // A plain wheel scrolls the page.
  event.preventDefault();
  zoom(Math.exp(clamp(event.deltaY, -40, 40) / 120), pointAt(event));
};
for (const button of all("[data-zoom]")) button.onclick = () => zoom(+button.dataset.zoom);

for (const button of all("[data-layer]")) {
  button.onclick = () => {
    for (const other of all("[data-layer]")) other.setAttribute("aria-pressed", other === button);
    for (const part of all("[data-shown]")) part.style.display = part.dataset.shown === button.dataset.layer ? "" : "none";
  };
}

for (const heading of all(".zones th")) {
  heading.onclick = () => {
    const direction = (heading.dataset.direction = heading.dataset.direction === "-1" ? 1 : -1);
    const text = (row) => row.cells[heading.cellIndex].textContent;
    const number = (row) => parseFloat(text(row).replace(",", "").replace(/<.*/, "0.0001")) || 0;
    const order = heading.className
      ? (a, b) => number(a) - number(b)
      : (a, b) => text(a).localeCompare(text(b), undefined, { numeric: true });
    const body = heading.closest("table").tBodies[0];
    body.append(...[...body.rows].sort((a, b) => direction * order(a, b)));
  };
}

addEventListener("resize", redraw);
redraw();
