// What this browser keeps: the key that it needs to write, and its theme.
import { on, toast } from "./page.js";

const THEMES = ["system", "light", "dark"];

function stored(name) {
  try {
    return localStorage.getItem(name) ?? "";
  } catch {
    return ""; // storage is blocked
  }
}

const name = document.body.dataset.key, told = {};
if (name && location.hash.startsWith(`#${name}=`)) {
  told[name] = location.hash.slice(name.length + 2);
  history.replaceState(null, "", location.pathname + location.search);
  try {
    localStorage.setItem(name, told[name]);
  } catch {
    toast("This browser blocks storage, so only this page can act.", "warn");
  }
}

export const pageKey = () => told[document.body.dataset.key] ?? stored(document.body.dataset.key);

on("click", "[data-switches-theme]", () => {
  const { dataset } = document.documentElement;
  dataset.theme = THEMES[(THEMES.indexOf(dataset.theme) + 1) % THEMES.length];
  document.cookie = `tenderhall_theme=${dataset.theme}; path=/; max-age=31536000; samesite=lax`;
  toast(`Theme: ${dataset.theme}`);
});
