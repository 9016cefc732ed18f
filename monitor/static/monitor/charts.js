// Draws each <figure class="chart"> from the Plotly figure in its JSON script tag.
// Figures give colours as var(--name), which are resolved here, so charts follow the light or dark theme.
// A trace's meta may hold `links`, a URL for each point, and `narrow`, its overrides for a phone.
(() => {
  "use strict";

  const plotlyUrl = document.currentScript.dataset.plotly;
  const drawn = new WeakMap();
  const narrow = matchMedia("(max-width: 40rem)");
  let loading;

  // Replaces Plotly's own save button, which shows notices outside the page's layout.
  const SAVE_BUTTON = {
    name: "Save as PNG",
    click: (plot) => Plotly.downloadImage(plot, { format: "png", filename: "calibsite", scale: 2, width: null, height: null }),
  };

  const config = () => ({
    responsive: true,
    displaylogo: false,
    showSendToCloud: false,
    showTips: false,
    modeBarButtons: [[{ ...SAVE_BUTTON, icon: Plotly.Icons.camera }, "resetScale2d"]],
  });

  function loadPlotly() {
    loading ??= new Promise((resolve, reject) => {
      if (window.Plotly) return resolve();
      const script = Object.assign(document.createElement("script"), { src: plotlyUrl });
      script.onload = resolve;
      script.onerror = () => {
        loading = undefined;
        reject(new Error("plotly.js did not load"));
      };
      document.head.append(script);
    });
    return loading;
  }

  // Parses a figure and resolves its CSS variables, in style keys only: a class named "var(--ink)" keeps its name.
  function parseWithTheme(json) {
    const style = getComputedStyle(document.documentElement);
    const lookUp = (value) => {
      const name = typeof value === "string" && /^var\((--[\w-]+)\)$/.exec(value)?.[1];
      return name ? style.getPropertyValue(name).trim() : value;
    };
    return JSON.parse(json, (key, value) => {
      if (!/(color|family)$/.test(key)) return value;
      return Array.isArray(value) ? value.map(lookUp) : lookUp(value);
    });
  }

  const linkOf = ({ points: [point] }) => point.data.meta?.links?.[point.pointIndex];

  function followLinks(plot) {
    plot.on("plotly_hover", (event) => plot.classList.toggle("linked", Boolean(linkOf(event))));
    plot.on("plotly_unhover", () => plot.classList.remove("linked"));
    plot.on("plotly_click", (event) => {
      const link = linkOf(event);
      if (!link) return;
      if (event.event.ctrlKey || event.event.metaKey) window.open(link);
      else location.assign(link);
    });
  }

  async function draw(chart, force) {
    const plot = chart.querySelector(".plot");
    const json = chart.querySelector("script").textContent;
    if (drawn.get(plot) === json && !force) return;
    await loadPlotly();
    const first = !drawn.has(plot);
    drawn.set(plot, json);
    const { data, layout } = parseWithTheme(json);
    if (narrow.matches) for (const trace of data) Object.assign(trace, trace.meta?.narrow);
    // On a touch screen a drag must scroll the page, not zoom the chart.
    if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
    await Plotly.react(plot, data, layout, config());
    if (first) followLinks(plot);
    plot.dataset.drawn = "";
  }

  // Draws the charts one at a time, yielding so that the browser can paint each before the next.
  async function drawAll(force) {
    for (const chart of document.querySelectorAll("figure.chart")) {
      await draw(chart, force).catch(console.error);
      await new Promise((resolve) => setTimeout(resolve));
    }
  }

  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawAll(true));
  narrow.addEventListener("change", () => drawAll(true));
  document.addEventListener("live:patched", () => drawAll(false));
  // Resize a chart when its <details> opens, since it had no width while closed.
  document.addEventListener("toggle", ({ target }) => {
    for (const plot of target.querySelectorAll(".plot[data-drawn]")) if (target.open) Plotly.Plots.resize(plot);
  }, true);
  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", () => drawAll(false));
  else drawAll(false);
})();
