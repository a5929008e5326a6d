// This script draws the space: a heat map over two parameters, and lines along one.
//
// A panel is one heat map and its lines. It has a `metric`, the parameters that go `across` and `up`, and in `fixed`
// the code that each varying parameter is held at. With only one varying parameter, `up` is undefined.
"use strict";

// In place of a value, this chooses the best one or, for a parameter of the problem, each in its own panel.
const ANY_VALUE = -1;

// These keep the charts legible.
const FIRST_PANELS = 8;
const MOST_MARKERS_ON_LINE = 60;
const MOST_CELLS_WITH_GAPS = 40; // along one side
const OPTION_CHARACTERS = 40;
const AXIS_TITLE_CHARACTERS = 44;
const LOG_SCALE_RATIO = 20; // values that span more than this get a logarithmic axis
const MOST_HEADROOM_RATIO = 2; // an axis ends at this many times the highest value, however long the error bars are

// These are the user's choices. `metric` is a position in DATA.metrics, and `across` and `up` are positions in VARYING.
const view = initialView();

// The axes begin with the parameters that are tuned, are numbers and have the most values, in that order of priority.
function initialView() {
  const byPriority = (first, second) =>
    isOfProblem(first) - isOfProblem(second) ||
    second.numeric - first.numeric ||
    second.levels.length - first.levels.length;
  const [across, up] = [...VARYING].sort(byPriority).map((parameter) => VARYING.indexOf(parameter));
  return { metric: 0, across, up, fixed: VARYING.map(() => ANY_VALUE) };
}

function drawSpaceControls() {
  const controls = [metricSelector()];
  if (VARYING.length > 1) {
    const options = VARYING.map((parameter, position) => [position, parameter.name]);
    const onChange = () => {
      drawSpaceControls();
      drawSpace();
    };
    controls.push(...axisSelectors("", options, view, onChange));
  }
  for (const position of positionsIn(VARYING)) {
    if (position !== view.across && position !== view.up) controls.push(fixedValueSelector(position));
  }
  byId("space-controls").replaceChildren(...controls);
}

function metricSelector() {
  const labelOf = (metric) => (isObjective(metric) ? `the objective: ${metric.label}` : metric.label);
  const options = [...DATA.metrics.entries()]
    .filter(([, metric]) => metric.chart)
    .map(([position, metric]) => [position, labelOf(metric)]);
  const onChange = (position) => {
    view.metric = position;
    drawSpace();
  };
  return selector({ id: "metric", label: "Metric", options, chosen: view.metric, onChange });
}

function fixedValueSelector(position) {
  const parameter = VARYING[position];
  const options = [
    [ANY_VALUE, isOfProblem(parameter) ? "each" : "its best"],
    ...distinctlyClipped(parameter.levels, OPTION_CHARACTERS).entries(),
  ];
  const onChange = (code) => {
    view.fixed[position] = code;
    drawSpace();
  };
  return selector({ id: `fixed-${position}`, label: parameter.name, options, chosen: view.fixed[position], onChange });
}

function drawSpace() {
  const metric = DATA.metrics[view.metric];
  const across = VARYING[view.across];
  const up = VARYING[view.up];
  if (!metric || !across) return;

  drawForEachProblem({
    section: "space",
    problems: fixedCodesOfProblems(across, up),
    drawnAtFirst: FIRST_PANELS,
    draw: (fixed, idSuffix) => drawPanel({ metric, across, up, fixed }, idSuffix),
  });
}

// Return the codes to hold fixed in each panel, in order. There is one for each problem that the selectors leave open.
function fixedCodesOfProblems(across, up) {
  const codeFor = (row, position) => {
    const parameter = VARYING[position];
    const isOnAxis = parameter === across || parameter === up;
    const isOpen = isOfProblem(parameter) && !isOnAxis && view.fixed[position] === ANY_VALUE;
    return isOpen ? parameter.codes[row] : view.fixed[position];
  };
  const rows = VARYING.some(isOfProblem) ? pointRowsInScope() : ROWS.slice(0, 1);
  const distinct = new Map();
  for (const row of rows) {
    const codes = VARYING.map((_, position) => codeFor(row, position));
    distinct.set(String(codes), codes);
  }
  return [...distinct.values()].sort(compareCodes);
}

// Order two lists of codes by the first place in which they differ.
function compareCodes(first, second) {
  const place = first.findIndex((code, position) => code !== second[position]);
  return place < 0 ? 0 : first[place] - second[place];
}

// Return the parameters that are on neither of a panel's axes, each with the code that it is held at.
function heldParameters({ across, up, fixed }) {
  return VARYING.map((parameter, position) => ({ parameter, code: fixed[position] })).filter(
    ({ parameter }) => parameter !== across && parameter !== up,
  );
}

