// The page's data, and what every chart shares: labels, selectors and figures.
"use strict";

const D = JSON.parse(document.getElementById("data").textContent);
const ROWS = Array.from({ length: D.rows }, (_, row) => row);
const BEST = new Set(D.best);
const VARYING = D.parameters.filter((parameter) => parameter.levels.length > 1);
// Okabe and Ito's colours, which people with any common colour blindness can tell apart.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"];
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "cross", "triangle-down", "star", "x"];
const STAR = { symbol: "star", size: 15, color: COLOURS[4], line: { color: "#000", width: 1 } };
const LONGEST = -1; // in place of a kernel: each point's longest, for variants that have different names
const HOVER = "Hover over a cell for its value or its cause.";
const scope = { kernel: 0, device: 0 };

const text = (column, row) => column.levels[column.codes[row]] ?? "";
const metricNamed = (name) => D.metrics.find((metric) => metric.name === name);
const titleOf = (metric) => metric.label + (metric.unit ? ` (${metric.unit})` : "");
const scaled = (metric, row, key = "values") => (metric[key]?.[row] == null ? null : metric[key][row] / metric.factor);
const rounded = (value) => (Math.abs(value) >= 1e4 && Math.abs(value) < 1e10 ? Math.round(value) : Number(value.toPrecision(4)));
const pointOf = (row) => (VARYING.length ? VARYING : D.parameters).map((p) => `${p.name}=${text(p, row)}`).join(" ");
const pointInFull = (row) => [pointOf(row), D.device.levels.length > 1 && `on ${text(D.device, row)}`, BEST.has(row) && "(best)"].filter(Boolean).join(" ");
const isOk = (row) => text(D.words.status, row) === "ok";
const clipped = (words, width) => (words.length > width ? `${words.slice(0, width - 7)}…${words.slice(-6)}` : words);
// Plotly reads its labels as HTML.
const plain = (words) => words.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const wrapped = (words) => (words.match(/.{1,60}(\s|$)|.{1,60}/g) ?? []).map(plain).join("<br>");

const scopedKernel = () => (D.kernel.levels.length > 1 ? [`kernel ${D.kernel.short[scope.kernel] ?? "each point's longest"}`] : []);

