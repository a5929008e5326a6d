// This script draws a point's calls on a timeline. timeline.py describes its tracks.
//
// A bar has a `start`, an `end` and a `busy` time in seconds, its number of `calls`, and a position in the timeline's
// `names`. Only the bars in view are drawn, and where those are many, neighbours are drawn as one.
"use strict";

const SECONDS_PER_NANOSECOND = 1e-9;
const SEVERAL_NAMES = -1;
// These keep the chart quick to draw and legible.
const MOST_DRAWN_BARS = 1200;
const FEWEST_SLOTS = 30; // across a track whose bars are joined
const LEAST_BAR_PIXELS = 2; // so that the shortest call can be seen and pointed at
const OUTLINED_BAR_PIXELS = 6; // a white outline would hide a narrower bar
const PLOT_WIDTH_FRACTION = 0.75; // about this much of a chart's width is not its labels
const LEAST_OPACITY = 0.4; // of a joined bar that is idle nearly throughout
const MARGIN_FRACTION = 0.01; // of the span, at each end, so that the first and the last bar show whole

// This is the `point` that is drawn, its `tracks` with their bars, and the seconds at the view's `left` and `right`.
const timelineView = {};

function showTimeline(point) {
  timelineView.point = point;
  timelineView.tracks = point.timeline?.tracks.map((track) => ({ ...track, bars: barsOf(track) }));
  if (point.timeline) zoomTimeline(-Infinity, Infinity);
  else drawFigure({ section: "calls", id: "timeline", traces: [] });
}

function barsOf(track) {
  let nanoseconds = 0;
  return track.step.map((step, position) => {
    nanoseconds += step;
    return {
      start: nanoseconds * SECONDS_PER_NANOSECOND,
      end: (nanoseconds + track.length[position]) * SECONDS_PER_NANOSECOND,
      busy: (track.busy ?? track.length)[position] * SECONDS_PER_NANOSECOND,
      calls: track.calls?.[position] ?? 1,
      name: track.name[position],
    };
  });
}

// Show the time from `left` to `right`, or as nearly that as the timeline has.
function zoomTimeline(left, right) {
  const { span } = timelineView.point.timeline;
  const first = -MARGIN_FRACTION * span;
  const last = (1 + MARGIN_FRACTION) * span;
  const width = Math.min(last - first, Math.max(right - left, 10 * SECONDS_PER_NANOSECOND));
  timelineView.left = Math.max(first, Math.min(left, last - width));
  timelineView.right = timelineView.left + width;
  drawTimeline();
}

function drawTimeline() {
  const { point, left, right } = timelineView;
  const lanes = [...new Set(timelineView.tracks.map((track) => track.lane))];
  lanes.sort((lane, other) => lane.localeCompare(other, "en", { numeric: true }));
  const chartPixels = byId("timeline")?.clientWidth || Math.min(document.body.clientWidth, SAVED_WIDTH_PIXELS);
  const pixels = PLOT_WIDTH_FRACTION * chartPixels;
  const tracks = tracksInView(pixels);
  const scale = { ...timeUnitFor(point.timeline.span), secondsPerPixel: (right - left) / pixels };
  const traces = [];
  for (const [number, { kind, legend }] of ACTIVITY_KINDS.entries()) {
    const ofKind = tracks.filter((track) => track.kind === kind);
    if (ofKind.length) traces.push({ ...timelineTrace(ofKind, lanes, scale, COLOURS[number]), name: legend });
  }

  const isNew = !byId("timeline")?.about;
  const range = [left / scale.factor, right / scale.factor];
  drawFigure({
    section: "calls",
    id: "timeline",
    title: "Timeline",
    note: timelineNote(point, tracks),
    traces,
    layout: {
      xaxis: axis(withUnit(IS_NARROW ? "time" : "time from the first call on the GPU", scale.unit), { range }),
      yaxis: laneAxis(lanes, {
        fixedrange: true,
        zeroline: false,
        autorange: false,
        range: [lanes.length - 0.5, -0.5],
      }),
      barmode: "overlay",
      height: 130 + 28 * lanes.length,
      showlegend: true,
    },
    config: { doubleClick: false },
    fixed: [pointName(point.row)],
  });
  if (isNew) startZooming(byId("timeline"));
}

// Return each track with the bars that are in view, joined if they are too many to draw.
function tracksInView(pixels) {
  const { left, right } = timelineView;
  const isInView = (bar) => bar.end >= left && bar.start <= right;
  const tracks = timelineView.tracks.map((track) => ({ ...track, bars: track.bars.filter(isInView) }));
  if (sum(tracks.map(({ bars }) => bars.length)) <= MOST_DRAWN_BARS) return tracks;

  const crowdedTracks = tracks.filter(({ bars }) => bars.length > FEWEST_SLOTS).length;
  const slots = Math.max(FEWEST_SLOTS, Math.min(pixels / LEAST_BAR_PIXELS, MOST_DRAWN_BARS / crowdedTracks));
  const slotSeconds = (right - left) / slots;
  return tracks.map((track) => {
    if (track.bars.length <= slots) return track;
    const bars = joinedBars(track.bars, slotSeconds, (bar) => bar.end - bar.start > slotSeconds);
    // Only a lane that stands for many can have more long bars than fit end to end.
    return { ...track, bars: bars.length > 2 * slots ? joinedBars(bars, slotSeconds, () => false) : bars };
  });
}