// Return a panel's rows, as grid[up][across]. Each cell has the best of the rows that belong there, or undefined.
function gridOf(panel) {
  const { metric, across, up } = panel;
  const constraints = heldParameters(panel).filter(({ code }) => code !== ANY_VALUE);
  const rowByCell = new Map();
  for (const row of metric.ofPoint ? pointRowsInScope() : kernelRowsInScope()) {
    if (constraints.some(({ parameter, code }) => parameter.codes[row] !== code)) continue;
    const cell = `${across.codes[row]},${up ? up.codes[row] : 0}`;
    if (!rowByCell.has(cell) || standing(row) < standing(rowByCell.get(cell))) rowByCell.set(cell, row);
  }
  const upCodes = up ? positionsIn(up.levels) : [0];
  return upCodes.map((upCode) => across.levels.map((_, acrossCode) => rowByCell.get(`${acrossCode},${upCode}`)));
}

function withoutGaps(cells) {
  return cells.filter((row) => row !== undefined);
}

function drawPanel(panel, idSuffix) {
  const { metric, across, up } = panel;
  const grid = gridOf(panel);
  const { traces: lines, remark } = lineTraces(panel, grid);
  const { problem, chosen, free } = heldInWords(panel);
  const titleEnd = problem.length ? `, for ${problem.join(" ")}` : "";
  const fixed = metric.ofPoint ? chosen : [...chosen, ...chosenKernelInWords()];

  let note = lines.length ? "" : "No point has a value. ";
  if (free.length) note += `Each is at its best ${free.join(", ")}. `;

  if (up) {
    drawFigure({
      section: "space",
      id: `heat-map${idSuffix}`,
      title: `${metric.label} over ${across.name} and ${up.name}${titleEnd}`,
      note: note + HOVER_HINT,
      traces: [heatMapTrace(panel, grid), ...statusTraces(panel, grid)],
      layout: { xaxis: levelAxis(across), yaxis: levelAxis(up) },
      fixed,
    });
  }

  const scale = scaleOfLines(panel, lines);
  note += remark;
  if (metric.low) note += scale.range ? "Bars are 95% intervals, cut at the top." : "Bars are 95% intervals.";
  drawFigure({
    section: "space",
    id: `lines${idSuffix}`,
    title: `${metric.label} against ${across.name}${titleEnd}`,
    note,
    traces: lines.length ? lines : [{ x: [], y: [] }], // an empty chart still shows its note
    layout: {
      xaxis: parameterAxis(across),
      yaxis: axis(clipped(titleOf(metric), AXIS_TITLE_CHARACTERS), scale),
      showlegend: Boolean(up),
    },
    fixed,
  });
}

// Return the values that make a panel's `problem`, the others that were `chosen`, and the parameters left `free`.
function heldInWords(panel) {
  const words = { problem: [], chosen: [], free: [] };
  for (const { parameter, code } of heldParameters(panel)) {
    const setting = `${parameter.name}=${parameter.levels[code]}`;
    if (code === ANY_VALUE) words.free.push(parameter.name);
    else if (isOfProblem(parameter)) words.problem.push(setting);
    else words.chosen.push(setting);
  }
  return words;
}

// Return whether a heat map shows how many times worse each point is than its problem's best.
// Problems differ in size, so on one scale a large one's best would look worse than a small one's worst.
function isRelativeToBest({ metric, across, up }) {
  if (!isObjective(metric) || isOfProblem(across) === isOfProblem(up)) return false;
  return DATA.relative.every((ratio, row) => ratio != null || metric.values[row] == null);
}

function isLowerBetter(metric) {
  if (isObjective(metric) || metric.name === DATA.objective) return !DATA.maximize;
  return ["duration", "total"].includes(metric.name);
}

function heatMapTrace(panel, grid) {
  const { metric, across, up } = panel;
  const isRelative = isRelativeToBest(panel);
  const heatOf = (row) => {
    if (row === undefined || !isOk(row)) return null;
    return isRelative ? DATA.relative[row] : valueAt(metric, row);
  };
  const labelOf = (row) => {
    if (row === undefined) return "";
    const ratio = isRelative ? heatOf(row) : null;
    return rowHoverLabel(metric, row) + (ratio > 1 ? `<br>${rounded(ratio)} times worse than the best` : "");
  };
  const title = isRelative ? "times worse than its problem's best" : clipped(titleOf(metric), AXIS_TITLE_CHARACTERS);
  return {
    type: "heatmap",
    z: grid.map((cells) => cells.map(heatOf)),
    hovertext: grid.map((cells) => cells.map(labelOf)),
    hoverinfo: "text",
    hoverongaps: false,
    colorscale: "Viridis",
    reversescale: isRelative || isLowerBetter(metric), // the better end is the bright one
    xgap: across.levels.length <= MOST_CELLS_WITH_GAPS ? 1 : 0,
    ygap: up.levels.length <= MOST_CELLS_WITH_GAPS ? 1 : 0,
    colorbar: {
      title: { text: escaped(title), side: "right" },
      thickness: 12,
      outlinewidth: 0,
      exponentformat: "power",
      minexponent: LEAST_EXPONENT,
    },
  };
}

