// The space: a heat map over two parameters, lines along one, and which parameters matter.
"use strict";

const ANY = -1; // in place of a value: the best one or, for a parameter of the problem, each in its own chart
const MAX_LINES = 8;
const MAX_PANELS = 8;
const isPer = (parameter) => D.per.includes(parameter?.name);
const inOrder = (a, b) => isPer(a) - isPer(b) || b.numeric - a.numeric || b.levels.length - a.levels.length;
const bySize = VARYING.map((_, at) => at).sort((a, b) => inOrder(VARYING[a], VARYING[b]));
const view = { metric: 0, x: bySize[0], y: bySize[1], fixed: VARYING.map(() => ANY) };

function spaceControls() {
  const metricLabel = (metric) => (metric.ofPoint && metric === D.metrics[0] ? `the objective: ${metric.label}` : metric.label);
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
  const controls = [selector("metric", "Metric", D.metrics.flatMap((metric, at) => (metric.chart ? [[at, metricLabel(metric)]] : [])), view.metric, set("metric"))];
  if (VARYING.length > 1) controls.push(selector("x", "Across", names, view.x, set("x", "y")), selector("y", "Up", names, view.y, set("y", "x")));
  VARYING.forEach((parameter, at) => {
    const options = [[ANY, isPer(parameter) ? "each" : "its best"], ...parameter.levels.map((level, code) => [code, clipped(level, 40)])];
    if (at !== view.x && at !== view.y) controls.push(selector(`fixed-${at}`, parameter.name, options, view.fixed[at], fix(at)));
  });
  document.getElementById("space-controls").replaceChildren(...controls);
}

// For each cell, the row that ranks best among those that the selectors leave. A failed one comes last.
function cells(metric, x, y, fixed) {
  const score = (row) => D.rank[row] ?? (isOk(row) ? Number.MAX_VALUE : Infinity);
  const found = new Map();
  for (const row of scopedRows(metric.ofPoint)) {
    const excluded = VARYING.some((p, at) => p !== x && p !== y && fixed[at] !== ANY && p.codes[row] !== fixed[at]);
    const key = `${x.codes[row]},${y ? y.codes[row] : 0}`;
    if (!excluded && (!found.has(key) || score(row) < score(found.get(key)))) found.set(key, row);
  }
  return (across, up) => found.get(`${across},${up}`);
}

function hover(metric, row) {
  const value = scaled(metric, row);
  const lines = [pointOf(row), isOk(row) ? `${titleOf(metric)}: ${value == null ? "none" : rounded(value)}` : text(D.words.status, row)];
  return [...lines, text(D.words.message, row), text(D.words.flags, row)].filter(Boolean).map(wrapped).join("<br>");
}

function levelAxis(parameter) {
  const step = Math.ceil(parameter.levels.length / 16);
  const at = parameter.levels.map((_, code) => code).filter((code) => code % step === 0);
  const range = [-0.5, parameter.levels.length - 0.5];
  return axis(parameter.name, { tickvals: at, ticktext: at.map((code) => plain(clipped(parameter.levels[code], 20))), showgrid: false, range });
}

function heatMap(metric, x, y, cell) {
  const grid = y.levels.map((_, up) => x.levels.map((_, across) => cell(across, up)));
  const isObjective = metric.ofPoint && metric === D.metrics[0];
  // Problems differ in size, so on one scale a large one's best would look worse than a small one's worst.
  const relative = isObjective && isPer(x) !== isPer(y) && D.relative.every((value, row) => value != null || metric.values[row] == null);
  const z = grid.map((line) => line.map((row) => (row === undefined || !isOk(row) ? null : relative ? D.relative[row] : scaled(metric, row))));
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
  const lowIsGood = relative || (isObjective || metric.name === D.objective ? !D.maximize : ["duration", "total"].includes(metric.name));
  const invalid = (row) => text(D.words.status, row) === "invalid";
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
      colorbar: { title: { text: plain(relative ? "times worse than its problem's best" : clipped(titleOf(metric), 44)), side: "right" }, thickness: 12, outlinewidth: 0, exponentformat: "power" },
    },
    symbols("best", rows.filter((row) => BEST.has(row)), { symbol: "star", color: "#fff", line: { color: "#000", width: 1 } }),
    symbols("invalid", rows.filter(invalid), { symbol: "circle-open", color: "#5a6474" }),
    symbols("failed or wrong", rows.filter((row) => !isOk(row) && !invalid(row)), { symbol: "x", color: COLOURS[1] }),
  ];
  return traces.filter((trace) => trace.z || trace.x.length);
}

