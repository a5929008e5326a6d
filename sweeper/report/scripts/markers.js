// This script makes the traces that have a marker for each row, and says what they merge or leave out.
//
// A dimension is what goes along one axis. It has a `label`, a `unit`, and `at(row)`, which is null with no value.
"use strict";

const BEST_MARKER = { symbol: "star", size: 15, color: ORANGE, line: { color: "#000", width: 1 } };

// These keep the charts legible and quick to draw.
const MOST_MARKERS = 2000;
const MOST_COUNTED_MARKERS = 60; // with more, the counts beside them would run into each other
const MOST_NAMES_ON_SPOT = 10;

// Return a metric as a dimension. It has no values if there is no such metric.
function dimensionOf(metric) {
  return { label: metric?.label, unit: metric?.unit, at: (row) => (metric ? valueAt(metric, row) : null) };
}

// Return a trace with a marker for each spot that some rows are on. Its label names them, the best first.
// Where other traces may hide its markers, `rowsOfChart` has their rows too, so that any label names all on its spot.
function markers(name, rows, x, y, style = {}, rowsOfChart = rows) {
  const spotOf = (row) => `${x.at(row)},${y.at(row)}`;
  const placed = rows.filter((row) => x.at(row) != null && y.at(row) != null);
  const allSpots = [...groupedBy(placed, spotOf).values()];
  for (const spot of allSpots) spot.sort(bestFirst);
  const spots = thinned(allSpots, x, y);
  const rowsBySpot = rowsOfChart === rows ? null : groupedBy(rowsOfChart, spotOf);
  const rowsOn = (spot) => rowsBySpot?.get(spotOf(spot[0])).sort(bestFirst) ?? spot;
  const crowdedSpots = spots.filter((spot) => rowsOn(spot).length > 1);
  const showsCounts = crowdedSpots.length > 0 && spots.length <= MOST_COUNTED_MARKERS;
  const mode = style.mode ?? "markers";
  return {
    name,
    x: spots.map(([row]) => x.at(row)),
    y: spots.map(([row]) => y.at(row)),
    text: spots.map((spot) => (rowsOn(spot).length > 1 ? `×${withCommas(rowsOn(spot).length)}` : "")),
    textposition: "bottom right",
    textfont: { size: 10, color: MUTED_INK },
    cliponaxis: false,
    hovertext: spots.map((spot) => spotLabel(rowsOn(spot), x, y)),
    hoverinfo: "text",
    meta: { points: placed.length, leftOut: placed.length - spots.flat().length, isCrowded: crowdedSpots.length > 0 },
    ...style,
    mode: showsCounts ? `${mode}+text` : mode,
  };
}

// Return an even sample of too many spots. It keeps the best, the worst, and the outermost in each direction.
function thinned(spots, x, y) {
  const stride = Math.ceil(spots.length / MOST_MARKERS);
  if (stride <= 1) return spots;
  const kept = new Set([
    ...leastAndGreatest(spots, ([row]) => x.at(row)),
    ...leastAndGreatest(spots, ([row]) => y.at(row)),
    ...leastAndGreatest(spots, ([row]) => DATA.rank[row]),
    ...leastAndGreatest(spots, (spot) => DATA.rank[spot.at(-1)]),
  ]);
  return spots.filter((spot, position) => position % stride === 0 || kept.has(spot) || isBest(spot[0]));
}

function spotLabel(rows, x, y) {
  let names = rows.map((row) => `${pointName(row)}${isBest(row) ? " (best)" : ""}`);
  if (names.length > MOST_NAMES_ON_SPOT) {
    const unnamed = names.length - (MOST_NAMES_ON_SPOT - 1);
    names = [...names.slice(0, MOST_NAMES_ON_SPOT - 2), `… ${counted(unnamed, "more point")} …`, names.at(-1)];
  }
  return hoverLabel([...names, ...[x, y].map(({ label, unit, at }) => `${label}: ${amount(at(rows[0]), unit)}`)]);
}

// Return a trace with a star for each of the best of some rows. The label of a star names all the rows on its spot.
function stars(rows, x, y) {
  const trace = markers("best", rows.filter(isBest), x, y, { marker: BEST_MARKER }, rows);
  return { ...trace, mode: "markers", meta: undefined }; // the markers under the stars have counted these rows
}

// Return a trace with a dot for each row, and one with a star for each of the best.
function dotsAndStars(rows, x, y) {
  return [markers("points", rows, x, y, { marker: { size: 7, opacity: 0.75 }, showlegend: false }), stars(rows, x, y)];
}

// Return a sentence on the rows that a chart has no place for, since they lack `x` or all of `ys`, or "" with none.
function remarkOnUnplaced(rows, x, ys) {
  const count = rows.filter((row) => x.at(row) == null || ys.every((y) => y.at(row) == null)).length;
  return count ? `It leaves out ${withCommas(count)} of ${counted(rows.length, "point")}, for lack of a value.` : "";
}

// Return the sentences that say what some traces of markers have merged or left out.
function remarksOnMarkers(traces) {
  const counts = traces.map((trace) => trace.meta).filter(Boolean);
  const remarks = [];
  if (counts.some(({ isCrowded }) => isCrowded))
    remarks.push("Points on one spot share a marker, whose label lists them.");
  const leftOut = sum(counts.map((count) => count.leftOut));
  if (leftOut) {
    const total = withCommas(sum(counts.map((count) => count.points)));
    remarks.push(
      `An even sample leaves out ${withCommas(leftOut)} of ${total} markers, but never the best or the worst.`,
    );
  }
  return remarks;
}
