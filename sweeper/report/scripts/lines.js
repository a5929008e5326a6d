// This script chooses which lines a chart draws, where there are more lines than colours. A line is a list of rows.
"use strict";

const MOST_LINES = COLOURS.length;
const MOST_GREY_VALUES = 2000; // with more, the lines that have no colour would be a grey block, and slow to draw

// Return the lines that get a colour and the `others`, each in their order. `heightOf` gives a row's value, or null.
// The `wanted` lines and those with the best point, the worst and the extreme values are always named, then those with
// other winners, and then an even spread.
function namedAndOtherLines(lines, heightOf, wanted = []) {
  if (lines.length <= MOST_LINES) return { named: lines, others: [] };
  const lineByRow = new Map();
  for (const line of lines) {
    for (const row of line) lineByRow.set(row, line);
  }
  const rows = [...lineByRow.keys()];
  const byPriority = new Set([
    ...wanted,
    ...leastAndGreatest(rows, (row) => DATA.rank[row]).map((row) => lineByRow.get(row)),
    ...leastAndGreatest(rows, heightOf).map((row) => lineByRow.get(row)),
    ...rows.filter(isBest).map((row) => lineByRow.get(row)),
  ]);
  const named = new Set([...byPriority].slice(0, MOST_LINES));
  const unnamed = lines.filter((line) => !named.has(line));
  for (const position of evenlySpreadPositions(unnamed.length, MOST_LINES - named.size)) named.add(unnamed[position]);
  return { named: lines.filter((line) => named.has(line)), others: lines.filter((line) => !named.has(line)) };
}

// Return `most` positions in a list of `count`, each in the middle of its part of the list.
function evenlySpreadPositions(count, most) {
  return Array.from({ length: most }, (_, number) => Math.floor(((number + 0.5) * count) / most));
}

// Return one grey trace for the lines that have no colour, with a sentence on them. If they are too many, it has only
// their winners. `traceOf` makes the trace of one line.
function otherLines({ named, others }, traceOf, noun) {
  if (!others.length) return { traces: [], remark: "" };
  const fitsAll = sum(others.map((line) => line.length)) <= MOST_GREY_VALUES;
  const drawn = fitsAll ? others : others.flatMap((line) => line.filter(isBest).map((row) => [row]));
  const parts = drawn.map((line) => traceOf(line));
  const joined = (key) => parts.flatMap((part) => [...part[key], null]); // a null parts one line from the next
  const trace = {
    name: fitsAll ? `${withCommas(others.length)} more` : "other winners",
    mode: parts[0]?.mode === "markers" ? "markers" : "lines+markers",
    x: joined("x"),
    y: joined("y"),
    line: { color: FAINT_INK, width: 1 },
    marker: { color: FAINT_INK, size: 4 },
    hovertext: joined("hovertext"),
    hoverinfo: "text",
    legendrank: Number.MAX_SAFE_INTEGER, // it is drawn first, under the others, but listed last
  };
  const share = `${withCommas(others.length)} of the ${withCommas(named.length + others.length)} ${noun}`;
  const remark = `${share} are ${fitsAll ? "drawn faintly" : "left out"}, but not the best or the worst. `;
  return { traces: withoutEmpty([trace]), remark };
}
