// This script has what the charts share: colours, labels, axes, markers, and the figure that frames each chart.
"use strict";

// These are Okabe and Ito's colours, which people with any common colour blindness can tell apart.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"];
const VERMILION = COLOURS[1];
const ORANGE = COLOURS[4];
const GREY = COLOURS[7];
const INK = "#1d2430";
const MUTED_INK = "#5a6474";
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "cross", "triangle-down", "star", "x"];
const BEST_MARKER = { symbol: "star", size: 15, color: ORANGE, line: { color: "#000", width: 1 } };
const HOVER_HINT = "Hover over a cell for its value or its cause.";

// These keep the charts legible and quick to draw.
const MOST_MARKERS = 2000;
const MOST_LEVEL_TICKS = 16;
const MOST_LOG_TICKS = 12;
const MOST_LINEAR_TICKS = 8;
const TICK_CHARACTERS = 20;
const HOVER_LINE_CHARACTERS = 60;
const SAVED_LINE_CHARACTERS = 110;
const SAVED_WIDTH_PIXELS = 760;

// Return text that Plotly, which reads its labels as HTML, shows as it is.
function escaped(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

// Return a text as escaped lines of about `width` characters, broken at spaces where it has any.
function escapedLines(text, width) {
  const line = new RegExp(`.{1,${width}}(\\s|$)|.{1,${width}}`, "g");
  return (text.match(line) ?? []).map(escaped);
}

// Return some texts as the label that is shown under the pointer.
function hoverLabel(texts) {
  return texts.flatMap((text) => escapedLines(text, HOVER_LINE_CHARACTERS)).join("<br>");
}

// Return the label under the pointer for a row: its point, its value or its status, and any message and flags.
function rowHoverLabel(metric, row) {
  const value = valueAt(metric, row);
  const measured = `${titleOf(metric)}: ${value == null ? "none" : rounded(value)}`;
  const { status, message, flags } = DATA.words;
  const result = isOk(row) ? measured : textAt(status, row);
  return hoverLabel([pointName(row), result, textAt(message, row), textAt(flags, row)]);
}

// Return the error bars of a trace. A row is undefined where the trace has a gap.
function errorBars(metric, rows) {
  const distanceTo = (end, row) => {
    const endValue = row === undefined ? null : valueAt(metric, row, end);
    return endValue == null ? 0 : endValue - valueAt(metric, row);
  };
  return {
    visible: Boolean(metric.low),
    array: rows.map((row) => Math.max(0, distanceTo("high", row))),
    arrayminus: rows.map((row) => Math.max(0, -distanceTo("low", row))),
    thickness: 1,
    width: 3,
  };
}

// Return a trace with a marker for each row. Rows on one spot are drawn once, and a crowd is thinned evenly.
function markers(name, rows, xOf, yOf, style = {}) {
  const placed = rows.filter((row) => xOf(row) != null && yOf(row) != null);
  const rowBySpot = new Map(placed.map((row) => [`${xOf(row)},${yOf(row)}`, row]));
  const stride = Math.ceil(rowBySpot.size / MOST_MARKERS);
  const kept = [...rowBySpot.values()].filter((row, position) => position % stride === 0 || isBest(row));
  return {
    name,
    mode: "markers",
    x: kept.map(xOf),
    y: kept.map(yOf),
    hovertext: kept.map((row) => hoverLabel([pointName(row)])),
    hovertemplate: "%{hovertext}<br>%{x:.4g}, %{y:.4g}<extra></extra>",
    ...style,
  };
}

// Return a trace with a dot for each row, and one with a star for each of the best.
function dotsAndStars(rows, xOf, yOf) {
  return [
    markers("points", rows, xOf, yOf, { marker: { size: 7, opacity: 0.75 }, showlegend: false }),
    markers("best", rows.filter(isBest), xOf, yOf, { marker: BEST_MARKER }),
  ];
}

function withoutEmpty(traces) {
  return traces.filter((trace) => trace.x.length);
}

function axis(title, settings = {}) {
  return {
    title: { text: escaped(title), standoff: 8 },
    automargin: true,
    gridcolor: "#e6e9ef",
    zeroline: false,
    linecolor: "#b9c1cd",
    exponentformat: "power",
    ...settings,
  };
}

// Return an axis for some numbers, with a tick at each if they are few. It is logarithmic if they multiply.
function numberAxis(title, values) {
  const sorted = [...new Set(values)].sort(ascending);
  const isLog = arePowersOfTwo(sorted) || areRoughlyGeometric(sorted);
  const hasTickAtEach = sorted.length <= (isLog ? MOST_LOG_TICKS : MOST_LINEAR_TICKS);
  const ticks = hasTickAtEach ? { tickvals: sorted, ticktext: sorted.map(String) } : {};
  return axis(title, { type: isLog ? "log" : "linear", ...ticks });
}

function arePowersOfTwo(sorted) {
  return sorted.length > 2 && sorted.every((value) => value > 0 && Number.isInteger(Math.log2(value)));
}

// Return whether numbers span a wide range, and still grow by a good factor at its end. The limits are judgement.
function areRoughlyGeometric(sorted) {
  const wholeRatio = sorted.at(-1) / sorted[0];
  const firstRatio = sorted[1] / sorted[0];
  const lastRatio = sorted.at(-1) / sorted.at(-2);
  return sorted[0] > 0 && wholeRatio >= 16 && lastRatio >= 1.5 && firstRatio < 2 * lastRatio;
}

// Return an axis on which a parameter's values are evenly spaced, at their codes.
function levelAxis(parameter) {
  const stride = Math.ceil(parameter.levels.length / MOST_LEVEL_TICKS);
  const codes = positionsIn(parameter.levels).filter((code) => code % stride === 0);
  return axis(parameter.name, {
    tickvals: codes,
    ticktext: codes.map((code) => escaped(clipped(parameter.levels[code], TICK_CHARACTERS))),
    showgrid: false,
    range: [-0.5, parameter.levels.length - 0.5],
  });
}

// Return the axis along which a parameter is drawn as lines.
function parameterAxis(parameter) {
  return parameter.numeric ? numberAxis(parameter.name, parameter.levels.map(Number)) : levelAxis(parameter);
}

// Return a vertical axis with a lane for each name, from the top down.
function laneAxis(names, settings = {}) {
  const ticktext = names.map((name) => `${escaped(name)} `);
  return { tickvals: positionsIn(names), ticktext, autorange: "reversed", automargin: true, ...settings };
}

// Draw a figure in a section, or hide it if it has no traces. `fixed` lists the values that were chosen for it.
function drawFigure({ section, id, title, note = "", traces, layout, fixed = [] }) {
  const frame = byId(`${id}-figure`) ?? addFigure(section, id);
  frame.hidden = !traces.length;
  byId(section).hidden = !document.querySelector(`#${section} figure:not([hidden])`);
  if (frame.hidden) return;

  frame.querySelector("b").textContent = title;
  frame.querySelector("span").textContent = note;
  byId(id).about = { title, note: note.replace(HOVER_HINT, ""), fixed };
  const defaults = {
    dragmode: navigator.maxTouchPoints ? false : "zoom", // so that a swipe scrolls the page
    height: 360,
    margin: { l: 10, r: 10, t: 10, b: 10 },
    font: { family: "system-ui, sans-serif", size: 12, color: INK },
    colorway: COLOURS,
    hovermode: "closest",
    hoverlabel: { align: "left" },
    legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom" },
  };
  Plotly.react(id, traces, { ...defaults, ...layout }, { displayModeBar: false, responsive: true });
}

// Add an empty figure to a section, with its caption and the buttons that save it, and return it.
function addFigure(section, id) {
  const buttons = ["png", "svg"].map((format) =>
    element("button", { type: "button", textContent: format.toUpperCase(), onclick: () => saveImage(id, format) }),
  );
  const caption = element("figcaption", {}, ...buttons, element("b"), element("span"));
  const frame = element("figure", { id: `${id}-figure` }, caption, element("div", { id }));
  document.querySelector(`#${section} .charts`).append(frame);
  return frame;
}

// Download a chart. A saved picture stands alone, so it says what it shows and what was held fixed.
function saveImage(id, format) {
  const { data, layout, about } = byId(id);
  const constants = DATA.parameters
    .filter((parameter) => parameter.levels.length === 1)
    .map((parameter) => `${parameter.name}=${parameter.levels[0]}`);
  const fixed = [...about.fixed, ...constants, DATA.device.levels[scope.device]].filter(Boolean).join(", ");
  const lines = [about.note, fixed].flatMap((text) => escapedLines(text, SAVED_LINE_CHARACTERS));
  const heading = escaped(`${document.querySelector("h1").textContent}: ${about.title}`);

  const titlePixels = 70 + 16 * lines.length;
  const titledLayout = {
    ...layout,
    title: { text: [`<b>${heading}</b>`, ...lines].join("<br>"), font: { size: 12 }, x: 0.01, y: 0.95, yanchor: "top" },
    margin: { ...layout.margin, t: titlePixels },
  };
  return Plotly.downloadImage(
    { data, layout: titledLayout },
    {
      format,
      filename: id,
      width: SAVED_WIDTH_PIXELS,
      height: layout.height + titlePixels + 40,
      scale: format === "png" ? 3 : 1,
    },
  );
}
