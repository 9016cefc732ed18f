// Keeps each [data-live] region current by fetching the page again and patching only what differs,
// so scroll, focus, typing, open details and chart zoom stay as the reader left them.
// The attribute's value is the seconds between looks; a "passive" region only rides along with others.
(() => {
  "use strict";

  const USUAL_SECONDS = 5;
  // A page that is slow to compute is asked for less often, and so takes a small share of the server.
  const REST_PER_WORK = 20;
  const TYPING_PAUSE_MS = 150;

  function patchAttributes(old, fresh) {
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      if (name === "open") continue;
      const value = fresh.getAttribute(name);
      if (value === null) old.removeAttribute(name);
      else if (value !== old.getAttribute(name)) old.setAttribute(name, value);
    }
  }

  // A form is known by its action too, so that a half-typed comment never moves to another alert.
  const identity = (node) => [node.nodeName, ...["id", "name", "action"].map((a) => node.getAttribute?.(a))].join();

  function patchChildren(old, fresh) {
    const spare = new Map();
    for (const child of old.childNodes) {
      const key = identity(child);
      if (!spare.has(key)) spare.set(key, []);
      spare.get(key).push(child);
    }
    const pairs = [...fresh.childNodes].map((child) => [spare.get(identity(child))?.shift(), child]);
    for (const gone of [...spare.values()].flat()) gone.remove();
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
    } else if (!old.matches(".plot")) { // a drawing is left to charts.js
      patchAttributes(old, fresh);
      patchChildren(old, fresh);
    }
  }

  async function refresh() {
    const address = location.href;
    const response = await fetch(address, { headers: { "X-Live-Refresh": "1" }, redirect: "manual" });
    if (!response.ok) throw new Error(`The page answered ${response.status}`);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (address !== location.href) return;
    document.dispatchEvent(new CustomEvent("live:fetched", { detail: page }));
    const focused = document.activeElement;
    for (const region of document.querySelectorAll("[data-live][id]")) {
      const fresh = page.getElementById(region.id);
      if (fresh) patch(region, fresh);
    }
    document.dispatchEvent(new CustomEvent("live:patched"));
    if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
  }

  function schedule(atLeast) {
    const regions = [...document.querySelectorAll('[data-live]:not([data-live="passive"])')];
    if (!regions.length) return;
    const seconds = Math.min(...regions.map((region) => Number(region.dataset.live) || USUAL_SECONDS));
    setTimeout(look, Math.max(seconds * 1000, atLeast));
  }

  let failures = 0;

  async function look() {
    const started = performance.now();
    if (!document.hidden && getSelection().isCollapsed) {
      failures = await refresh().then(() => 0, () => failures + 1);
      document.getElementById("live-paused").hidden = failures < 2;
    }
    schedule(Math.min((performance.now() - started) * REST_PER_WORK, 60_000));
  }

  // A search form narrows the page as the reader types, and keeps the address in step.
  let typing;
  document.addEventListener("input", ({ target: { form } }) => {
    if (!form?.matches("[data-live-search]")) return;
    clearTimeout(typing);
    typing = setTimeout(() => {
      history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
      refresh().catch(() => form.submit());
    }, TYPING_PAUSE_MS);
  });

  schedule(0);
})();
