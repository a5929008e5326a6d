// The space: a heat map over two parameters, lines along one, and which parameters matter.
"use strict";

const ANY = -1;
const MAX_LINES = 8;
const bySize = VARYING.map((_, at) => at).sort((a, b) => VARYING[b].numeric - VARYING[a].numeric || VARYING[b].levels.length - VARYING[a].levels.length);
const view = { metric: 0, x: bySize[0], y: bySize[1], fixed: VARYING.map(() => ANY) };

function spaceControls() {
  const names = VARYING.map((parameter, at) => [at, parameter.name]);
  const set = (key, other) => (choice) => {
    if (view[other] === choice) view[other] = view[key];
    view[key] = choice;
    spaceControls();
    drawSpace();
  };
  const fix = (at) => (choice) => {
    view.fixed[at] = choice;
    drawSpace();
  };
  const controls = [selector("metric", "Metric", D.metrics.map((metric, at) => [at, metric.label]), view.metric, set("metric"))];
  if (VARYING.length > 1) controls.push(selector("x", "Across", names, view.x, set("x", "y")), selector("y", "Up", names, view.y, set("y", "x")));
  VARYING.forEach((parameter, at) => {
    const options = [[ANY, "its best"], ...parameter.levels.map((level, code) => [code, clipped(level, 40)])];
    if (at !== view.x && at !== view.y) controls.push(selector(`fixed-${at}`, parameter.name, options, view.fixed[at], fix(at)));
  });
  document.getElementById("space-controls").replaceChildren(...controls);
}

// For each cell, the row that ranks best among those that the selectors leave. A failed one comes last.
function cells(x, y) {
  const score = (row) => D.rank[row] ?? (isOk(row) ? Number.MAX_VALUE : Infinity);
  const found = new Map();
  for (const row of scopedRows()) {
    const excluded = VARYING.some((p, at) => p !== x && p !== y && view.fixed[at] !== ANY && p.codes[row] !== view.fixed[at]);
    const key = `${x.codes[row]},${y ? y.codes[row] : 0}`;
    if (!excluded && (!found.has(key) || score(row) < score(found.get(key)))) found.set(key, row);
  }
  return (across, up) => found.get(`${across},${up}`);
}

function hover(metric, row) {
  const value = scaled(metric, row);
  const lines = [pointOf(row), isOk(row) ? `${titleOf(metric)}: ${value == null ? "none" : rounded(value)}` : text(D.status, row)];
  return [...lines, text(D.message, row), text(D.flags, row)].filter(Boolean).map(wrapped).join("<br>");
}

function levelAxis(parameter) {
  const step = Math.ceil(parameter.levels.length / 16);
  const at = parameter.levels.map((_, code) => code).filter((code) => code % step === 0);
  const range = [-0.5, parameter.levels.length - 0.5];
  return axis(parameter.name, { tickvals: at, ticktext: at.map((code) => plain(clipped(parameter.levels[code], 20))), showgrid: false, range });
}

function heatMap(metric, x, y, cell) {
  const grid = y.levels.map((_, up) => x.levels.map((_, across) => cell(across, up)));
  const z = grid.map((line) => line.map((row) => (row !== undefined && isOk(row) ? scaled(metric, row) : null)));
  const rows = grid.flat().filter((row) => row !== undefined);
  const symbols = (name, chosen, marker) => ({
    name,
    mode: "markers",
    x: chosen.map((row) => x.codes[row]),
    y: chosen.map((row) => y.codes[row]),
    marker: { size: Math.max(4, Math.min(14, 260 / Math.max(x.levels.length, y.levels.length))), ...marker },
    hovertext: chosen.map((row) => hover(metric, row)),
    hoverinfo: "text",
    showlegend: true,
  });
  const lowIsGood = metric.name === D.objective ? !D.maximize : metric.name === "duration";
  const invalid = (row) => text(D.status, row) === "invalid";
  const traces = [
    {
      type: "heatmap",
      z,
      hovertext: grid.map((line) => line.map((row) => (row === undefined ? "" : hover(metric, row)))),
      hoverinfo: "text",
      hoverongaps: false,
      colorscale: "Viridis",
      reversescale: lowIsGood,
      xgap: x.levels.length <= 40 ? 1 : 0,
      ygap: y.levels.length <= 40 ? 1 : 0,
      colorbar: { title: { text: plain(clipped(titleOf(metric), 44)), side: "right" }, thickness: 12, outlinewidth: 0, exponentformat: "power" },
    },
    symbols("best", rows.filter((row) => D.best.includes(row)), { symbol: "star", color: "#fff", line: { color: "#000", width: 1 } }),
    symbols("invalid", rows.filter(invalid), { symbol: "circle-open", color: "#5a6474" }),
    symbols("failed or wrong", rows.filter((row) => !isOk(row) && !invalid(row)), { symbol: "x", color: COLOURS[1] }),
  ];
  return traces.filter((trace) => trace.z || trace.x.length);
}

