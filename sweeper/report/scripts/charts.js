// This script has what the charts share: colours, labels, and axes.
"use strict";

// The first seven are Okabe and Ito's colours, which people with any common colour blindness can tell apart.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#6a3d9a"];
const VERMILION = COLOURS[1];
const ORANGE = COLOURS[4];
const GREY = "#999999";
const INK = "#1d2430";
const MUTED_INK = "#5a6474";
const FAINT_INK = "#c3cad4";
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "cross", "triangle-down", "star", "x"];
const HOVER_HINT = "Hover over a cell for its value or its cause.";

// These keep the charts legible and quick to draw.
const IS_NARROW = matchMedia("(max-width: 600px)").matches;
const MOST_LEVEL_TICKS = 16;
const MOST_LOG_TICKS = 12;
const MOST_LINEAR_TICKS = 8;
const TICK_CHARACTERS = 20;
const HOVER_LINE_CHARACTERS = IS_NARROW ? 32 : 60;
const LANE_LINE_CHARACTERS = IS_NARROW ? 22 : 60;
const LEAST_EXPONENT = 7; // smaller numbers are written out on an axis

// Return text that Plotly, which reads its labels as HTML, shows as it is.
function escaped(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

// Return a text as escaped lines of about `width` characters, broken at spaces where it has any.
function escapedLines(text, width) {
  if (text.length <= width && !text.includes("\n")) return text ? [escaped(text)] : [];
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
  const measured = `${metric.label}: ${value == null ? "none" : amount(value, metric.unit)}`;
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
    minexponent: LEAST_EXPONENT,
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
  const names = distinctlyClipped(parameter.levels, TICK_CHARACTERS);
  return axis(parameter.name, {
    tickvals: codes,
    ticktext: codes.map((code) => escaped(names[code])),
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
  const ticktext = names.map((name) => `${escapedLines(name, LANE_LINE_CHARACTERS).join("<br>")} `);
  return { tickvals: positionsIn(names), ticktext, autorange: "reversed", automargin: true, ...settings };
}