function lines(metric, x, y, cell) {
  const count = y ? y.levels.length : 1;
  const chosen = Array.from({ length: Math.min(count, MAX_LINES) }, (_, n) => (count > MAX_LINES ? Math.round((n * (count - 1)) / (MAX_LINES - 1)) : n));
  const traces = chosen.map((up, n) => {
    // A failed point has no value, which breaks the line.
    const rows = x.levels.map((_, across) => cell(across, up)).filter((row) => row !== undefined);
    return {
      name: y ? plain(`${y.name}=${clipped(y.levels[up], 20)}`) : "",
      mode: x.numeric ? (rows.length > 60 && rows.every(isOk) ? "lines" : "lines+markers") : "markers",
      x: rows.map((row) => (x.numeric ? Number(text(x, row)) : x.codes[row])),
      y: rows.map((row) => (isOk(row) ? scaled(metric, row) : null)),
      error_y: errorBars(metric, rows),
      marker: { symbol: SYMBOLS[n], size: 7 },
      line: { width: 1.5 },
      hovertext: rows.map((row) => hover(metric, row)),
      hoverinfo: "text",
    };
  });
  return traces.filter((trace) => trace.y.some((value) => value != null));
}

// The values to hold fixed in each pair of charts: one for each problem that the selectors leave open.
function panels(x, y) {
  const held = (p, at, row) => (isPer(p) && p !== x && p !== y && view.fixed[at] === ANY ? p.codes[row] : view.fixed[at]);
  const rows = VARYING.some(isPer) ? scopedRows(true) : ROWS.slice(0, 1);
  const found = new Map(rows.map((row) => VARYING.map((p, at) => held(p, at, row))).map((fixed) => [String(fixed), fixed]));
  return [...found.values()].sort((a, b) => a.map((code, at) => code - b[at]).find(Boolean) ?? 0);
}

function drawPanel(suffix, metric, x, y, fixed, more) {
  const cell = cells(metric, x, y, fixed);
  const others = [...VARYING.entries()].filter(([, p]) => p !== x && p !== y);
  const valuesOf = (wanted) => others.filter(([at, p]) => fixed[at] !== ANY && isPer(p) === wanted).map(([at, p]) => `${p.name}=${p.levels[fixed[at]]}`);
  const problem = valuesOf(true).length ? `, for ${valuesOf(true).join(" ")}` : "";
  const chosen = [...valuesOf(false), ...(metric.ofPoint ? [] : scopedKernel())];
  const free = others.filter(([at]) => fixed[at] === ANY).map(([, p]) => p.name);
  const traces = lines(metric, x, y, cell);
  const rest = (traces.length ? "" : "No point has a value. ") + (free.length ? `Each is at its best ${free.join(", ")}. ` : "") + more;
  if (y) figure("space", `heat-map${suffix}`, `${metric.label} over ${x.name} and ${y.name}${problem}`, rest + HOVER, heatMap(metric, x, y, cell), { xaxis: levelAxis(x), yaxis: levelAxis(y) }, chosen);

  // With two repeats, one interval can be so wide that it would flatten every line.
  const values = traces.flatMap((trace) => trace.y).filter((value) => value != null);
  const [lowest, highest] = [Math.min(...values), Math.max(...values)];
  const spansProblems = (isPer(x) || isPer(y)) && lowest > 0 && highest > 20 * lowest;
  const vast = !spansProblems && highest > 0 && traces.some((trace) => trace.y.some((value, at) => value + trace.error_y.array[at] > 2 * highest));
  const some = y && y.levels.length > MAX_LINES ? `${MAX_LINES} of the ${y.levels.length} values of ${y.name}. ` : "";
  figure("space", `lines${suffix}`, `${metric.label} against ${x.name}${problem}`, rest + some + (metric.low ? `Bars are 95% intervals${vast ? ", cut at the top" : ""}.` : ""), traces.length ? traces : [{ x: [], y: [] }], {
    xaxis: x.numeric ? numberAxis(x.name, x.levels.map(Number)) : levelAxis(x),
    yaxis: axis(clipped(titleOf(metric), 44), spansProblems ? { type: "log", dtick: 1 } : vast ? { range: [0, 2 * highest] } : { rangemode: "tozero" }),
    showlegend: Boolean(y),
  }, chosen);
}

function drawSpace() {
  const [metric, x, y] = [D.metrics[view.metric], VARYING[view.x], VARYING[view.y]];
  if (!metric || !x) return;
  for (const frame of document.querySelectorAll("#space figure")) frame.hidden = true;
  const all = panels(x, y);
  const more = all.length > MAX_PANELS ? `${MAX_PANELS} of ${all.length} problems are drawn; choose another above. ` : "";
  all.slice(0, MAX_PANELS).forEach((fixed, at) => drawPanel(at ? `-${at}` : "", metric, x, y, fixed, more));

  const bars = { type: "bar", orientation: "h", y: D.importance.map(([name]) => plain(name)), x: D.importance.map(([, share]) => 100 * share), hovertemplate: "%{x:.1f}%<extra></extra>" };
  figure("space", "importance", "Which parameters matter most", `The share of the variation in ${D.metrics[0].label} that each explains alone.`, D.importance.length ? [bars] : [], {
    xaxis: axis("variance explained (%)", { range: [0, 100] }),
    yaxis: { type: "category", automargin: true, ticksuffix: " " },
    height: 90 + 34 * D.importance.length,
  });
}
