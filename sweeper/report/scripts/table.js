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

const COLUMNS = tableColumns();
const tableView = {
  sortedBy: null, // a column
  isAscending: true,
  mostRows: FIRST_ROWS,
  mostMetrics: METRICS_ON_SCREEN,
  passesFilter: () => true,
};

function tableColumns() {
  const { name, device, profiler, arch, status, shape, ...otherWords } = DATA.words;
  const labels = Object.entries({ device, profiler, arch });
  const remarks = Object.entries({ held_back_by: DATA.cause, limiter: DATA.limiter, ...otherWords });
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
  return {
    name,
    title: name,
    isText: true,
    valueAt: (row) => textAt(words, row),
    shownAt: (row) => clipped(textAt(words, row), CELL_CHARACTERS),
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
    percent: metric.percent,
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
  let problem = "";
  try {
    tableView.passesFilter = filterFor(byId("filter").value);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    tableView.passesFilter = () => true;
    problem = error.message;
  }
  drawTable();
  byId("filter").ariaInvalid = Boolean(problem);
  byId("count").classList.toggle("wrong", Boolean(problem));
  if (problem) byId("count").textContent = `${problem} The table is not filtered.`;
}

// Return a test of a row. What does not look like a condition is taken as words that must each be in some cell.
function filterFor(source) {
  // Of two columns with one name, the first counts.
  const columnByName = new Map(COLUMNS.map((column) => [column.name, column]).reverse());
  for (const [alias, name] of Object.entries(DATA.aliases)) columnByName.set(alias, columnByName.get(name));
  if (looksLikeCondition(source, columnByName)) return parseCondition(source, columnByName);

  const words = source.toLowerCase().split(/\s+/).filter(Boolean);
  const wholeTextAt = (column, row) => (column.isText ? column.valueAt(row) : column.shownAt(row)).toLowerCase();
  const hasWord = (row, word) => COLUMNS.some((column) => wholeTextAt(column, row).includes(word));
  return (row) => words.every((word) => hasWord(row, word));
}

function looksLikeCondition(source, columnByName) {
  // A template's name has < and > too.
  const isPartOfName = DATA.words.name.levels.some((name) => name.includes(source.trim()));
  if (/[<>=!]/.test(source) && !isPartOfName) return true;

  const firstWord = source.match(/[\p{L}\d_]+/u)?.[0];
  const beginsWithNumericColumn = columnByName.has(firstWord) && !columnByName.get(firstWord).isText;
  return firstWord === "not" || beginsWithNumericColumn || source.includes(" in ");
}

function drawTable() {
  const onlyBest = byId("only-best").checked;
  const rows = sortedRows(ROWS.filter((row) => (!onlyBest || isBest(row)) && tableView.passesFilter(row)));
  const shownRows = rows.slice(0, tableView.mostRows);
  const columns = COLUMNS.filter((column) => !column.dull);
  const shownColumns = columns.filter((column) => !isMetricAfter(tableView.mostMetrics, column));

  document.querySelector("#table thead").replaceChildren(element("tr", {}, ...shownColumns.map(headingCell)));
  document.querySelector("#table tbody").replaceChildren(...shownRows.map((row) => tableRow(row, shownColumns)));
  byId("count").textContent = `${withCommas(shownRows.length)} of ${withCommas(rows.length)} rows`;
  byId("more").hidden = shownRows.length === rows.length;
  byId("wider").hidden = shownColumns.length === columns.length;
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
  const names = [];
  if (!column.isText) names.push("number");
  if (isMetricAfter(METRICS_ON_PAPER, column) || column.name === "message") names.push("extra");
  return names.join(" ");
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
  const button = element("button", { type: "button" }, title);
  return element("th", { className: classNameOf(column), scope: "col", ariaSort, onclick }, button);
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
