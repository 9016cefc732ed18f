// Small behaviours that data attributes turn on: sorting, copying, confirming, menus and shortcuts.
// Every page works without them.
(() => {
  "use strict";

  const sortOrders = new WeakMap();
  const collator = new Intl.Collator("en", { numeric: true });

  function sortKey(row, column) {
    const cell = row.cells[column];
    const text = (cell?.dataset.sort ?? cell?.textContent ?? "").trim();
    if (["", "–", "—", "None"].includes(text)) return null;
    const number = Number(text.replace(/[,%]/g, "").replace("−", "-"));
    return Number.isNaN(number) ? text : number;
  }

  function sortTable(table) {
    const { column, direction } = sortOrders.get(table);
    for (const header of table.tHead.rows[0].cells) {
      if (header.cellIndex !== column) header.removeAttribute("aria-sort");
      else header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    }
    const rows = [...table.tBodies[0].rows].sort((first, second) => {
      const [a, b] = [sortKey(first, column), sortKey(second, column)];
      if (a === null || b === null) return (a === null) - (b === null); // blanks last, either way
      return direction * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b));
    });
    table.tBodies[0].append(...rows);
  }

  // Adds labels and sort buttons to tables. It also runs on each fetched copy, so that live.js sees no difference.
  function enhance(root) {
    for (const table of root.querySelectorAll("table.stacked:has(thead)")) {
      const labels = [...table.tHead.rows[0].cells].map((header) =>
        header.querySelector(".visually-hidden") ? "" : header.textContent.trim());
      for (const cell of table.querySelectorAll("tbody td")) {
        if (labels[cell.cellIndex]) cell.dataset.label ??= labels[cell.cellIndex];
      }
    }
    for (const header of root.querySelectorAll("table[data-sortable] thead th:not([data-unsorted])")) {
      const button = Object.assign(document.createElement("button"), { type: "button", className: "sort" });
      button.append(...header.childNodes);
      header.append(button);
    }
    // A table that scrolls sideways must be reachable by keyboard.
    for (const wrap of root.querySelectorAll(".table-wrap")) wrap.tabIndex = 0;
  }

  async function copy(button) {
    const code = button.parentElement.querySelector("pre");
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      // Browsers block the clipboard on plain-http pages.
      getSelection().selectAllChildren(code);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  }

  document.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (button?.matches("[data-copy]")) copy(button);
    if (button?.matches(".sort")) {
      const table = button.closest("table");
      const column = button.parentElement.cellIndex;
      const before = sortOrders.get(table);
      sortOrders.set(table, { column, direction: before?.column === column ? -before.direction : 1 });
      sortTable(table);
    }
  });

  // Ignore the second click of a double click. The server would not repeat the work, but the browser would drop
  // the first response, which may be the only one to show a secret.
  document.addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (event.detail > 1 && button?.type === "submit" && button.form?.method === "post") event.preventDefault();
  });

  // While a [data-once] form is being sent, keys do nothing: they were meant for the page that comes next.
  let isLeaving = false;

  // Sending a form again after going Back to it is deliberate, so it gets a new token.
  addEventListener("pageshow", () => {
    isLeaving = false;
    for (const token of document.getElementsByName("submission")) {
      token.value = crypto.getRandomValues(new Uint32Array(4)).join("-");
    }
  });

  document.addEventListener("submit", (event) => {
    const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
    if (question && !confirm(question)) event.preventDefault();
    else isLeaving = event.target.matches("[data-once]");
  });

  document.addEventListener("change", ({ target }) => {
    if (target.form?.matches("[data-autosubmit]")) target.form.requestSubmit();
  });

  // Fills in the part of a menu that is too costly to send with every page.
  async function load(place) {
    place.textContent = "Loading…";
    const response = await fetch(place.dataset.load, { redirect: "manual" }).catch(() => null);
    if (response?.ok) place.innerHTML = await response.text();
    else place.textContent = "The list could not be loaded. Open this menu again to retry.";
  }

  document.addEventListener("toggle", ({ target }) => {
    if (target.open) target.querySelectorAll("[data-load]").forEach(load);
  }, true);

  document.addEventListener("click", ({ target }) => {
    for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
  });

  // Escape closes a menu, or leaves a box so that the keys work again.
  function escape(target) {
    const menu = document.querySelector(".menu[open]");
    isLeaving = false; // it also stops a page from loading
    if (menu) {
      menu.open = false;
      menu.querySelector("summary").focus();
    } else if (target.matches("input, textarea")) target.blur();
  }

  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") return escape(event.target);
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || isLeaving) return;
    if (event.target.closest("input, textarea, select")) return;
    const control = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
    if (!control) return;
    event.preventDefault();
    if (control.matches("input, textarea")) control.focus();
    else control.click();
  });

  document.addEventListener("live:fetched", ({ detail }) => enhance(detail));
  document.addEventListener("live:patched", () => {
    for (const table of document.querySelectorAll("table[data-sortable]")) {
      if (sortOrders.has(table)) sortTable(table);
    }
  });
  enhance(document);
})();
