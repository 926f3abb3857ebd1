// Transcripts, turns and diffs: lists that load once they can be seen, and then only grow.
import { all, fragment, on, whenDrawn } from "./page.js";
import { ask } from "./visitor.js";

// A stirring between the page's rendering and its stream's opening is not heard.
const IN_ANY_CASE = 3_000;
const progress = new WeakMap();

async function pull(feed) {
  if (!progress.has(feed)) progress.set(feed, { after: 0, state: "more" });
  const known = progress.get(feed);
  if (known.isPulling) return;
  known.isPulling = true;
  try {
    do {
      const response = await ask(`${feed.dataset.feed}?after=${known.after}`);
      if (!response.ok) return;
      const nodes = fragment((await response.text()).trim());
      const isAtEnd = feed.scrollHeight - feed.scrollTop - feed.clientHeight < 40;
      Object.assign(known, { after: response.headers.get("X-After"), state: response.headers.get("X-Feed") });
      feed.append(nodes);
      feed.toggleAttribute("data-is-loaded", true);
      document.dispatchEvent(new Event("fed"));
      if (isAtEnd && known.state === "open") feed.scrollTop = feed.scrollHeight;
    } while (known.state === "more");
  } catch {
    // The page says that the hall is away, and the next pull goes on from here.
  } finally {
    known.isPulling = false;
  }
}

function pullAll(evenIfDone) {
  for (const feed of all("[data-feed]")) {
    const isDue = progress.get(feed)?.state !== "done" || (evenIfDone && "grows" in feed.dataset);
    if (isDue && !feed.closest("details:not([open])")) pull(feed);
  }
}

function openLinked() {
  const linked = document.getElementById(location.hash.slice(1));
  if (linked?.matches("details")) linked.open = true;
}

openLinked();
addEventListener("hashchange", openLinked);
whenDrawn(() => pullAll(true));
on("toggle", "details", () => pullAll(false));
setInterval(() => document.hidden || pullAll(false), IN_ANY_CASE);