// Return the traces that mark the best cells of a heat map, the invalid ones and those that failed.
function statusTraces({ metric, across, up }, grid) {
  const rows = withoutGaps(grid.flat());
  const cellsOnLongerSide = Math.max(across.levels.length, up.levels.length);
  const size = Math.max(4, Math.min(14, 260 / cellsOnLongerSide));
  const traceOf = (name, isMarked, marker) => {
    const marked = rows.filter(isMarked);
    return {
      name,
      mode: "markers",
      x: marked.map((row) => across.codes[row]),
      y: marked.map((row) => up.codes[row]),
      marker: { size, ...marker },
      hovertext: marked.map((row) => rowHoverLabel(metric, row)),
      hoverinfo: "text",
      showlegend: true,
    };
  };
  const isInvalid = (row) => textAt(DATA.words.status, row) === "invalid";
  const isCut = (row) => textAt(DATA.words.status, row) === "cut";
  const hasFailed = (row) => !isOk(row) && !isInvalid(row) && !isCut(row);
  return withoutEmpty([
    traceOf("best", isBest, { symbol: "star", color: "#fff", line: { color: "#000", width: 1 } }),
    traceOf("invalid", isInvalid, { symbol: "circle-open", color: MUTED_INK }),
    traceOf("cut off", isCut, { symbol: "triangle-up-open", color: MUTED_INK }),
    traceOf("failed or wrong", hasFailed, { symbol: "x", color: VERMILION }),
  ]);
}

// Return the `traces` of a line for each value of the parameter that goes up, and a `remark` if some have no colour.
function lineTraces({ metric, across, up }, grid) {
  const heightOf = (row) => (isOk(row) ? valueAt(metric, row) : null); // a failed point breaks the line
  const traceOf = (rows) => ({
    mode: lineMode(across, rows),
    x: rows.map((row) => (across.numeric ? Number(textAt(across, row)) : across.codes[row])),
    y: rows.map(heightOf),
    hovertext: rows.map((row) => rowHoverLabel(metric, row)),
    hoverinfo: "text",
  });
  const linesWithValues = grid.map(withoutGaps).filter((rows) => rows.some((row) => heightOf(row) != null));
  const lines = namedAndOtherLines(linesWithValues, heightOf);
  const levelNames = up ? distinctlyClipped(up.levels, TICK_CHARACTERS) : [];
  const named = lines.named.map((rows, number) => ({
    ...traceOf(rows),
    name: up ? escaped(`${up.name}=${levelNames[up.codes[rows[0]]]}`) : "",
    error_y: errorBars(metric, rows),
    marker: { symbol: SYMBOLS[number], size: 7, color: COLOURS[number] },
    line: { width: 1.5, color: COLOURS[number] },
  }));
  const others = otherLines(lines, traceOf, `values of ${up?.name}`);
  return { traces: [...others.traces, ...named], remark: others.remark };
}

// Words have no order, so they are not joined. A long line has no markers, unless a gap could leave a point alone.
function lineMode(across, rows) {
  if (!across.numeric) return "markers";
  return rows.length > MOST_MARKERS_ON_LINE && rows.every(isOk) ? "lines" : "lines+markers";
}

// Return the settings of the vertical axis for some lines. They have a `range` only if it cuts the error bars.
function scaleOfLines({ across, up }, lines) {
  const values = lines.flatMap((line) => line.y).filter((value) => value != null);
  const lowest = Math.min(...values);
  const highest = Math.max(...values);
  const spansProblems = isOfProblem(across) || isOfProblem(up);
  if (spansProblems && lowest > 0 && highest > LOG_SCALE_RATIO * lowest) return { type: "log", dtick: 1 };

  // With two repeats, one interval can be so wide that it would flatten every line.
  const top = MOST_HEADROOM_RATIO * highest;
  const overshoots = (line) => line.y.some((value, position) => value + (line.error_y?.array[position] ?? 0) > top);
  if (highest > 0 && lines.some(overshoots)) return { range: [0, top] };
  return { rangemode: "tozero" };
}
