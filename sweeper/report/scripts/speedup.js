// This script draws each point's speedup over the baseline. A count of GPUs or ranks is set against the ideal line.
"use strict";

const LEGEND_CHARACTERS = 50;

// These are the user's choices. `across` is a position in DATA.parameters.
const speedupView = {
  across: DATA.parameters.findIndex((parameter) => parameter.name === DATA.speedups?.across),
  isLog: false,
};

function drawSpeedupControls() {
  const options = [...DATA.parameters.entries()]
    .filter(([position, parameter]) => VARYING.includes(parameter) || position === speedupView.across)
    .map(([position, parameter]) => [position, parameter.name]);
  const setterOf = (choice) => (value) => {
    speedupView[choice] = value;
    drawSpeedups();
  };
  const across = DATA.parameters[speedupView.across];
  // On two log axes, the ideal line is straight.
  speedupView.isLog = Number(scalesIdeally(across) && parameterAxis(across).type === "log");
  const scales = [...["linear", "logarithmic"].entries()];
  byId("speedup-controls").append(
    selector({ id: "speedup-x", label: "Across", options, chosen: speedupView.across, onChange: setterOf("across") }),
    selector({
      id: "speedup-scale",
      label: "Scale",
      options: scales,
      chosen: speedupView.isLog,
      onChange: setterOf("isLog"),
    }),
  );
}

function scalesIdeally(parameter) {
  return parameter.name === DATA.speedups.scalesWith;
}

function drawSpeedups() {
  const metric = DATA.metrics[1]; // the speedup comes straight after the objective
  const across = DATA.parameters[speedupView.across];
  const places = across.numeric ? across.levels.map(Number) : positionsIn(across.levels);
  const allLines = speedupLines(metric, across);
  const bestAndWorstOnAverage = [allLines[0], allLines.at(-1)];
  const lines = namedAndOtherLines(allLines, (row) => metric.values[row], bestAndWorstOnAverage);
  const traceOf = (line) => speedupTrace(line, metric, across, places);
  const names = distinctlyClipped(
    lines.named.map(([row]) => speedupLineName(row, across)),
    LEGEND_CHARACTERS,
  );
  const named = lines.named.map((line, number) => ({
    ...traceOf(line),
    name: escaped(names[number]) || "measured",
    marker: { symbol: SYMBOLS[number], size: 8, color: COLOURS[number] },
    line: { color: COLOURS[number] },
  }));
  const others = otherLines(lines, traceOf, "lines");
  const guide = guideTrace(across, places);

  const logTicks = scalesIdeally(across) ? { tickvals: guide.y } : { dtick: "D2", minorloglabels: "complete" };
  const scale = speedupView.isLog ? { type: "log", ...logTicks } : { type: "linear", rangemode: "tozero" };
  drawFigure({
    section: "speedups",
    id: "speedup",
    title: `Speedup over ${DATA.speedups.baseline}`,
    note: others.remark + (metric.low ? "Bars are the intervals of the verdicts." : ""),
    traces: [...others.traces, ...named, guide],
    layout: { xaxis: parameterAxis(across), yaxis: axis("speedup (times)", scale), showlegend: true },
  });
}

// Return the rows of each line, the one with the greatest speedups first. A line's points differ only in `across`.
function speedupLines(metric, across) {
  const { baselineParameters, baselineRows } = DATA.speedups;
  // Along any other parameter, the baseline's own points would make a line of their own, at 1.
  const unwanted = new Set(baselineParameters.includes(across.name) ? [] : baselineRows);
  const rows = ROWS.filter((row) => DATA.leads[row] && metric.values[row] != null && !unwanted.has(row));
  const lines = [...groupedBy(rows, (row) => speedupLineName(row, across)).values()];
  const meanLog = new Map(
    lines.map((line) => [line, sum(line.map((row) => Math.log(metric.values[row]))) / line.length]),
  );
  return lines.sort((line, other) => meanLog.get(other) - meanLog.get(line));
}

function speedupLineName(row, across) {
  const values = valuesInWords(
    VARYING.filter((parameter) => parameter !== across),
    row,
  );
  return DATA.device.levels.length > 1 ? `${values} on ${textAt(DATA.device, row)}`.trim() : values;
}

// Return the trace of one line. It has a gap at each value of the parameter `across` for which it has no row.
function speedupTrace(line, metric, across, places) {
  const rowByCode = new Map(line.map((row) => [across.codes[row], row]));
  const rows = places.map((_, code) => rowByCode.get(code));
  return {
    mode: across.numeric ? "lines+markers" : "markers",
    x: places,
    y: rows.map((row) => (row === undefined ? null : metric.values[row])),
    error_y: errorBars(metric, rows),
    hovertext: rows.map((row) => (row === undefined ? "" : rowHoverLabel({ ...metric, unit: "times" }, row))),
    hoverinfo: "text",
  };
}

// Return the dashed line that speedups are set against: perfect scaling where that applies, and otherwise 1.
function guideTrace(across, places) {
  const isIdeal = scalesIdeally(across);
  const x = across.numeric ? places : [-0.5, places.length - 0.5];
  return {
    name: isIdeal ? "ideal" : "baseline",
    mode: "lines",
    x,
    y: x.map((count) => (isIdeal ? count / DATA.speedups.ideal : 1)),
    line: { color: MUTED_INK, dash: "dash", width: 1.5 },
    hoverinfo: "skip",
  };
}
