// This script draws one point and kernel over its runs, with the levels between its steps.
"use strict";

// These keep the chart legible.
const MOST_RUN_TICKS = 8;
const MOST_RUNS_WITH_LARGE_MARKERS = 100;

function startHistory() {
  const { series, words } = DATA.history;
  const options = series.map(({ name, steps }, position) => [position, `${name} (${counted(steps.length, "step")})`]);
  if (options.length > 1) {
    byId("history-controls").append(selector({ id: "history-series", label: "Of", options, onChange: drawHistory }));
  }
  byId("steps").textContent = words.join("\n");
  drawHistory(0);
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
    traces: [runsTrace(series, runs), levelsTrace(series)],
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
    hovertext: runs.map((run) => hoverLabel(run.facts)),
    hovertemplate: "%{y:.4g}<br>%{hovertext}<extra></extra>",
    marker: { size: runs.length > MOST_RUNS_WITH_LARGE_MARKERS ? 4 : 7 },
  };
}

// Return a line that is flat at each level, and steps halfway between two runs.
function levelsTrace(series) {
  const edges = [0, ...series.steps, series.runs.length].map((run) => run - 0.5);
  const levels = series.levels.map((level) => level / series.factor);
  return {
    name: "level",
    mode: "lines",
    x: levels.flatMap((_, number) => [edges[number], edges[number + 1]]),
    y: levels.flatMap((level) => [level, level]),
    line: { color: VERMILION, width: 2 },
    hoverinfo: "skip",
  };
}

// Return a label above each step, with the ratio of its levels.
function stepAnnotations({ steps, levels }) {
  return steps.map((firstRunAfter, number) => ({
    x: firstRunAfter - 0.5,
    y: 1,
    yref: "paper",
    yanchor: "top",
    showarrow: false,
    text: `${(levels[number + 1] / levels[number]).toPrecision(3)}×`,
  }));
}
