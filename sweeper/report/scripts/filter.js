// This script turns what is typed in the table's filter into a test of a row: a condition, or else some words.
"use strict";

// Return a map from each name that a condition may use to its column. filter_names.py says what they stand for.
function conditionColumns() {
  const sources = [DATA.parameters, DATA.derived, Object.values(DATA.words), DATA.metrics, DATA.filter.columns];
  const sourceByKey = new Map(sources.flat().map((source) => [source.key, source]));
  const columns = new Map();
  for (const [name, operand] of Object.entries(DATA.filter.names)) {
    columns.set(name, { ...operand, valueAt: operandReader(sourceByKey.get(operand.key), operand.isText) });
  }
  for (const [name, words] of Object.entries(remarkColumns())) {
    if (!columns.has(name)) columns.set(name, { isText: true, shownFactor: 1, valueAt: operandReader(words, true) });
  }
  return columns;
}

// Return the columns that tell what `explain` has found, by their names.
function remarkColumns() {
  return { held_back_by: DATA.cause, limiter: DATA.limiter };
}

// Return a function from a row to its value in a column. Numbers and truth values may have been written as words.
function operandReader(source, isText) {
  if (source.values) return (row) => source.values[row];
  if (isText) return (row) => textAt(source, row);
  const truthValues = { true: 1, false: 0 };
  const numbers = source.levels.map((level) => truthValues[level] ?? Number(level));
  return (row) => numbers[source.codes[row]] ?? null;
}

// Return a filter's `passes(row)`, and its `hints(foundRows)`. Throw a SyntaxError if it cannot be read.
// What does not look like a condition is taken as words that must each be in some cell of `tableColumns`.
function filterFor(source, tableColumns) {
  const columns = conditionColumns();
  if (looksLikeCondition(source, columns)) {
    return { passes: parseCondition(source, columns), hints: (foundRows) => unitHints(source, columns, foundRows) };
  }
  const words = source.toLowerCase().split(/\s+/).filter(Boolean);
  const wholeTextAt = (column, row) => (column.isText ? column.valueAt(row) : column.shownAt(row)).toLowerCase();
  const hasWord = (row, word) => tableColumns.some((column) => wholeTextAt(column, row).includes(word));
  return { passes: (row) => words.every((word) => hasWord(row, word)), hints: () => [] };
}

function looksLikeCondition(source, columns) {
  // A template's name has < and > too.
  const isPartOfName = DATA.words.name.levels.some((name) => name.includes(source.trim()));
  if (/[<>=!]/.test(source) && !isPartOfName) return true;

  const firstWord = source.match(/[\p{L}\d_]+/u)?.[0];
  const beginsWithNumericColumn = columns.has(firstWord) && !columns.get(firstWord).isText;
  const beginsWithCall = Object.hasOwn(FUNCTIONS, firstWord) && source.includes(`${firstWord}(`) && !isPartOfName;
  return firstWord === "not" || beginsWithNumericColumn || beginsWithCall || source.includes(" in ");
}
