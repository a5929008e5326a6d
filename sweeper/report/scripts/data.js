// This script reads the page's data, which data.py describes, and has the ways to look things up in it.
"use strict";

const DATA = JSON.parse(document.getElementById("data").textContent);
const ROWS = Array.from({ length: DATA.rows }, (_, row) => row);
const BEST_ROWS = new Set(DATA.best);
const VARYING = DATA.parameters.filter((parameter) => parameter.levels.length > 1);

// In place of a kernel, this chooses each point's longest, for variants whose kernels have different names.
const LONGEST_KERNEL = -1;
// The charts show one kernel and one device at a time. These are their codes.
const scope = { kernel: 0, device: 0 };

// Return a row's text in a column of words, or "" if it has none.
function textAt(column, row) {
  return column.levels[column.codes[row]] ?? "";
}

// Return a row's number in the metric's displayed unit, or null. `part` is "values", "low" or "high".
function valueAt(metric, row, part = "values") {
  const inBaseUnits = metric[part]?.[row];
  return inBaseUnits == null ? null : inBaseUnits / metric.factor;
}

function metricNamed(name) {
  return DATA.metrics.find((metric) => metric.name === name);
}

// Return whether a metric is the objective of whole points, which comes first if any point has one.
function isObjective(metric) {
  return Boolean(metric?.ofPoint) && metric === DATA.metrics[0];
}

// Return whether a parameter is listed under `per`, so that points with different values of it do not compete.
function isOfProblem(parameter) {
  return DATA.per.includes(parameter?.name);
}

function isOk(row) {
  return textAt(DATA.words.status, row) === "ok";
}

function isBest(row) {
  return BEST_ROWS.has(row);
}

// Return the rows of the chosen kernel on the chosen device.
function kernelRowsInScope() {
  if (scope.kernel === LONGEST_KERNEL) return ROWS.filter((row) => DATA.longest[row] && isOnChosenDevice(row));
  return ROWS.filter((row) => belongsTo(DATA.kernel, scope.kernel, row) && isOnChosenDevice(row));
}

// Return one row for each point on the chosen device.
function pointRowsInScope() {
  return ROWS.filter((row) => DATA.leads[row] && isOnChosenDevice(row));
}

function isOnChosenDevice(row) {
  return DATA.device.levels.length < 2 || belongsTo(DATA.device, scope.device, row);
}

// A failed or invalid point may have neither a kernel nor a device, and then belongs to every choice.
function belongsTo(column, chosenCode, row) {
  const code = column.codes[row];
  if (code === chosenCode) return true;
  return code < 0 && (!isOk(row) || column.levels.length === 0);
}

// Return a phrase that names the chosen kernel, in a list that is empty if there is no choice.
function chosenKernelInWords() {
  if (DATA.kernel.levels.length < 2) return [];
  return [`kernel ${DATA.kernel.short[scope.kernel] ?? "each point's longest"}`];
}

// Return a row's values of some parameters, as "n=4 tile=16".
function valuesInWords(parameters, row) {
  return parameters.map((parameter) => `${parameter.name}=${textAt(parameter, row)}`).join(" ");
}

// Return a row's point, by the parameters that vary.
function pointName(row) {
  return valuesInWords(VARYING.length ? VARYING : DATA.parameters, row);
}

// Return a row's point as a list offers it: with its device if there are several, and marked if it is the best.
function fullPointName(row) {
  const parts = [pointName(row)];
  if (DATA.device.levels.length > 1) parts.push(`on ${textAt(DATA.device, row)}`);
  if (isBest(row)) parts.push("(best)");
  return parts.filter(Boolean).join(" ");
}

function withUnit(label, unit) {
  return unit ? `${label} (${unit})` : label;
}

function titleOf(metric) {
  return withUnit(metric.label, metric.unit);
}

// Return a number to four significant digits, or to a whole number if it has more digits than that but not too many.
function rounded(value) {
  const size = Math.abs(value);
  return size >= 1e4 && size < 1e10 ? Math.round(value) : Number(value.toPrecision(4));
}

function withCommas(number) {
  return number.toLocaleString("en");
}

// Return a count with its noun, as "1 call" or "6,000 calls".
function counted(count, noun) {
  return `${withCommas(rounded(count))} ${noun}${count === 1 ? "" : "s"}`;
}

// Return a text of at most `width` characters. It keeps its end, where long names tend to differ.
function clipped(text, width) {
  const keptAtEnd = 6;
  if (text.length <= width) return text;
  return `${text.slice(0, width - keptAtEnd - 1)}…${text.slice(-keptAtEnd)}`;
}

// Return the positions in a list: 0, 1 and so on.
function positionsIn(list) {
  return [...list.keys()];
}

function ascending(first, second) {
  return first - second;
}
