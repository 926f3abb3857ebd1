// Comments on the lines of a diff, and the form that sends them as one revision.
// Each comment is shown twice, under its line and in the form, and can be edited in both places.
import { all, on, whenDrawn } from "./page.js";
import { emptyDraft, isWritten, load, placeOf, save, textOf, writtenParts } from "./revision_draft.js";

const byId = (id) => document.getElementById(id);
const commentIn = (box) => draft.comments.find((each) => each.key === box.dataset.key);

let slot = "", attempt = "", draft = emptyDraft();

/** A line that is still there has the same number in both of an attempt's diffs. A removed one does not. */
function lineAt(row) {
  const { attempt, path, from } = row.closest("table").dataset, isRemoved = row.matches(".removed");
  const line = Number(row.cells[isRemoved ? 0 : 1].dataset.number);
  const key = JSON.stringify([attempt, path, line, isRemoved && from]);
  return { key, attempt, path, line, isRemoved, quote: row.cells[2].textContent };
}

function newBox(kind, key) {
  const box = byId(kind).content.firstElementChild.cloneNode(true);
  box.dataset.key = key;
  return box;
}

function drawTable(table) {
  const isOpen = table.dataset.attempt === attempt;
  table.classList.toggle("takes-comments", isOpen);
  if (!isOpen) return all("[data-key]", table).forEach((box) => box.remove());
  for (const { key, line, isRemoved } of draft.comments.filter((each) => each.path === table.dataset.path)) {
    const cells = all(`td:nth-child(${isRemoved ? 1 : 2})[data-number="${line}"]`, table);
    const row = cells.map((cell) => cell.parentElement).find((each) => lineAt(each).key === key);
    if (row && row.nextElementSibling?.dataset.key !== key) row.after(newBox("comment-on-a-line", key));
  }
}

function drawForm() {
  const list = byId("comments"), text = textOf(draft, attempt), agreement = byId("outdated").querySelector("input");
  draft.comments.forEach(({ key }, n) => {
    if (list.children[n]?.dataset.key !== key) list.insertBefore(newBox("comment-in-the-form", key), list.children[n] ?? null);
  });
  while (list.children.length > draft.comments.length) list.lastElementChild.remove();
  setValue(byId("remark"), draft.remark.text);
  byId("remark").setCustomValidity(text ? "" : "Say what is to change, here or on a line of the diff.");
  byId("remark-is-optional").hidden = !draft.comments.some(isWritten);
  byId("revision-text").value = text;
  agreement.required = writtenParts(draft).some((each) => each.attempt !== attempt);
  byId("outdated").hidden = !agreement.required;
}

/** Setting an equal value would still move the caret. */
function setValue(field, text) {
  if (field.value !== text) field.value = text;
}

function draw() {
  for (const box of all("[data-key]")) if (!commentIn(box)) box.remove();
  all("table.diff").forEach(drawTable);
  if (byId("revision")) drawForm();
  for (const box of all("[data-key]")) {
    const comment = commentIn(box), field = box.querySelector("textarea"), place = placeOf(comment, attempt);
    setValue(field, comment.text);
    field.ariaLabel = `Comment on ${place}`;
    box.querySelector(".place")?.replaceChildren(place);
    box.querySelector(".quote")?.replaceChildren(comment.quote);
  }
  const count = draft.comments.filter(isWritten).length;
  for (const each of all("[data-counts-comments]")) each.textContent = count ? `${count} comment${count > 1 ? "s" : ""}` : "";
}

function keep() {
  draw();
  save(slot, draft);
}

function commentOn(row) {
  const line = lineAt(row);
  draft.comments = draft.comments.filter(isWritten);
  if (!draft.comments.some((each) => each.key === line.key)) draft.comments.push({ ...line, text: "" });
  draft.comments.sort((a, b) => a.path.localeCompare(b.path) || a.line - b.line);
  keep();
  row.nextElementSibling.querySelector("textarea").focus();
}

/** The focus goes back to the comment's line, so that the keyboard does not lose its place. */
function leave(box, isDropped) {
  (box.matches("tr") ? box.previousElementSibling.querySelector(".commenter") : byId("remark")).focus();
  if (isDropped) draft.comments = draft.comments.filter((each) => each !== commentIn(box));
  keep();
}

on("click", ".takes-comments tr:has(.commenter) > [data-number]", (cell) => commentOn(cell.parentElement));
on("click", "[data-drops]", (button) => leave(button.closest("[data-key]"), true));
on("keydown", "tr[data-key] textarea", (field, { key, ctrlKey, metaKey }) => {
  if (key === "Escape" || (key === "Enter" && (ctrlKey || metaKey))) leave(field.closest("tr"), !field.value.trim());
});
// A file is one stop for Tab however long it is, and the arrow keys move within it.
on("keydown", ".commenter", (button, event) => {
  const buttons = all(".commenter", button.closest("table")), step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  buttons[buttons.indexOf(button) + step]?.focus();
});
on("focusin", ".commenter", (button) => {
  button.closest("table").querySelector(".commenter[tabindex='0']").tabIndex = -1;
  button.tabIndex = 0;
});
on("input", "[data-key] textarea", (field) => {
  commentIn(field.closest("[data-key]")).text = field.value;
  keep();
});
on("input", "#remark", (field) => {
  draft.remark = { text: field.value, attempt: isWritten(draft.remark) ? draft.remark.attempt : attempt };
  keep();
});
on("click", "[data-goes-to-revision]", (button) => {
  button.closest("dialog")?.close();
  byId("revision")?.scrollIntoView({ block: "center" });
  byId("remark")?.focus({ preventScroll: true });
});
// A form is reset once the hall has taken it. A live update may have removed it by then, so the form itself listens.
on("submit", "#revision-form", (form) => {
  const read = all("details.run");
  form.onreset = () => {
    draft = emptyDraft();
    keep();
    for (const card of read) card.open = false;
  };
});
addEventListener("storage", ({ key }) => {
  if (key !== slot) return;
  draft = load(slot);
  draw();
});
document.addEventListener("fed", draw);

whenDrawn(() => {
  const offered = byId("revision")?.dataset;
  if (offered && !slot) draft = load((slot = `${document.body.dataset.keySlot}/revision/${offered.draft}`));
  if (offered && offered.attempt !== attempt) byId("outdated").querySelector("input").checked = false;
  attempt = offered?.attempt ?? "";
  draw();
});
