// This script draws the single calls of one point: their timeline, and each kernel's distribution.
"use strict";

const MICROSECONDS_PER_SECOND = 1e6;
const MOST_OUTLINED_BARS = 300; // with more, white outlines would hide the bars themselves

function startCalls() {
  if (DATA.calls.length > 1) {
    const options = pointOptions(DATA.calls.map((point) => point.row));
    byId("calls-controls").append(selector({ id: "calls-point", label: "At", options, onChange: drawCalls }));
  }
  drawCalls(0);
}

function drawCalls(position) {
  drawTimeline(DATA.calls[position]);
  drawDistributions(DATA.calls[position]);
}

function drawTimeline({ timeline, row }) {
  const figure = { section: "calls", id: "timeline", title: "Timeline" };
  if (!timeline) {
    drawFigure({ ...figure, traces: [] });
    return;
  }

  const lanes = [...new Set(timeline.lane)].sort((lane, other) => lane.localeCompare(other, "en", { numeric: true }));
  const traces = ACTIVITY_KINDS.map((kind, number) => timelineTrace(timeline, lanes, kind, COLOURS[number]));
  const drawnCalls = timeline.kind.length;
  let note = "Drag to zoom.";
  if (timeline.callCount > drawnCalls) {
    const share = `${withCommas(drawnCalls)} of ${withCommas(timeline.callCount)}`;
    note = `The first ${share} calls; sweeper calls writes them all for Perfetto. ${note}`;
  }
  drawFigure({
    ...figure,
    note,
    traces: withoutEmpty(traces),
    layout: {
      xaxis: axis(`time from the first call on the GPU (${timeline.unit})`, { range: [0, timeline.end] }),
      yaxis: laneAxis(lanes, { fixedrange: true, zeroline: false }),
      barmode: "overlay",
      height: 130 + 28 * lanes.length,
      showlegend: true,
    },
    fixed: [pointName(row)],
  });
}

// Return a trace with a bar for each call of one kind.
function timelineTrace(timeline, lanes, { kind, legend }, colour) {
  const calls = positionsIn(timeline.kind).filter((call) => timeline.kind[call] === kind);
  const labelOf = (call) => {
    const name = timeline.names[timeline.name[call]];
    return `${escaped(name)}<br>${rounded(timeline.duration[call])} ${timeline.unit}`;
  };
  return {
    type: "bar",
    orientation: "h",
    name: legend,
    base: calls.map((call) => timeline.start[call]),
    x: calls.map((call) => timeline.duration[call]),
    y: calls.map((call) => lanes.indexOf(timeline.lane[call])),
    width: 0.7,
    opacity: kind === "nvtx" ? 0.35 : 1, // ranges nest, and show through each other
    marker: { color: colour, line: { color: calls.length < MOST_OUTLINED_BARS ? "#fff" : colour, width: 0.5 } },
    hovertext: calls.map(labelOf),
    hoverinfo: "text",
  };
}

function drawDistributions({ kernels, row }) {
  const quantile = (number) => kernels.map((kernel) => kernel.quantiles[number] * MICROSECONDS_PER_SECOND);
  const boxes = {
    type: "box",
    orientation: "h",
    name: "calls",
    y: positionsIn(kernels),
    lowerfence: quantile(0),
    q1: quantile(1),
    median: quantile(2),
    q3: quantile(3),
    upperfence: quantile(4),
    showlegend: false,
  };
  const firstCalls = {
    name: "first call",
    mode: "markers",
    y: positionsIn(kernels),
    x: kernels.map((kernel) => kernel.first * MICROSECONDS_PER_SECOND),
    marker: { symbol: "diamond", size: 8, color: VERMILION },
    hovertemplate: "%{x:.4g} us",
  };

  const shortest = Math.min(...boxes.lowerfence);
  const longest = Math.max(...boxes.upperfence);
  const isWide = shortest > 0 && longest > LOG_SCALE_RATIO * shortest;
  const laneNames = kernels.map((kernel) => `${kernel.name} (${withCommas(kernel.calls)})`);
  const anyIsRepeated = kernels.some((kernel) => kernel.calls > 1);
  drawFigure({
    section: "calls",
    id: "distributions",
    title: "Each kernel's calls",
    note: "The least, the quartiles and the greatest, of the longest kernels.",
    traces: anyIsRepeated ? [boxes, firstCalls] : [],
    layout: {
      xaxis: axis("duration (us)", isWide ? { type: "log", dtick: 1 } : { rangemode: "tozero" }),
      yaxis: laneAxis(laneNames, { zeroline: false }),
      height: 130 + 30 * kernels.length,
      showlegend: true,
    },
    fixed: [pointName(row)],
  });
}
