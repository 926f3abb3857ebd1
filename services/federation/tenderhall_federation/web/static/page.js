// What the other modules share.

export const all = (selector, root = document) => [...root.querySelectorAll(selector)];

/** Listens for the whole page, so that what a refresh adds is covered too. */
export function on(type, selector, handle) {
  const listener = (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  };
  document.addEventListener(type, listener, true); // `toggle` does not bubble
}

/** Runs now, and after each refresh. */
export function whenDrawn(run) {
  run();
  document.addEventListener("drawn", run);
}

export function toast(text, tone = "") {
  const message = Object.assign(document.createElement("p"), { className: `toast ${tone}`, textContent: text });
  document.getElementById("messages").append(message);
  setTimeout(() => message.remove(), tone ? 10_000 : 2_500);
}

/** The nodes of HTML that the hall has rendered and escaped. */
export function fragment(html) {
  return Object.assign(document.createElement("template"), { innerHTML: html }).content;
}
