// Every page works without this script. It draws the charts, and keeps a changing page up to date.
import { drawCharts } from "./charts.js";

const REFRESH_INTERVAL_MS = 2000;

/** Swaps in the page's newer content, keeping the focus and each section's open or closed state. */
async function refresh() {
  const live = document.querySelector("#live[data-changing]");
  if (!live) return;
  try {
    if (document.hidden || getSelection()?.isCollapsed === false) return;
    const response = await fetch(location.href);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.querySelector("#live");
    if (!fresh) return;
    if (fresh.hasAttribute("data-changing")) {
      const wasOpen = new Map();
      for (const section of live.querySelectorAll("details")) wasOpen.set(section.firstChild?.textContent, section.open);
      for (const section of fresh.querySelectorAll("details")) section.open = wasOpen.get(section.firstChild?.textContent) ?? section.open;
    }
    if (fresh.isEqualNode(live)) return;
    const focused = live.contains(document.activeElement) ? document.activeElement?.outerHTML : undefined;
    live.replaceWith(fresh);
    for (const control of fresh.querySelectorAll("a, summary, button")) {
      if (control instanceof HTMLElement && control.outerHTML === focused) control.focus({ preventScroll: true });
    }
  } catch {
    // The server is unavailable; the next refresh tries again.
  } finally {
    setTimeout(refresh, REFRESH_INTERVAL_MS);
  }
}

drawCharts();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
setTimeout(refresh, REFRESH_INTERVAL_MS);
