// Every page works without this script. It draws the charts, keeps a changing page up to date, and
// keeps a note until it is saved.
import { drawCharts } from "./charts.js";

const REFRESH_INTERVAL_MS = 2000;
const REFRESH_TIME_LIMIT_MS = 30000;
// A page that is scrolled to within this of its end follows a growing log.
const END_MARGIN_PX = 80;

let updated = new Date();

/** @param {string} why Why the page is not up to date, or "" if it is. */
function setNotice(why) {
  const notice = document.querySelector("#notice");
  const text = why && `This page shows the state at ${updated.toLocaleTimeString()}. ${why}`;
  if (notice && notice.textContent !== text) notice.textContent = text;
}

/**
 * Swaps in newer content, keeping the focus and each section's open or closed state.
 * @param {Element} live
 * @param {Element} fresh
 */
function replace(live, fresh) {
  if (fresh.hasAttribute("data-changing")) {
    const wasOpen = new Map();
    for (const section of live.querySelectorAll("details")) wasOpen.set(section.firstChild?.textContent, section.open);
    for (const section of fresh.querySelectorAll("details")) section.open = wasOpen.get(section.firstChild?.textContent) ?? section.open;
  }
  if (fresh.isEqualNode(live)) return;
  const focused = live.contains(document.activeElement) ? document.activeElement?.outerHTML : undefined;
  const wasAtEnd = scrollY + innerHeight > document.documentElement.scrollHeight - END_MARGIN_PX;
  live.replaceWith(fresh);
  for (const control of fresh.querySelectorAll("a, summary, button")) {
    if (control instanceof HTMLElement && control.outerHTML === focused) control.focus({ preventScroll: true });
  }
  if (wasAtEnd && fresh.querySelector(".log")) scrollTo(0, document.documentElement.scrollHeight);
}

/** Returns the page's newer content, or why there is none. */
async function fetchLive() {
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(REFRESH_TIME_LIMIT_MS) });
    if (response.status === 401) return "You were signed out.";
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    return page.querySelector("#live") ?? `The farm answered "${page.querySelector("h1")?.textContent ?? response.status}".`;
  } catch {
    return "The farm does not answer.";
  }
}

async function refresh() {
  const live = document.querySelector("#live[data-changing]");
  if (!live) return;
  if (getSelection()?.isCollapsed === false) {
    setNotice("It is not updated while text is selected.");
  } else if (!document.hidden) {
    const fresh = await fetchLive();
    if (typeof fresh === "string") {
      setNotice(`${fresh} It is no longer updated; reload it to go on.`);
      return;
    }
    replace(live, fresh);
    updated = new Date();
    setNotice("");
  }
  setTimeout(refresh, REFRESH_INTERVAL_MS);
}

/** A note that could not be saved, as when the sign-in had ended, is put back into its form. */
function keepNote() {
  const field = document.querySelector("textarea[name=note]");
  if (!(field instanceof HTMLTextAreaElement)) return;
  const key = `note ${location.pathname}`;
  const draft = sessionStorage.getItem(key)?.trim() ?? "";
  const isSaved = [...document.querySelectorAll(".events .note")].some((note) => note.textContent === draft);
  if (!isSaved && field.value === "") field.value = draft;
  field.form?.addEventListener("submit", () => sessionStorage.setItem(key, field.value));
}

drawCharts();
keepNote();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
if (document.querySelector("#live[data-changing] .log")) scrollTo(0, document.documentElement.scrollHeight);
setTimeout(refresh, REFRESH_INTERVAL_MS);
