// Keeps the page current: the stream says what changed, and the page then asks for itself again.
import { isEdited, morph } from "./morph.js";
import { all, whenDrawn } from "./page.js";
import { tellTimes } from "./relative_times.js";
import { ask } from "./visitor.js";

const COUNTED = ["tender.", "approval.", "mail.", "account.", "agent.", "hall.", "council."];
const SHORTEST_PAUSE = 400, RETRY = 3_000, WHILE_HIDDEN = 30_000;
// The day turns, and a runner's presence lapses, with no event.
const IN_ANY_CASE = 60_000;

const main = () => document.getElementById("main");
const listed = (name) => main().dataset[name].split(/\s+/).filter(Boolean);
const concerns = (mark, followed) => mark === "*" || followed.some((each) => (each.endsWith(".") ? mark.startsWith(each) : mark === each));
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

let seq = main().dataset.seq;
let title = document.title;
let stream = null, streamed = "";
let wanted = "", isRefreshing = false;

function setOffline(cause) {
  const notice = document.getElementById("offline"), text = cause && `${cause} This page catches up by itself.`;
  notice.hidden = !cause;
  if (notice.textContent !== text) notice.textContent = text;
}

async function draw(what) {
  const response = await ask(what === "page" ? location.href : "/ui/badges");
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.status >= 500) throw new Error(response.statusText, { cause: fresh.getElementById("cause")?.textContent });
  if (what === "badges") {
    for (const badge of all(".badge", fresh)) morph(document.getElementById(badge.id), badge);
    return showCount();
  }
  if (["version", "visitor"].some((name) => fresh.body.dataset[name] !== document.body.dataset[name])) {
    const isTyping = all("form[data-post] :is(input, textarea)").some(isEdited);
    return isTyping || location.reload(); // a new release, or the session has ended
  }
  tellTimes(fresh);
  title = fresh.title;
  morph(document.getElementById("page"), fresh.getElementById("page"));
  document.dispatchEvent(new Event("drawn"));
}

/** One request at a time, and the slower the hall answers, the longer it is left alone. */
export async function refresh(what = "page") {
  if (wanted !== "page") wanted = what;
  if (isRefreshing) return;
  isRefreshing = true;
  while (wanted) {
    const started = performance.now(), now = wanted;
    wanted = "";
    try {
      await draw(now);
      setOffline("");
      await pause(Math.min(RETRY, Math.max(SHORTEST_PAUSE, 3 * (performance.now() - started))));
    } catch ({ cause }) {
      const isTold = cause && document.getElementById("cause"); // by the page itself
      setOffline(isTold ? "" : `${(cause ?? "The hall does not answer").replace(/\.$/, "")}.`);
      wanted = "page";
      await pause(RETRY);
    }
  }
  isRefreshing = false;
}

function showCount() {
  const count = document.getElementById("badge-home").textContent;
  document.title = count ? `(${count}) ${title}` : title;
}

function hear(event) {
  seq = event.lastEventId;
  const marks = JSON.parse(event.data), followed = listed("follows");
  if (marks.some((mark) => concerns(mark, followed))) refresh();
  else if (marks.some((mark) => concerns(mark, COUNTED))) refresh("badges");
}

/** A browser has six connections to a host, so a hidden page gives its own back. */
function listen(isAnew) {
  const isWanted = !document.hidden && !listed("follows").some((each) => ["nothing", "retry"].includes(each));
  const topics = isWanted ? `&${new URLSearchParams(listed("watches").map((topic) => ["watch", topic]))}` : "";
  if (topics === streamed && stream?.readyState !== EventSource.CLOSED) return;
  stream?.close();
  streamed = topics;
  if (!isWanted) return;
  const address = main().dataset.stream;
  const opened = (stream = new EventSource(`${address}${address.includes("?") ? "&" : "?"}after=${seq}${topics}`));
  let mayHaveMissed = isAnew; // events are replayed, but a topic's stirring is not
  opened.onmessage = hear;
  opened.addEventListener("stir", () => refresh());
  opened.onopen = () => mayHaveMissed && refresh();
  opened.onerror = () => {
    mayHaveMissed = true;
    setTimeout(() => opened === stream && streamed && opened.readyState !== EventSource.OPEN && refresh(), RETRY);
  };
}

whenDrawn(() => {
  showCount();
  listen(stream !== null);
});
document.addEventListener("visibilitychange", () => listen(true));
addEventListener("pageshow", (event) => event.persisted && refresh());
setInterval(() => document.hidden && document.body.dataset.visitor === "operator" && refresh("badges"), WHILE_HIDDEN);
setInterval(() => document.hidden || listed("follows").length === 0 || refresh(), IN_ANY_CASE);
if (listed("follows").includes("retry")) setTimeout(refresh, RETRY);
