// Each point's speedup over the baseline; for a count of GPUs or ranks, against the ideal line.
"use strict";

function drawSpeedups() {
  const [S, metric] = [D.speedups, D.metrics[1]];
  if (!S?.series.length) return;
  const x = D.parameters.find((parameter) => parameter.name === S.across);
  const places = x.levels.map((level, code) => (x.numeric ? Number(level) : code));
  const traces = S.series.map((line, n) => {
    const rows = places.map((_, code) => line.rows.find((row) => x.codes[row] === code));
    return {
      name: plain(clipped(line.name, 50)) || "measured",
      mode: x.numeric ? "lines+markers" : "markers",
      x: places,
      y: rows.map((row) => (row === undefined ? null : metric.values[row])),
      error_y: errorBars(metric, rows),
      marker: { symbol: SYMBOLS[n], size: 8 },
      hovertext: rows.map((row) => (row === undefined ? "" : hover(metric, row))),
      hoverinfo: "text",
    };
  });
  const ends = x.numeric ? places : [-0.5, places.length - 0.5];
  const guide = { name: S.ideal ? "ideal" : "baseline", mode: "lines", x: ends, y: ends.map((at) => (S.ideal ? at / S.ideal : 1)), line: { color: "#5a6474", dash: "dash", width: 1.5 }, hoverinfo: "name" };
  const across = x.numeric ? numberAxis(x.name, places) : levelAxis(x);
  // On two log axes, the ideal line is straight.
  const up = S.ideal && across.type === "log" ? { type: "log", tickvals: guide.y } : { rangemode: "tozero" };
  const note = `${S.of > S.series.length ? `The best ${S.series.length} of ${S.of} lines. ` : ""}${metric.low ? "Bars are the intervals of the verdicts." : ""}`;
  figure("speedups", "speedup", `Speedup over ${S.over}`, note, [...traces, guide], { xaxis: across, yaxis: axis("speedup (times)", up), showlegend: true });
}
