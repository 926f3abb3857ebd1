// A revision that has not been sent: a remark, and comments on lines. The browser keeps it, for all of its tabs.
// The remark and each comment name the attempt that they were written about.

export const emptyDraft = () => ({ remark: { text: "", attempt: "" }, comments: [] });

export const isWritten = (part) => part.text.trim() !== "";

export const writtenParts = (draft) => [draft.remark, ...draft.comments].filter(isWritten);

export function load(slot) {
  return JSON.parse(localStorage.getItem(slot)) ?? emptyDraft();
}

export function save(slot, draft) {
  const kept = { ...draft, comments: draft.comments.filter(isWritten) };
  if (writtenParts(kept).length) localStorage.setItem(slot, JSON.stringify(kept));
  else localStorage.removeItem(slot);
}

export function placeOf(comment, attempt) {
  const place = `${comment.path}, ${comment.isRemoved ? "removed line" : "line"} ${comment.line}`;
  return comment.attempt === attempt ? place : `${place}, as it was in attempt ${comment.attempt}`;
}

/** What the agent is asked. */
export function textOf(draft, attempt) {
  const told = (comment) => `${placeOf(comment, attempt)}:\n> ${comment.quote}\n${comment.text.trim()}`;
  return [draft.remark.text.trim(), ...draft.comments.filter(isWritten).map(told)].filter(Boolean).join("\n\n");
}
