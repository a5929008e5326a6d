// The single calls of one point: their timeline, and each kernel's distribution.
"use strict";

function drawTimeline(point) {
  const T = point.timeline;
  const lanes = [...new Set(T?.lane)].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  const bars = Object.keys(T ? KINDS : {}).map((kind, n) => {
    const own = T.kind.flatMap((each, at) => (each === kind ? [at] : []));
    return {
      type: "bar",
      orientation: "h",
      name: KINDS[kind],
      base: own.map((at) => T.start[at]),
      x: own.map((at) => T.duration[at]),
      y: own.map((at) => lanes.indexOf(T.lane[at])),
      width: 0.7,
      opacity: kind === "nvtx" ? 0.35 : 1,
      marker: { color: COLOURS[n], line: { color: own.length < 300 ? "#fff" : COLOURS[n], width: 0.5 } },
      hovertext: own.map((at) => `${plain(T.names[T.name[at]])}<br>${rounded(T.duration[at])} ${T.unit}`),
      hoverinfo: "text",
    };
  });
  const note = T && T.of > T.kind.length ? `The first ${T.kind.length.toLocaleString("en")} of ${T.of.toLocaleString("en")} calls; sweeper calls writes them all for Perfetto. ` : "";
  figure("calls", "timeline", "Timeline", `${note}Drag to zoom.`, drawn(bars), {
    xaxis: axis(`time from the first call on the GPU (${T?.unit})`, { range: [0, T?.end] }),
    yaxis: { tickvals: lanes.map((_, at) => at), ticktext: lanes.map((lane) => `${lane} `), autorange: "reversed", automargin: true, fixedrange: true, zeroline: false },
    barmode: "overlay",
    height: 130 + 28 * lanes.length,
    showlegend: true,
  }, [pointOf(point.row)]);
}

function drawDistributions(point) {
  const kernels = point.kernels.some((each) => each.calls > 1) ? point.kernels : [];
  const y = kernels.map((_, at) => at);
  const [lowerfence, q1, median, q3, upperfence] = [0, 1, 2, 3, 4].map((n) => kernels.map((each) => each.quantiles[n] * 1e6));
  const boxes = { type: "box", orientation: "h", name: "calls", y, lowerfence, q1, median, q3, upperfence, showlegend: false };
  const first = { name: "first call", mode: "markers", y, x: kernels.map((each) => each.first * 1e6), marker: { symbol: "diamond", size: 8, color: COLOURS[1] }, hovertemplate: "%{x:.4g} us" };
  const wide = Math.min(...lowerfence) > 0 && Math.max(...upperfence) > 20 * Math.min(...lowerfence);
  figure("calls", "distributions", "Each kernel's calls", "The least, the quartiles and the greatest, of the longest kernels.", kernels.length ? [boxes, first] : [], {
    xaxis: axis("duration (us)", wide ? { type: "log", dtick: 1 } : { rangemode: "tozero" }),
    yaxis: { tickvals: y, ticktext: kernels.map((each) => `${plain(each.name)} (${each.calls.toLocaleString("en")}) `), autorange: "reversed", automargin: true, zeroline: false },
    height: 130 + 30 * kernels.length,
    showlegend: true,
  }, [pointOf(point.row)]);
}

function startCalls() {
  const draw = (at) => [drawTimeline, drawDistributions].forEach((each) => each(D.calls[at]));
  if (D.calls.length > 1) document.getElementById("calls-controls").append(selector("calls-point", "At", D.calls.map(({ row }, at) => [at, pointInFull(row)]), 0, draw));
  draw(0);
}
