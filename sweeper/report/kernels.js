// Occupancy and the roofline.
"use strict";

const MAX_MARKERS = 2000;
const LIMITERS = ["warps", "registers", "shared_memory", "blocks"];
const COUNTED_CALLS = "Every figure is from the calls that the counters were read for. By default ncu flushes the caches before those, so they can be slower than the calls timed elsewhere on this page.";

// Points that fall on the same spot are drawn once, and a crowd is thinned evenly.
function markers(name, rows, x, y, more = {}) {
  const spots = new Map(rows.filter((row) => x(row) != null && y(row) != null).map((row) => [`${x(row)},${y(row)}`, row]));
  const step = Math.ceil(spots.size / MAX_MARKERS);
  const kept = [...spots.values()].filter((row, at) => at % step === 0 || BEST.has(row));
  return { name, mode: "markers", x: kept.map(x), y: kept.map(y), hovertext: kept.map((row) => wrapped(pointOf(row))), hovertemplate: "%{hovertext}<br>%{x:.4g}, %{y:.4g}<extra></extra>", ...more };
}

const drawn = (traces) => traces.filter((trace) => trace.x.length);
const bestMarker = { marker: STAR };

function drawOccupancy() {
  const rows = scopedRows().filter(isOk);
  const [theory, achieved] = ["theoretical_occupancy", "achieved_occupancy"].map(metricNamed);
  const goal = D.metrics[0]?.ofPoint ? D.metrics[0] : undefined;
  const of = (metric) => (row) => (metric ? scaled(metric, row) : null);
  const threads = VARYING.find((parameter) => parameter.numeric && /^(threads|block_?size|block)$/i.test(parameter.name));
  const block = (row) => D.block[row] ?? (threads ? Number(text(threads, row)) : null);
  const limiters = new Set([...LIMITERS, "", ...D.limiter.levels]); // a tie has all its names, joined by +
  const traces = drawn([
    ...[...limiters].map((limiter, n) =>
      markers(limiter ? `theoretical, limited by ${limiter.replace("_", " ").replaceAll("+", " and ")}` : "theoretical", rows.filter((row) => text(D.limiter, row) === limiter), block, of(theory), {
        marker: { symbol: `${SYMBOLS[n % SYMBOLS.length]}-open`, size: 11, color: COLOURS[n % COLOURS.length], line: { width: 2 } },
      }),
    ),
    markers("achieved", rows, block, of(achieved), { marker: { size: 6, color: "#1d2430", opacity: 0.7 } }),
  ]);
  const blockTitle = D.block.some(Boolean) || !threads ? "block size (threads)" : threads.name;
  figure("occupancy", "block-size", "Occupancy against block size", "", traces, {
    xaxis: numberAxis(blockTitle, traces.flatMap((trace) => trace.x)),
    yaxis: axis("occupancy (%)", { range: [0, 106] }),
    showlegend: true,
  }, scopedKernel());

  // The host's time has nothing to do with a GPU's occupancy.
  const occupancy = achieved ?? theory;
  const timed = rows.filter((row) => !text(D.device, row).startsWith("cpu"));
  const against = drawn([
    markers("points", timed, of(occupancy), of(goal), { marker: { size: 7, opacity: 0.75 }, showlegend: false }),
    markers("best", timed.filter((row) => BEST.has(row)), of(occupancy), of(goal), bestMarker),
  ]);
  figure("occupancy", "time-occupancy", `${goal?.label} against occupancy`, "", timed.length > 1 ? against : [], {
    xaxis: axis(`${achieved ? "achieved" : "theoretical"} occupancy (%)`, { range: [0, 106] }),
    yaxis: axis(goal ? titleOf(goal) : "", { rangemode: "tozero" }),
    showlegend: true,
  }, scopedKernel());
}

function drawRoofline() {
  const R = D.roofline;
  const counted = scopedRows().filter((row) => isOk(row) && R.intensity[row]);
  const rows = counted.filter((row) => R.flops[row]);
  const median = (values) => rows.map((row) => values[row]).filter(Boolean).sort((a, b) => a - b).find((_, at, all) => at === all.length >> 1);
  const [bandwidth, peak] = [median(R.bandwidth), median(R.peak)];
  const [x, y] = [(row) => R.intensity[row], (row) => R.flops[row] / 1e9];
  const traces = [markers("points", rows, x, y, { marker: { size: 7, opacity: 0.75 }, showlegend: false }), markers("best", rows.filter((row) => BEST.has(row)), x, y, bestMarker)];
  const ridge = bandwidth && peak ? peak / bandwidth : null;
  const reach = [...traces[0].x, ridge].filter(Boolean);
  const [left, right] = [Math.min(...reach) / 4, Math.max(...reach) * 4];
  const roof = (name, xs, height, dash) => ({ name, mode: "lines", x: xs, y: xs.map(height), line: { color: "#1d2430", width: 1.5, dash }, hoverinfo: "name" });
  if (bandwidth) traces.push(roof(`memory, ${rounded(bandwidth / 1e9)} GB/s`, [left, ridge ?? right], (at) => (at * bandwidth) / 1e9, "dash"));
  if (peak) traces.push(roof(`single precision, ${rounded(peak / 1e9)} GFLOP/s`, [ridge ?? left, right], () => peak / 1e9, "solid"));
  const note = bandwidth || peak ? "The roofs are estimated from the shares of peak that the profiler reported." : "No roofs, since no share of peak was measured.";
  const log = { type: "log", dtick: right / left > 300 ? 1 : "D2", exponentformat: "none", minorloglabels: "complete" };
  figure("limits", "roofline", "Roofline", `${COUNTED_CALLS} ${note}`, rows.length ? drawn(traces) : [], {
    xaxis: axis("intensity (FLOP per DRAM byte)", log),
    yaxis: axis("performance (GFLOP/s)", log),
    showlegend: true,
  }, scopedKernel());
  sayWhatIsLeftOut(counted.length - rows.length, counted.length);
}

function sayWhatIsLeftOut(untimed, all) {
  const paragraph = document.getElementById("untimed");
  paragraph.hidden = !untimed;
  paragraph.textContent = `The roofline leaves out ${untimed} of ${all} points, whose counters were stored without the time of the same calls. Run again with metrics=roofline to add it, or import logs that have a duration or DRAM's throughputs beside the counters.`;
  if (untimed) document.getElementById("limits").hidden = false;
}
