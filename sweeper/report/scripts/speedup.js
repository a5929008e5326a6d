// This script draws each point's speedup over the baseline. A count of GPUs or ranks is set against the ideal line.
"use strict";

const LEGEND_CHARACTERS = 50;

function drawSpeedups() {
  const speedups = DATA.speedups;
  const metric = DATA.metrics[1]; // the speedup comes straight after the objective
  const across = DATA.parameters.find((parameter) => parameter.name === speedups.across);
  const places = across.numeric ? across.levels.map(Number) : positionsIn(across.levels);
  const lines = speedups.series.map((line, number) => speedupTrace(line, SYMBOLS[number], metric, across, places));
  const guide = guideTrace(across, places);

  const xaxis = parameterAxis(across);
  // On two log axes, the ideal line is straight.
  const scale = speedups.ideal && xaxis.type === "log" ? { type: "log", tickvals: guide.y } : { rangemode: "tozero" };
  let note = "";
  if (speedups.lineCount > lines.length) note += `The best ${lines.length} of ${speedups.lineCount} lines. `;
  if (metric.low) note += "Bars are the intervals of the verdicts.";
  drawFigure({
    section: "speedups",
    id: "speedup",
    title: `Speedup over ${speedups.baseline}`,
    note,
    traces: [...lines, guide],
    layout: { xaxis, yaxis: axis("speedup (times)", scale), showlegend: true },
  });
}

// Return the trace of one line. It has a gap at each value of the parameter `across` for which it has no row.
function speedupTrace(line, symbol, metric, across, places) {
  const rows = places.map((_, code) => line.rows.find((row) => across.codes[row] === code));
  return {
    name: escaped(clipped(line.name, LEGEND_CHARACTERS)) || "measured",
    mode: across.numeric ? "lines+markers" : "markers",
    x: places,
    y: rows.map((row) => (row === undefined ? null : metric.values[row])),
    error_y: errorBars(metric, rows),
    marker: { symbol, size: 8 },
    hovertext: rows.map((row) => (row === undefined ? "" : rowHoverLabel(metric, row))),
    hoverinfo: "text",
  };
}

// Return the dashed line that speedups are set against: perfect scaling where that applies, and otherwise 1.
function guideTrace(across, places) {
  const baselineCount = DATA.speedups.ideal;
  const x = across.numeric ? places : [-0.5, places.length - 0.5];
  return {
    name: baselineCount ? "ideal" : "baseline",
    mode: "lines",
    x,
    y: x.map((count) => (baselineCount ? count / baselineCount : 1)),
    line: { color: MUTED_INK, dash: "dash", width: 1.5 },
    hoverinfo: "name",
  };
}
