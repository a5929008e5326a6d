// This script draws where the time goes at one point: on the GPU, and on the host.
"use strict";

// These are the kinds of row that take time, with their names in a legend. A kind's position gives its colour.
const ACTIVITY_KINDS = [
  { kind: "kernel", legend: "kernels" },
  { kind: "memcpy", legend: "copies" },
  { kind: "memset", legend: "memsets" },
  { kind: "api", legend: "API calls" },
  { kind: "openacc", legend: "OpenACC" },
  { kind: "nvtx", legend: "NVTX ranges" },
];
// No bar is drawn shorter than the longest over this, since one with no pixels would get no label.
const MOST_BAR_RATIO = 500;

function startTime() {
  const { points, pointCount } = DATA.time;
  const rows = points.map((point) => point.row);
  addPointSelector("time-point", byId("time-controls"), rows, pointCount, drawTime);
  drawTime(0);
}

function drawTime(position) {
  const point = DATA.time.points[position];
  drawTimeBars(point, "gpu", { id: "time", title: "On the GPU", note: "With each one's share of the GPU's time." });
  drawTimeBars(point, "host", {
    id: "host-time",
    title: "On the host",
    note: "These overlap the GPU's work and each other, so they do not add up.",
  });
}

// Draw a bar for each of a point's longest activities on one side, which is "gpu" or "host".
function drawTimeBars(point, side, { id, title, note }) {
  const activities = point[side];
  const longest = Math.max(0, ...activities.map((activity) => activity.total));
  const { factor, unit } = timeUnitFor(longest);
  const traces = ACTIVITY_KINDS.map(({ kind, legend }, number) => {
    const ofKind = activities.filter((activity) => activity.kind === kind);
    return {
      type: "bar",
      orientation: "h",
      name: legend,
      y: ofKind.map((activity) => activities.indexOf(activity)),
      x: ofKind.map((activity) => Math.max(activity.total, longest / MOST_BAR_RATIO) / factor),
      width: 0.8,
      text: ofKind.map(barLabel),
      textposition: "auto",
      constraintext: "none",
      textangle: 0,
      marker: { color: COLOURS[number] },
      hovertext: ofKind.map(barHoverLabel),
      hoverinfo: "text",
    };
  });

  const count = point.activityCounts[side];
  drawFigure({
    section: "spent",
    id,
    title,
    note: count > activities.length ? `${note} The longest ${activities.length} of ${count}.` : note,
    traces: withoutEmpty(traces),
    layout: {
      xaxis: axis(`total time (${unit})`),
      yaxis: laneAxis(activities.map((activity) => activity.name)),
      barmode: "overlay",
      height: 110 + 30 * activities.length,
      showlegend: true,
    },
    fixed: [pointName(point.row)],
  });
}

// Return a label such as "68.7%, 6,000 calls". Only activities on the GPU have a share.
function barLabel({ share, calls }) {
  const callsInWords = counted(calls, "call");
  return share == null ? callsInWords : `${percent(share)}, ${callsInWords}`;
}

function barHoverLabel({ name, total, share, calls }) {
  const shareInWords = share == null ? "" : `share of the GPU's time: ${percent(share)}`;
  return hoverLabel([name, `total time: ${timeInWords(total)}`, shareInWords, counted(calls, "call")]);
}
