// This script draws the single calls of one point: each kernel's distribution, beside the timeline and lists.
"use strict";

const MICROSECONDS_PER_SECOND = 1e6;
const QUANTILE_NAMES = ["least", "lower quartile", "median", "upper quartile", "greatest"];

function startCalls() {
  const { points, pointCount } = DATA.calls;
  const rows = points.map((point) => point.row);
  addPointSelector("calls-point", byId("calls-controls"), rows, pointCount, drawCalls);
  drawCalls(0);
}

function drawCalls(position) {
  const point = DATA.calls.points[position];
  showTimeline(point);
  drawDistributions(point);
  listExtremes(point);
}

function drawDistributions({ kernels, kernelCount, rankCount, row }) {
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
    hoverinfo: "skip",
  };
  const firstCalls = {
    name: "first call",
    mode: "markers",
    y: positionsIn(kernels),
    x: kernels.map((kernel) => kernel.first * MICROSECONDS_PER_SECOND),
    marker: { symbol: "diamond", size: 8, color: VERMILION },
    hovertext: kernels.map(distributionHoverLabel),
    hoverinfo: "text",
  };

  const shortest = Math.min(...boxes.lowerfence);
  const longest = Math.max(...boxes.upperfence);
  const isWide = shortest > 0 && longest > LOG_SCALE_RATIO * shortest;
  const laneNames = kernels.map((kernel) => `${kernel.name} (${withCommas(kernel.calls)})`);
  const anyIsRepeated = kernels.some((kernel) => kernel.calls > 1);
  const whichKernels =
    kernelCount > kernels.length ? `, of the ${kernels.length} longest of ${kernelCount} kernels` : "";
  drawFigure({
    section: "calls",
    id: "distributions",
    title: "Each kernel's calls",
    note: `The least, the quartiles and the greatest${whichKernels}${rankCount > 1 ? ", on the slowest rank" : ""}.`,
    traces: anyIsRepeated ? [boxes, firstCalls] : [],
    layout: {
      xaxis: axis("duration (us)", isWide ? { type: "log", dtick: 1 } : { rangemode: "tozero" }),
      yaxis: laneAxis(laneNames, { zeroline: false }),
      height: 130 + 34 * kernels.length,
      hovermode: "y", // so that the label of a kernel shows anywhere on its lane
      showlegend: true,
    },
    fixed: [pointName(row)],
  });
}

function distributionHoverLabel({ name, first, quantiles }) {
  const figures = quantiles.map((seconds, number) => `${QUANTILE_NAMES[number]}: ${timeInWords(seconds)}`);
  return hoverLabel([name, `first call: ${timeInWords(first)}`, ...figures]);
}