function errorBars(metric, rows) {
  const reach = (key, sign) => rows.map((row) => (row === undefined ? 0 : Math.max(0, sign * ((scaled(metric, row, key) ?? scaled(metric, row)) - scaled(metric, row)))));
  return { visible: Boolean(metric.low), array: reach("high", 1), arrayminus: reach("low", -1), thickness: 1, width: 3 };
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function selector(id, label, options, chosen, changed) {
  const select = element("select", { id }, ...options.map(([value, name]) => element("option", { value, textContent: name })));
  select.value = chosen;
  select.addEventListener("change", () => changed(Number(select.value)));
  return element("label", {}, label, select);
}

// A failed or invalid point may have neither a kernel nor a device, and belongs to every choice.
function scopedRows(ofPoint = false) {
  const fits = (column, row, choice) => column.codes[row] === choice || (column.codes[row] < 0 && (!isOk(row) || !column.levels.length));
  const ofKernel = (row) => (ofPoint ? D.leads[row] : scope.kernel === LONGEST ? D.longest[row] : fits(D.kernel, row, scope.kernel));
  return ROWS.filter((row) => ofKernel(row) && (D.device.levels.length < 2 || fits(D.device, row, scope.device)));
}

function axis(title, more = {}) {
  return { title: { text: plain(title), standoff: 8 }, automargin: true, gridcolor: "#e6e9ef", zeroline: false, linecolor: "#b9c1cd", exponentformat: "power", ...more };
}

// Powers of two, and other values that multiply, get a log axis with a tick at each.
function numberAxis(title, values) {
  const sorted = [...new Set(values)].sort((a, b) => a - b);
  const powers = sorted.length > 2 && sorted.every((value) => value > 0 && Number.isInteger(Math.log2(value)));
  const wide = sorted[0] > 0 && sorted.at(-1) / sorted[0] >= 16 && sorted[1] / sorted[0] < 2 * (sorted.at(-1) / sorted.at(-2)) && sorted.at(-1) / sorted.at(-2) >= 1.5;
  const ticks = sorted.length <= 12 ? { tickvals: sorted, ticktext: sorted.map(String) } : {};
  return axis(title, powers || wide ? { type: "log", ...ticks } : { type: "linear", ...(sorted.length <= 8 ? ticks : {}) });
}

// A saved picture stands alone, so it says what it shows and what was held fixed.
function saveImage(id, format) {
  const { data, layout, about } = document.getElementById(id);
  const constants = D.parameters.filter((p) => p.levels.length === 1).map((p) => `${p.name}=${p.levels[0]}`);
  const facts = [about.note, [...about.fixed, ...constants, D.device.levels[scope.device]].filter(Boolean).join(", ")];
  const lines = facts.flatMap((fact) => fact.match(/.{1,110}(\s|$)|.{1,110}/g) ?? []).map(plain);
  const heading = `<b>${plain(`${document.querySelector("h1").textContent}: ${about.title}`)}</b>`;
  const title = { text: [heading, ...lines].join("<br>"), font: { size: 12 }, x: 0.01, y: 0.95, yanchor: "top" };
  const top = 70 + 16 * lines.length;
  const saved = { ...layout, title, margin: { ...layout.margin, t: top } };
  return Plotly.downloadImage({ data, layout: saved }, { format, filename: id, width: 760, height: layout.height + top + 40, scale: format === "png" ? 3 : 1 });
}

// Draws a figure in a section, or takes it away if it has no traces. `fixed` lists the values that were chosen for it.
function figure(section, id, title, note, traces, layout, fixed = []) {
  let frame = document.getElementById(`${id}-figure`);
  if (!frame) {
    const save = (format) =>
      element("button", {
        type: "button",
        textContent: format.toUpperCase(),
        onclick: () => saveImage(id, format),
      });
    frame = element("figure", { id: `${id}-figure` }, element("figcaption", {}, save("png"), save("svg"), element("b"), element("span")), element("div", { id }));
    document.querySelector(`#${section} .charts`).append(frame);
  }
  frame.hidden = !traces.length;
  document.getElementById(section).hidden = !document.querySelector(`#${section} figure:not([hidden])`);
  if (frame.hidden) return;
  frame.querySelector("b").textContent = title;
  frame.querySelector("span").textContent = note;
  document.getElementById(id).about = { title, note: note.replace(HOVER, ""), fixed };
  const shared = {
    dragmode: navigator.maxTouchPoints ? false : "zoom", // so that a swipe scrolls the page
    height: 360,
    margin: { l: 10, r: 10, t: 10, b: 10 },
    font: { family: "system-ui, sans-serif", size: 12, color: "#1d2430" },
    colorway: COLOURS,
    hovermode: "closest",
    hoverlabel: { align: "left" },
    legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom" },
  };
  Plotly.react(id, traces, { ...shared, ...layout }, { displayModeBar: false, responsive: true });
}

function drawAll() {
  drawSpeedups();
  if (D.front) drawFront();
  drawSpace();
  drawOccupancy();
  if (D.roofline) drawRoofline();
}

function start() {
  const first = D.best[0] ?? ROWS.find((row) => D.kernel.codes[row] >= 0) ?? 0;
  for (const [key, names] of [["kernel", D.kernel.short], ["device", D.device.levels]]) {
    scope[key] = Math.max(0, D[key].codes[first] ?? 0);
    const changed = (choice) => {
      scope[key] = choice;
      drawAll();
    };
    const options = [...names.entries()];
    const lacking = (row) => D.longest[row] && isOk(row) && D.kernel.codes[row] !== scope.kernel;
    if (key === "kernel" && ROWS.some(lacking)) options.unshift([(scope.kernel = LONGEST), "each point's longest"]);
    if (names.length > 1) document.getElementById("scope").append(selector(key, key === "kernel" ? "Metrics of the kernel" : "Charts for the device", options, scope[key], changed));
  }
  spaceControls();
  drawAll();
  document.getElementById("scope").hidden = !document.querySelector("figure:not([hidden])");
  if (D.explanations) drawWhy();
  if (D.history) startHistory();
  startTime();
  if (D.calls.length) startCalls();
  startTable();
  document.body.dataset.ready = "true";
}