// Return the bars with those that start in the same slot of time made one, except any that `staysAlone`.
function joinedBars(bars, slotSeconds, staysAlone) {
  const joined = [];
  let open = null; // the bar that others may still join
  const slotOf = (bar) => Math.floor(Math.max(bar.start, timelineView.left) / slotSeconds);
  for (const bar of bars) {
    if (staysAlone(bar)) {
      joined.push(bar);
    } else if (open && slotOf(open) === slotOf(bar)) {
      open.end = Math.max(open.end, bar.end);
      open.busy += bar.busy;
      open.calls += bar.calls;
      if (open.name !== bar.name) open.name = SEVERAL_NAMES;
    } else {
      open = { ...bar };
      joined.push(open);
    }
  }
  return joined;
}

// Return a trace with the bars of some tracks of one kind.
function timelineTrace(tracks, lanes, scale, color) {
  const bars = tracks.flatMap((track) => track.bars);
  const lengthOf = (bar) => (bar.calls === 1 ? bar.busy : bar.end - bar.start);
  const inUnit = (seconds) => Number((seconds / scale.factor).toPrecision(15));
  const isOutlined = (bar) => bar.calls === 1 && lengthOf(bar) >= OUTLINED_BAR_PIXELS * scale.secondsPerPixel;
  const opacityOf = (bar) => LEAST_OPACITY + (1 - LEAST_OPACITY) * Math.min(1, bar.busy / lengthOf(bar) || 1);
  const isEmpty = !bars.length; // a trace with no values at all would lose its place in the legend
  return {
    type: "bar",
    orientation: "h",
    base: bars.map((bar) => inUnit(bar.start)),
    x: isEmpty ? [null] : bars.map((bar) => inUnit(Math.max(lengthOf(bar), LEAST_BAR_PIXELS * scale.secondsPerPixel))),
    y: isEmpty ? [0] : tracks.flatMap((track) => track.bars.map(() => lanes.indexOf(track.lane))),
    customdata: bars.map((bar) => bar.calls),
    width: 0.7,
    marker: {
      color,
      opacity: bars.map(opacityOf),
      line: { color: "#fff", width: bars.map((bar) => (isOutlined(bar) ? 0.5 : 0)) },
    },
    hovertext: bars.map((bar) => timelineHoverLabel(bar, scale)),
    hoverinfo: "text",
  };
}

function timelineHoverLabel(bar, scale) {
  const name = timelineView.point.timeline.names[bar.name] ?? "several names";
  const start = `start: ${startInWords(bar.start, scale)}`;
  if (bar.calls === 1) return hoverLabel([name, start, `duration: ${timeInWords(bar.busy)}`]);
  const length = `${counted(bar.calls, "call")} within ${timeInWords(bar.end - bar.start)}`;
  return hoverLabel([name, length, start, `total time: ${timeInWords(bar.busy)}`]);
}

// Return a start in the unit of the timeline's axis, with enough digits to find a call by.
function startInWords(seconds, { factor, unit }) {
  return `${Number((seconds / factor).toFixed(6))} ${unit}`;
}

function timelineNote({ timeline, isCapped, isRepeated, rankCount, hasRoundedStarts }, tracks) {
  const bars = tracks.flatMap((track) => track.bars);
  const inView = sum(bars.map((bar) => bar.calls));
  const count = counted(timeline.callCount, "call");
  const extent = inView === timeline.callCount ? `All ${count}` : `${withCommas(inView)} of the ${count}`;
  const sentences = [`${extent}${isRepeated ? " of the first repeat" : ""}.`];
  if (isCapped) sentences.push("The launch made more, but the store keeps only these first ones.");
  if (rankCount > 1) sentences.push("Each rank is timed from its own first call.");
  if (hasRoundedStarts) sentences.push("The profiler has rounded the starts.");
  if (timeline.rangesOutside) {
    sentences.push(`It leaves out ${counted(timeline.rangesOutside, "NVTX range")} before or after the GPU's work.`);
  }
  if (timelineView.tracks.some((track) => track.lane.endsWith(")"))) {
    sentences.push("A lane with a number in brackets has calls that overlap those above it.");
  }
  if (timeline.callCount > MOST_DRAWN_BARS) {
    const isJoinedForGood = timelineView.tracks.some((track) => track.calls);
    sentences.push(
      "Calls that are close together may share a bar, which is paler if they leave it idle.",
      isJoinedForGood ? "sweeper calls writes each one by itself, for Perfetto." : "Zoom in to part them.",
    );
  }
  return sentences.join(" ");
}
