// This script lists a point's slowest calls and the longest gaps between calls. Each start leads to the timeline.
"use strict";

function listExtremes(point) {
  const { slowest, gaps, workCount } = point;
  const withPlace = (text, place) => (place ? `${text} (${place})` : text);
  const slowestNote =
    slowest.length < workCount ? `The slowest ${slowest.length} of ${withCommas(workCount)}.` : "All the calls.";
  fillExtremes("slowest-calls", `${slowestNote} Those of each name are numbered from 0.`, point, slowest, (call) =>
    withPlace(`${call.name}, call ${withCommas(call.call)}`, call.place),
  );

  const gapsNote = [`The ${gaps.length > 1 ? `${gaps.length} longest times` : "time"} with no kernel, copy or memset.`];
  if (DATA.calls.hasChosenKernels) gapsNote.push("Kernels that the campaign does not choose may have run in them.");
  if (point.hasRoundedStarts) gapsNote.push("The profiler has rounded the starts, so short gaps may not be real.");
  fillExtremes("longest-gaps", gapsNote.join(" "), point, gaps, (gap) =>
    withPlace(`from ${gap.before} to ${gap.after}`, gap.place),
  );
}

// Fill one of the two lists. Each of its entries has a `duration` and, if there is a timeline, a `start`.
function fillExtremes(id, note, point, entries, describe) {
  const rowOf = (entry) =>
    element(
      "tr",
      {},
      element("td", {}, timeInWords(entry.duration)),
      element("td", {}, describe(entry)),
      element("td", {}, point.timeline ? buttonToTimeline(entry, point.timeline) : "not recorded"),
    );
  byId(id).hidden = !entries.length;
  byId(id).querySelector("p").textContent = note;
  byId(id)
    .querySelector("tbody")
    .replaceChildren(...entries.map(rowOf));
  if (entries.length) byId("calls").hidden = false;
}

// Return a button with an entry's start, which shows it in the middle half of the timeline.
function buttonToTimeline({ start, duration }, timeline) {
  const onclick = () => {
    zoomTimeline(start - duration / 2, start + 1.5 * duration);
    byId("timeline-figure").scrollIntoView({ block: "nearest" });
  };
  const textContent = startInWords(start, timeUnitFor(timeline.span));
  return element("button", { type: "button", title: "Show it on the timeline", textContent, onclick });
}