function lines(metric, x, y, cell) {
  const count = y ? y.levels.length : 1;
  const chosen = Array.from({ length: Math.min(count, MAX_LINES) }, (_, n) => (count > MAX_LINES ? Math.round((n * (count - 1)) / (MAX_LINES - 1)) : n));
  const traces = chosen.map((up, n) => {
    const rows = x.levels.map((_, across) => cell(across, up)).filter((row) => row !== undefined && isOk(row) && metric.values[row] != null);
    const reach = (key, sign) => rows.map((row) => Math.max(0, sign * ((scaled(metric, row, key) ?? scaled(metric, row)) - scaled(metric, row))));
    return {
      name: y ? plain(`${y.name}=${clipped(y.levels[up], 20)}`) : "",
      mode: x.numeric ? (rows.length > 60 ? "lines" : "lines+markers") : "markers",
      x: rows.map((row) => (x.numeric ? Number(text(x, row)) : x.codes[row])),
      y: rows.map((row) => scaled(metric, row)),
      error_y: { visible: Boolean(metric.low), array: reach("high", 1), arrayminus: reach("low", -1), thickness: 1, width: 3 },
      marker: { symbol: SYMBOLS[n], size: 7 },
      line: { width: 1.5 },
      hovertext: rows.map((row) => hover(metric, row)),
      hoverinfo: "text",
    };
  });
  return traces.filter((trace) => trace.x.length);
}

function drawSpace() {
  const [metric, x, y] = [D.metrics[view.metric], VARYING[view.x], VARYING[view.y]];
  if (!metric || !x) return;
  const cell = cells(x, y);
  const free = VARYING.filter((p, at) => p !== x && p !== y && view.fixed[at] === ANY).map((p) => p.name);
  const rest = free.length ? `Each is at its best ${free.join(", ")}. ` : "";
  if (y) figure("space", "heat-map", `${metric.label} over ${x.name} and ${y.name}`, `${rest}Hover over a cell for its value or its cause.`, heatMap(metric, x, y, cell), { xaxis: levelAxis(x), yaxis: levelAxis(y) });

  const traces = lines(metric, x, y, cell);
  // With two repeats, one interval can be so wide that it would flatten every line.
  const highest = Math.max(...traces.flatMap((trace) => trace.y));
  const vast = highest > 0 && traces.some((trace) => trace.y.some((value, at) => value + trace.error_y.array[at] > 2 * highest));
  const some = y && y.levels.length > MAX_LINES ? `${MAX_LINES} of the ${y.levels.length} values of ${y.name}. ` : "";
  figure("space", "lines", `${metric.label} against ${x.name}`, rest + some + (metric.low ? `Bars are 95% intervals${vast ? ", cut at the top" : ""}.` : ""), traces.length ? traces : [{ x: [], y: [] }], {
    xaxis: x.numeric ? numberAxis(x.name, x.levels.map(Number)) : levelAxis(x),
    yaxis: axis(clipped(titleOf(metric), 44), vast ? { range: [0, 2 * highest] } : { rangemode: "tozero" }),
    showlegend: Boolean(y),
  });

  const bars = { type: "bar", orientation: "h", y: D.importance.map(([name]) => plain(name)), x: D.importance.map(([, share]) => 100 * share), hovertemplate: "%{x:.1f}%<extra></extra>" };
  figure("space", "importance", "Which parameters matter most", `The share of the variation in ${metricNamed(D.objective)?.label} that each explains alone.`, D.importance.length ? [bars] : [], {
    xaxis: axis("variance explained (%)", { range: [0, 100] }),
    yaxis: { type: "category", automargin: true, ticksuffix: " " },
    height: 90 + 34 * D.importance.length,
  });
}
