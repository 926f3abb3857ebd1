// Keyboard shortcuts.
import { all } from "./page.js";

let isGoing = false;

function step(direction) {
  const rows = all("[data-row]").filter((row) => row.querySelector("a, button"));
  const here = rows.findLastIndex((row) => row.contains(document.activeElement));
  const row = rows[Math.max(0, here + direction)];
  (row?.querySelector("a.title") ?? row?.querySelector("a, button"))?.focus();
}

const ACTIONS = {
  g: () => (isGoing = true),
  n: () => document.getElementById("new-tender")?.click(),
  j: () => step(1),
  k: () => step(-1),
  "/": () => document.querySelector("input[type=search]")?.select(),
  "?": () => document.getElementById("shortcuts").showModal(),
};

document.addEventListener("keydown", (event) => {
  const { key, target } = event, wasGoing = isGoing;
  isGoing = false;
  if (key === "Enter" && (event.ctrlKey || event.metaKey)) return target.form?.requestSubmit();
  if (event.ctrlKey || event.metaKey || event.altKey || target.closest("input, textarea, select, dialog[open]")) return;
  const link = wasGoing && all("[data-go]").find((each) => each.dataset.go === key);
  const action = link ? () => link.click() : ACTIONS[key];
  if (!action) return;
  event.preventDefault();
  action();
});
