// This script shows the full table: the best points first, sorted by any heading, and filtered by words or a condition.
//
// A column has `valueAt(row)`, in base units, and `shownAt(row)`, which is the text of its cell. One that is `dull`
// would tell the reader nothing, so it is not shown, although a filter may name it.
"use strict";

// These keep the table legible and quick to draw.
const FIRST_ROWS = 100;
const MORE_ROWS_RATIO = 4; // each press of the button shows this many times as many
const METRICS_ON_SCREEN = 24; // until all are asked for
const METRICS_ON_PAPER = 9;
const CELL_CHARACTERS = 70;
const LONG_TITLE_CHARACTERS = 36;
const ZERO_WIDTH_SPACE = "\u200b";

const NO_FILTER = { passes: () => true, hints: () => [] };

const COLUMNS = tableColumns();
const tableView = {
  sortedBy: null, // a column
  isAscending: true,
  mostRows: FIRST_ROWS,
  mostMetrics: METRICS_ON_SCREEN,
  filter: NO_FILTER,
  problem: "", // why what is typed in the filter cannot be read
  isOnPaper: false,
};

function tableColumns() {
  const { name, device, profiler, arch, status, shape, ...otherWords } = DATA.words;
  const labels = Object.entries({ device, profiler, arch });
  const remarks = Object.entries({ ...remarkColumns(), ...otherWords });
  return [
    ...[...DATA.parameters, ...DATA.derived].map(parameterColumn),
    textColumn("name", name, { shownAt: (row) => DATA.shortNames[name.codes[row]] ?? "" }),
    ...labels.map(([heading, words]) => textColumn(heading, words, { dull: words.levels.length < 2 })),
    textColumn("status", status, { dull: ROWS.every(isOk) }),
    textColumn("shape", shape, { dull: true }),
    ...DATA.metrics.map(metricColumn),
    ...remarks.map(([heading, words]) => textColumn(heading, words, { dull: words.levels.length === 0 })),
  ];
}

function textColumn(name, words, overrides = {}) {
  const shownLevels = distinctlyClipped(words.levels, CELL_CHARACTERS);
  return {
    name,
    title: name,
    isText: true,
    valueAt: (row) => textAt(words, row),
    shownAt: (row) => shownLevels[words.codes[row]] ?? "",
    ...overrides,
  };
}

// Return a parameter's column. It shows values as they were written, and sorts numbers and booleans as such.
function parameterColumn(parameter) {
  const isBoolean = parameter.levels.every((level) => level === "true" || level === "false");
  if (!isBoolean && !parameter.numeric) return textColumn(parameter.name, parameter);
  const parsedAt = (row) => {
    if (parameter.codes[row] < 0) return null;
    return isBoolean ? textAt(parameter, row) === "true" : Number(textAt(parameter, row));
  };
  return textColumn(parameter.name, parameter, { isText: false, valueAt: parsedAt });
}

function metricColumn(metric, metricNumber) {
  const isKernelDuration = metric.name === "duration" && metric.label === "duration";
  return {
    name: metric.name,
    title: withUnit(isKernelDuration ? "duration of one call" : metric.label, metric.unit),
    dull: metric.dull,
    metricNumber,
    valueAt: (row) => metric.values[row],
    shownAt: (row) => (metric.values[row] == null ? "" : String(rounded(valueAt(metric, row)))),
  };
}

// Return whether a column is a metric that comes after the first `count` of them.
function isMetricAfter(count, column) {
  return column.metricNumber !== undefined && column.metricNumber >= count;
}

function startTable() {
  byId("filter").addEventListener("input", applyFilter);
  byId("only-best").addEventListener("change", drawTable);
  byId("only-best").parentElement.hidden = BEST_ROWS.size === 0;
  byId("more").addEventListener("click", () => {
    tableView.mostRows *= MORE_ROWS_RATIO;
    drawTable();
  });
  byId("wider").addEventListener("click", () => {
    tableView.mostMetrics = Infinity;
    drawTable();
  });
  byId("results").hidden = DATA.rows === 0;
  drawTable();
}

// Filter the table by what is in the box. If that cannot be read, say why, and show every row.
function applyFilter() {
  tableView.problem = "";
  try {
    tableView.filter = filterFor(byId("filter").value, COLUMNS);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    tableView.filter = NO_FILTER;
    tableView.problem = error.message;
  }
  byId("filter").ariaInvalid = Boolean(tableView.problem);
  drawTable();
}

// Give the table all its rows for the printer, or go back to those of the screen.
function setTableForPaper(isOnPaper) {
  tableView.isOnPaper = isOnPaper;
  drawTable();
}

