// This script draws the roofline.
"use strict";

const GIGA = 1e9;
const ROOF_OVERHANG_RATIO = 4; // the roofs reach this many times beyond the outermost point
const DECADE_TICKS_RATIO = 300; // axes that span more than this have ticks only at powers of ten
const COUNTED_CALLS_NOTE =
  "Every figure is from the calls that the counters were read for. By default ncu flushes the caches before those, " +
  "so they can be slower than the calls timed elsewhere on this page.";

function drawRoofline() {
  const roofline = DATA.roofline;
  const countedRows = kernelRowsInScope().filter((row) => isOk(row) && roofline.intensity[row]);
  const rows = countedRows.filter((row) => roofline.flops[row]);
  const intensityOf = (row) => roofline.intensity[row];
  const gigaflopsOf = (row) => roofline.flops[row] / GIGA;
  const [dots, stars] = dotsAndStars(rows, intensityOf, gigaflopsOf);

  const bandwidth = medianOfKnown(rows.map((row) => roofline.bandwidth[row]));
  const peak = medianOfKnown(rows.map((row) => roofline.peak[row]));
  const ridge = bandwidth && peak ? peak / bandwidth : null; // the intensity at which the two roofs meet
  const intensities = [...dots.x, ridge].filter(Boolean);
  const left = Math.min(...intensities) / ROOF_OVERHANG_RATIO;
  const right = Math.max(...intensities) * ROOF_OVERHANG_RATIO;
  const roofs = [];
  if (bandwidth) {
    const name = `memory, ${rounded(bandwidth / GIGA)} GB/s`;
    roofs.push(roofTrace(name, [left, ridge ?? right], (intensity) => (intensity * bandwidth) / GIGA, "dash"));
  }
  if (peak) {
    const name = `single precision, ${rounded(peak / GIGA)} GFLOP/s`;
    roofs.push(roofTrace(name, [ridge ?? left, right], () => peak / GIGA, "solid"));
  }

  const roofsNote = roofs.length
    ? "The roofs are estimated from the shares of peak that the profiler reported."
    : "There are no roofs, since no share of peak was measured.";
  const logScale = {
    type: "log",
    dtick: right / left > DECADE_TICKS_RATIO ? 1 : "D2",
    exponentformat: "none",
    minorloglabels: "complete",
  };
  drawFigure({
    section: "limits",
    id: "roofline",
    title: "Roofline",
    note: `${COUNTED_CALLS_NOTE} ${roofsNote}`,
    traces: withoutEmpty([dots, stars, ...roofs]),
    layout: {
      xaxis: axis("intensity (FLOP per DRAM byte)", logScale),
      yaxis: axis("performance (GFLOP/s)", logScale),
      showlegend: true,
    },
    fixed: chosenKernelInWords(),
  });
  sayWhatIsLeftOut(countedRows.length - rows.length, countedRows.length);
}

// Return the middle of the values that are neither null nor 0, or undefined if there are none.
function medianOfKnown(values) {
  const sorted = values.filter(Boolean).sort(ascending);
  return sorted[Math.floor(sorted.length / 2)];
}

function roofTrace(name, intensities, heightAt, dash) {
  return {
    name,
    mode: "lines",
    x: intensities,
    y: intensities.map(heightAt),
    line: { color: INK, width: 1.5, dash },
    hoverinfo: "name",
  };
}

function sayWhatIsLeftOut(untimedPoints, countedPoints) {
  const paragraph = byId("untimed");
  paragraph.hidden = !untimedPoints;
  paragraph.textContent =
    `The roofline leaves out ${untimedPoints} of ${countedPoints} points, whose counters were stored without the ` +
    "time of the same calls. Run again with metrics=roofline to add it, or import logs that have a duration or " +
    "DRAM's throughputs beside the counters.";
  if (untimedPoints) byId("limits").hidden = false;
}
