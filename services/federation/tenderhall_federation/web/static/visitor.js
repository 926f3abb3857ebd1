// What this browser keeps: the key that makes its cookie count, and its theme.
import { on, toast } from "./page.js";

const THEMES = ["system", "light", "dark"];

function pageKey() {
  try {
    return localStorage.getItem(document.body.dataset.keySlot) ?? "";
  } catch {
    return ""; // storage is blocked
  }
}

/** Calls the hall as this visitor. The key is read each time, since another tab may have signed in anew. */
export const ask = (address, options = {}) =>
  fetch(address, { ...options, headers: { ...options.headers, "X-Page-Key": pageKey() } });

on("click", "[data-switches-theme]", () => {
  const { dataset } = document.documentElement;
  dataset.theme = THEMES[(THEMES.indexOf(dataset.theme) + 1) % THEMES.length];
  document.cookie = `tenderhall_theme=${dataset.theme}; path=/; max-age=31536000; samesite=lax`;
  toast(`Theme: ${dataset.theme}`);
});