function drawTable() {
  const onlyBest = byId("only-best").checked;
  const passingRows = ROWS.filter(tableView.filter.passes);
  const rows = sortedRows(onlyBest ? passingRows.filter(isBest) : passingRows);
  const shownRows = tableView.isOnPaper ? rows : rows.slice(0, tableView.mostRows);
  const columns = COLUMNS.filter((column) => !column.dull);
  const mostMetrics = tableView.isOnPaper ? METRICS_ON_PAPER : tableView.mostMetrics;
  const fits = (column) => !isMetricAfter(mostMetrics, column) && !(tableView.isOnPaper && column.name === "message");
  const shownColumns = columns.filter(fits);

  const body = element("tbody");
  for (const row of shownRows) body.append(tableRow(row, shownColumns));
  document.querySelector("#table thead").replaceChildren(element("tr", {}, ...shownColumns.map(headingCell)));
  document.querySelector("#table tbody").replaceWith(body);
  byId("more").hidden = shownRows.length === rows.length;
  byId("wider").hidden = shownColumns.length === columns.length;
  sayHowManyRows(shownRows.length, rows.length, tableView.filter.hints(passingRows.length > 0));
  sayWhatTheTableLacks(columns.length - shownColumns.length);
}

function sayHowManyRows(shownCount, count, hints) {
  let text = [`${withCommas(shownCount)} of ${withCommas(count)} rows`, hints.join(" ")].filter(Boolean).join(". ");
  if (tableView.problem) text = `${tableView.problem} The table is not filtered.`;
  byId("count").textContent = text;
  byId("count").classList.toggle("wrong", Boolean(tableView.problem || hints.length));
}

// Say how many columns are not shown and, on paper, where the controls are not, what has chosen the rows.
function sayWhatTheTableLacks(hiddenColumnCount) {
  const sentences = [];
  const typed = byId("filter").value.trim();
  if (tableView.isOnPaper && typed && !tableView.problem) sentences.push(`The rows are filtered by: ${typed}.`);
  if (tableView.isOnPaper && byId("only-best").checked) sentences.push("Only the best points are shown.");
  if (hiddenColumnCount) {
    const remedy = tableView.isOnPaper ? "to fit the paper" : "until you press All metrics";
    sentences.push(`The table leaves out ${counted(hiddenColumnCount, "column")} ${remedy}.`);
  }
  const leftOut = DATA.filter.leftOut.length;
  if (leftOut) sentences.push(`This page has no room for ${counted(leftOut, "more metric")}, which sweeper show has.`);
  byId("table-note").textContent = sentences.join(" ");
}

// Sort rows by the chosen column, or else with the best first. Those with no value come last either way.
function sortedRows(rows) {
  const keyOf = tableView.sortedBy?.valueAt ?? ((row) => !isBest(row));
  const keys = ROWS.map(keyOf);
  const sign = tableView.isAscending ? 1 : -1;
  return rows.sort((row, other) => {
    const missingLast = (keys[row] == null) - (keys[other] == null);
    if (missingLast) return missingLast;
    return sign * ((keys[row] > keys[other]) - (keys[row] < keys[other]));
  });
}

function classNameOf(column) {
  return column.isText ? "" : "number";
}

// Return a column's heading. Pressing it sorts by that column, and pressing it again reverses the order.
function headingCell(column, position) {
  const isSortedBy = tableView.sortedBy === column;
  const onclick = () => {
    tableView.isAscending = isSortedBy ? !tableView.isAscending : true;
    tableView.sortedBy = column;
    drawTable();
    document.querySelectorAll("#table th button")[position].focus(); // drawing has replaced the button
  };

  let ariaSort = "none";
  let title = withBreaks(column.title);
  if (isSortedBy) {
    ariaSort = tableView.isAscending ? "ascending" : "descending";
    title += tableView.isAscending ? " ▲" : " ▼";
  }
  // A printer repeats the headings on each sheet, but only if they are plain text.
  const content = tableView.isOnPaper ? title : element("button", { type: "button" }, title);
  return element("th", { className: classNameOf(column), scope: "col", ariaSort, onclick }, content);
}

// Return a title that may wrap after its underscores or, if it is as long as ncu's names are, after its dots.
function withBreaks(title) {
  const separator = title.length > LONG_TITLE_CHARACTERS ? "." : "_";
  return title.replaceAll(separator, separator + ZERO_WIDTH_SPACE);
}

function tableRow(row, columns) {
  const cells = columns.map((column) => {
    const wholeText = column.isText ? column.valueAt(row) : "";
    return element("td", { className: classNameOf(column), title: wholeText }, column.shownAt(row));
  });
  return element("tr", { className: classNameOfRow(row) }, ...cells);
}

function classNameOfRow(row) {
  if (isBest(row)) return "best";
  return isOk(row) ? "" : "bad";
}
