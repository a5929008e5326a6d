// One point and kernel over its runs, with the levels between its steps.
"use strict";

function drawHistory(at) {
  const [H, series] = [D.history, D.history.series[at]];
  const runs = series.runs.map((run) => H.runs[run]);
  const x = runs.map((_, n) => n);
  const edges = [0, ...series.steps, runs.length];
  const measured = { name: "runs", mode: "markers", x, y: series.values.map((value) => value / series.factor), hovertext: runs.map((run) => run.facts.map(wrapped).join("<br>")), hovertemplate: "%{y:.4g}<br>%{hovertext}<extra></extra>", marker: { size: runs.length > 100 ? 4 : 7 } };
  const levels = { name: "level", mode: "lines", x: series.levels.flatMap((_, n) => [edges[n] - 0.5, edges[n + 1] - 0.5]), y: series.levels.flatMap((level) => [level / series.factor, level / series.factor]), line: { color: COLOURS[1], width: 2 }, hoverinfo: "skip" };
  const annotations = series.steps.map((step, n) => ({ x: step - 0.5, y: 1, yref: "paper", yanchor: "top", showarrow: false, text: `${(series.levels[n + 1] / series.levels[n]).toPrecision(3)}×` }));
  const ticks = x.filter((n) => n % Math.ceil(runs.length / 8) === 0);
  figure("history", "over-time", `${H.what} of ${series.name}`, "Hover over a run for its commit, driver and compiler.", [measured, levels], {
    xaxis: axis("run", { tickvals: ticks, ticktext: ticks.map((n) => plain(clipped(runs[n].name, 20))), showgrid: false }),
    yaxis: axis(H.what + (series.unit ? ` (${series.unit})` : "")),
    annotations,
  });
}

function startHistory() {
  const names = D.history.series.map((series, at) => [at, `${series.name} (${series.steps.length} step${series.steps.length === 1 ? "" : "s"})`]);
  if (names.length > 1) document.getElementById("history-controls").append(selector("history-series", "Of", names, 0, drawHistory));
  document.getElementById("steps").textContent = D.history.words.join("\n");
  drawHistory(0);
}
