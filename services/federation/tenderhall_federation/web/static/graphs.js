// Choosing a node, zooming and dragging. The chosen node is in the address, so that it can be linked to.
import { all, on, whenDrawn } from "./page.js";

const SMALLEST_AT_FIRST = 0.7;
const scales = new Map();

const partsOf = (canvas) => [canvas.querySelector(".viewport"), canvas.querySelector(".viewport > svg")];

function fitting(canvas) {
  const [viewport, svg] = partsOf(canvas);
  return Math.min(1, (viewport.clientWidth - 1) / svg.viewBox.baseVal.width);
}

function zoom(canvas, scale) {
  const [viewport, svg] = partsOf(canvas);
  const middle = (viewport.scrollLeft + viewport.clientWidth / 2) / viewport.scrollWidth;
  scales.set(canvas.id, Math.min(3, Math.max(0.15, scale)));
  svg.setAttribute("width", svg.viewBox.baseVal.width * scales.get(canvas.id));
  return () => (viewport.scrollLeft = middle * viewport.scrollWidth - viewport.clientWidth / 2);
}

function showChosen() {
  const name = location.hash.slice(1);
  for (const node of all("svg [data-node]")) node.classList.toggle("chosen", node.dataset.node === name);
  for (const edge of all("[data-joins]")) edge.classList.toggle("chosen", edge.dataset.joins.split(" ").includes(name));
  for (const detail of all(".detail")) detail.classList.toggle("chosen", detail.id === name);
}

whenDrawn(() => {
  for (const canvas of all("[data-canvas]")) {
    const isNew = !scales.has(canvas.id);
    const recentre = zoom(canvas, scales.get(canvas.id) ?? Math.max(SMALLEST_AT_FIRST, fitting(canvas)));
    if (isNew) recentre();
  }
  showChosen();
});
addEventListener("hashchange", showChosen);

on("click", "[data-node]", (link, event) => {
  event.preventDefault();
  history.replaceState(null, "", `#${link.dataset.node}`);
  showChosen();
  document.querySelector("svg .chosen[data-node]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  document.querySelector(".inspector:has(.chosen)")?.scrollIntoView({ block: "nearest" });
});

on("click", "[data-zoom]", (button) => {
  const canvas = button.closest("[data-canvas]"), factor = Number(button.dataset.zoom);
  zoom(canvas, factor ? scales.get(canvas.id) * factor : fitting(canvas))();
});

on("pointermove", ".viewport", (viewport, event) => {
  if (event.pointerType === "mouse" && event.buttons === 1) viewport.scrollBy(-event.movementX, -event.movementY);
});
