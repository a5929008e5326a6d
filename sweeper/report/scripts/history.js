// This script draws one point and kernel over its runs, with its level.
"use strict";

// These keep the chart legible.
const MOST_RUN_TICKS = 8;
const MOST_RUNS_WITH_LARGE_MARKERS = 100;
const MOST_STEP_LABELS_IN_LINE = 7;
const MOST_LINES_OF_STEP_LABELS = 6;
const STEP_LABEL_LINE_PIXELS = 16;

function startHistory() {
  const { series, words } = DATA.history;
  const options = series.map((one, position) => [position, `${one.name} (${changesInWords(one)})`]);
  if (options.length > 1) {
    byId("history-controls").append(selector({ id: "history-series", label: "Of", options, onChange: drawHistory }));
  }
  byId("steps").textContent = words.join("\n");
  drawHistory(0);
}

function changesInWords({ steps, drifts, standsOut }) {
  const changes = [counted(steps.length, "step")];
  if (drifts) changes.push(counted(drifts, "drift"));
  if (standsOut) changes.push("the latest run stands out");
  return changes.join(", ");
}

function drawHistory(position) {
  const { what } = DATA.history;
  const series = DATA.history.series[position];
  const runs = series.runs.map((run) => DATA.history.runs[run]);
  const stride = Math.ceil(runs.length / MOST_RUN_TICKS);
  const ticks = positionsIn(runs).filter((run) => run % stride === 0);
  const ticktext = ticks.map((run) => escaped(clipped(runs[run].name, TICK_CHARACTERS)));
  drawFigure({
    section: "history",
    id: "over-time",
    title: `${what} of ${series.name}`,
    note: "Hover over a run for its commit, driver and compiler.",
    traces: withoutEmpty([runsTrace(series, runs), levelsTrace(series), confirmationsTrace(series, runs)]),
    layout: {
      xaxis: axis("run", { tickvals: ticks, ticktext, showgrid: false }),
      yaxis: axis(withUnit(what, series.unit)),
      annotations: stepAnnotations(series),
    },
  });
}

function runsTrace(series, runs) {
  return {
    name: "runs",
    mode: "markers",
    x: positionsIn(runs),
    y: series.values.map((value) => value / series.factor),
    hovertext: runs.map((run, position) => runHoverLabel(series, series.values[position], run)),
    hoverinfo: "text",
    marker: { size: runs.length > MOST_RUNS_WITH_LARGE_MARKERS ? 4 : 7 },
  };
}

function runHoverLabel(series, value, run) {
  const shown = Number((value / series.factor).toPrecision(4));
  return hoverLabel([`${DATA.history.what}: ${shown} ${series.unit}`.trim(), ...run.facts]);
}

// Return what `--confirm` measured again, at the runs that it doubted.
function confirmationsTrace(series, runs) {
  return {
    name: "measured again",
    mode: "markers",
    x: series.again.map(([run]) => run),
    y: series.again.map(([, value]) => value / series.factor),
    hovertext: series.again.map(([run, value]) => `measured again<br>${runHoverLabel(series, value, runs[run])}`),
    hoverinfo: "text",
    marker: { size: 9, symbol: "circle-open", color: INK },
  };
}

// Return a line that is flat or sloped along each stretch, and steps halfway between two runs.
function levelsTrace({ stretches, factor }) {
  const reach = (stretch) => (stretch.first_level === stretch.last_level ? 0.5 : 0);
  return {
    name: "level",
    mode: "lines",
    x: stretches.flatMap((stretch) => [stretch.start - reach(stretch), stretch.end - 1 + reach(stretch)]),
    y: stretches.flatMap((stretch) => [stretch.first_level / factor, stretch.last_level / factor]),
    line: { color: VERMILION, width: 2 },
    hoverinfo: "skip",
  };
}

// Return a label above each step, with the ratio of its levels.
// A label that would run into the one before it goes a line lower.
function stepAnnotations({ steps, runs }) {
  const lines = [];
  steps.forEach(({ at }, number) => {
    const isCrowded = number > 0 && at - steps[number - 1].at < runs.length / MOST_STEP_LABELS_IN_LINE;
    lines.push(isCrowded ? (lines.at(-1) + 1) % MOST_LINES_OF_STEP_LABELS : 0);
  });
  return steps.map(({ at, ratio }, number) => ({
    yshift: -STEP_LABEL_LINE_PIXELS * lines[number],
    x: at - 0.5,
    y: 1,
    yref: "paper",
    yanchor: "top",
    showarrow: false,
    text: ratio === null ? "step" : `${ratio.toPrecision(3)}×`,
  }));
}
