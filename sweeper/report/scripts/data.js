// This script reads the page's data, which data.py describes, and has the ways to look things up in it.
"use strict";

const DATA = JSON.parse(document.getElementById("data").textContent);
for (const column of [...DATA.metrics, ...DATA.filter.columns, ...(DATA.front?.objectives ?? [])]) {
  if ("packed" in column) column.values = unpacked(column.packed);
}
const ROWS = Array.from({ length: DATA.rows }, (_, row) => row);
const BEST_ROWS = new Set(DATA.best);
const WORST_ROWS = new Set(DATA.worst);
const VARYING = DATA.parameters.filter((parameter) => parameter.levels.length > 1);

// In place of a kernel, this chooses each point's longest, for variants whose kernels have different names.
const LONGEST_KERNEL = -1;
// The charts show one kernel and one device at a time. These are their codes.
const scope = { kernel: 0, device: 0 };

// Return the numbers that columns.py has packed as base64, with null for those that are missing.
function unpacked(base64) {
  const characters = atob(base64);
  const bytes = new Uint8Array(characters.length);
  for (let position = 0; position < bytes.length; position++) bytes[position] = characters.charCodeAt(position);
  const doubles = new Float64Array(bytes.buffer);
  const numbers = new Array(doubles.length);
  for (let position = 0; position < doubles.length; position++) {
    numbers[position] = Number.isFinite(doubles[position]) ? doubles[position] : null;
  }
  return numbers;
}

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

// Return a row's rank. Points that have none come after all that do, and those that failed come last.
function standing(row) {
  return DATA.rank[row] ?? (isOk(row) ? ROWS.length + 1 : ROWS.length + 2);
}

function bestFirst(row, other) {
  return standing(row) - standing(other);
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

// Return a number with its unit, as "1.5 ms" or "62.5%".
function amount(value, unit) {
  return `${rounded(value)}${unit && unit !== "%" ? " " : ""}${unit ?? ""}`;
}

function percent(fraction) {
  return `${(100 * fraction).toFixed(1)}%`;
}

// Return the divisor and the unit that make times of about this many seconds easy to read.
function timeUnitFor(seconds) {
  if (seconds >= 1) return { factor: 1, unit: "s" };
  if (seconds >= 1e-3) return { factor: 1e-3, unit: "ms" };
  return seconds >= 1e-6 ? { factor: 1e-6, unit: "us" } : { factor: 1e-9, unit: "ns" };
}

function timeInWords(seconds) {
  const { factor, unit } = timeUnitFor(seconds);
  return amount(seconds / factor, unit);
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

// Return texts of about `width` characters at most that still differ. Those that would clip alike lose what they share.
function distinctlyClipped(texts, width) {
  const shortTexts = texts.map((text) => clipped(text, width));
  for (const alike of groupedBy(positionsIn(texts), (position) => shortTexts[position]).values()) {
    if (alike.length < 2) continue;
    const wholeTexts = alike.map((position) => texts[position]);
    if (wholeTexts.every((text) => text === wholeTexts[0])) continue;
    const keptAtStart = Math.floor(width / 4);
    const from = Math.max(keptAtStart, lengthOfSharedStart(wholeTexts) - keptAtStart);
    const skips = from > keptAtStart + 1; // with less, the mark would save nothing
    const rests = skips
      ? distinctlyClipped(
          wholeTexts.map((text) => text.slice(from)),
          width,
        )
      : wholeTexts;
    for (const [number, position] of alike.entries()) {
      shortTexts[position] = skips ? `${texts[position].slice(0, keptAtStart)}…${rests[number]}` : rests[number];
    }
  }
  return shortTexts;
}

function lengthOfSharedStart(texts) {
  let length = 0;
  while (length < texts[0].length && texts.every((text) => text[length] === texts[0][length])) length++;
  return length;
}

// Return a map from each key to the items that have it, in their order.
function groupedBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

// Return the positions in a list: 0, 1 and so on.
function positionsIn(list) {
  return [...list.keys()];
}

// Return the item with the least value and the one with the greatest, or nothing if no item has a value.
function leastAndGreatest(items, valueOf) {
  let least;
  let greatest;
  for (const item of items) {
    const value = valueOf(item);
    if (value == null) continue;
    if (!least || value < least.value) least = { item, value };
    if (!greatest || value > greatest.value) greatest = { item, value };
  }
  return least ? [least.item, greatest.item] : [];
}

function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

function ascending(first, second) {
  return first - second;
}
