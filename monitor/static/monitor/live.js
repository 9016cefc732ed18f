// Keeps each [data-live] region current by fetching the page again and patching only what differs,
// so scroll, focus, typing, open details and chart zoom stay as the reader left them.
// The attribute's value is the seconds between polls; a "passive" region updates only when another does.
(() => {
  "use strict";

  const DEFAULT_POLL_SECONDS = 5;
  // Wait this many times as long as the last poll took, so that a slow page uses little of the server.
  const BACKOFF_FACTOR = 20;
  const DEBOUNCE_MS = 150;

  function patchAttributes(old, fresh) {
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      if (name === "open") continue;
      const value = fresh.getAttribute(name);
      if (value === null) old.removeAttribute(name);
      else if (value !== old.getAttribute(name)) old.setAttribute(name, value);
    }
  }

  // Matches old nodes to new. It includes a form's action, so a half-typed comment never moves to another alert.
  const nodeKey = (node) => [node.nodeName, ...["id", "name", "action"].map((a) => node.getAttribute?.(a))].join();

  function patchChildren(old, fresh) {
    const unmatched = new Map();
    for (const child of old.childNodes) {
      const key = nodeKey(child);
      if (!unmatched.has(key)) unmatched.set(key, []);
      unmatched.get(key).push(child);
    }
    const pairs = [...fresh.childNodes].map((child) => [unmatched.get(nodeKey(child))?.shift(), child]);
    for (const removed of [...unmatched.values()].flat()) removed.remove();
    let place = old.firstChild;
    for (const [kept, child] of pairs) {
      if (kept && kept === place) place = place.nextSibling;
      else old.insertBefore(kept ?? child, place);
      if (kept) patch(kept, child);
    }
  }

  function patch(old, fresh) {
    if (old.isEqualNode(fresh)) return;
    if (old.nodeType !== Node.ELEMENT_NODE) {
      old.nodeValue = fresh.nodeValue;
    } else if (!old.matches(".plot, [name=submission]")) {
      // charts.js updates the plots. A form keeps its token, or a second click would count as a new submission.
      patchAttributes(old, fresh);
      patchChildren(old, fresh);
    }
  }

  async function refresh() {
    const url = location.href;
    const response = await fetch(url, { headers: { "X-Live-Refresh": "1" }, redirect: "manual" });
    if (!response.ok) throw new Error(`The page returned HTTP ${response.status}`);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (url !== location.href) return;
    document.dispatchEvent(new CustomEvent("live:fetched", { detail: page }));
    const focused = document.activeElement;
    for (const region of document.querySelectorAll("[data-live][id]")) {
      const fresh = page.getElementById(region.id);
      if (fresh) patch(region, fresh);
    }
    document.dispatchEvent(new CustomEvent("live:patched"));
    if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
  }

  function schedule(minDelayMs) {
    const regions = [...document.querySelectorAll('[data-live]:not([data-live="passive"])')];
    if (!regions.length) return;
    const seconds = Math.min(...regions.map((region) => Number(region.dataset.live) || DEFAULT_POLL_SECONDS));
    setTimeout(poll, Math.max(seconds * 1000, minDelayMs));
  }

  let failures = 0;

  async function poll() {
    const started = performance.now();
    if (!document.hidden && getSelection().isCollapsed) {
      failures = await refresh().then(() => 0, () => failures + 1);
      document.getElementById("live-paused").hidden = failures < 2;
    }
    schedule(Math.min((performance.now() - started) * BACKOFF_FACTOR, 60_000));
  }

  // A search form filters the page as the reader types, and updates the URL to match.
  let typing;
  document.addEventListener("input", ({ target: { form } }) => {
    if (!form?.matches("[data-live-search]")) return;
    clearTimeout(typing);
    typing = setTimeout(() => {
      history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
      refresh().catch(() => form.submit());
    }, DEBOUNCE_MS);
  });

  schedule(0);
})();
