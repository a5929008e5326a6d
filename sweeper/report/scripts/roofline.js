// This script draws the roofline, with points and a roof for each precision.
"use strict";

const GIGA = 1e9;
const ROOF_OVERHANG_RATIO = 4; // the roofs reach this many times beyond the outermost point
const DECADE_TICKS_RATIO = IS_NARROW ? 30 : 300; // axes that span more than this have ticks only at powers of ten
const NOTABLE_ROOF_RATIO = 1.02; // the page says so if the points' own roofs differ by more than this
const COUNTED_CALLS_NOTE =
  "Every figure is from the calls that the counters were read for. By default ncu flushes the caches before those, " +
  "so they can be slower than the calls timed elsewhere on this page.";

// Return the figures of each precision, by row, and how it is drawn.
function precisionsOfRoofline() {
  const { intensity, flops, peak, doubleIntensity, doubleFlops, doublePeak } = DATA.roofline;
  return [
    { name: "single precision", intensity, flops, peak, color: COLOURS[0], symbol: "circle" },
    {
      name: "double precision",
      intensity: doubleIntensity,
      flops: doubleFlops,
      peak: doublePeak,
      color: VERMILION,
      symbol: "diamond",
    },
  ];
}

function drawRoofline() {
  const precisions = precisionsOfRoofline();
  const rowsInScope = kernelRowsInScope().filter(isOk);
  const rows = rowsInScope.filter((row) => precisions.some(({ intensity, flops }) => intensity[row] && flops[row]));
  const dots = precisions.map((precision) => {
    const marker = { size: 8, opacity: 0.8, color: precision.color, symbol: precision.symbol };
    return markers(precision.name, rows, ...rooflineDimensions(() => precision), { marker });
  });
  // A winner's star goes on the precision in which it does the most.
  const mainPrecisionAt = (row) => leastAndGreatest(precisions, ({ flops }) => flops[row])[1];
  const best = stars(rows, ...rooflineDimensions(mainPrecisionAt));

  const bandwidth = roofOf("memory", DATA.roofline.bandwidth, rows, "GB/s");
  const peaks = precisions.map((precision) => ({
    ...precision,
    ...roofOf(precision.name, precision.peak, rows, "GFLOP/s"),
  }));
  const knownPeaks = peaks.filter(({ height }) => height);
  const ridgeOf = ({ height }) => (bandwidth.height ? height / bandwidth.height : null); // where two roofs meet
  const ridges = knownPeaks.map(ridgeOf).filter(Boolean);
  const intensities = [...dots.flatMap((trace) => trace.x), ...ridges];
  const left = Math.min(...intensities) / ROOF_OVERHANG_RATIO;
  const right = Math.max(...intensities) * ROOF_OVERHANG_RATIO;
  const roofs = knownPeaks.map((peak) =>
    roofTrace(peak.label, [ridgeOf(peak) ?? left, right], () => peak.height, { color: peak.color }),
  );
  if (bandwidth.height) {
    const ends = [left, ridges.length ? Math.max(...ridges) : right];
    roofs.unshift(roofTrace(bandwidth.label, ends, (intensity) => intensity * bandwidth.height, { dash: "dash" }));
  }

  const traces = withoutEmpty([...dots, best, ...roofs]);
  const neededRoofs = [bandwidth, ...peaks.filter(({ height }, number) => height || dots[number].x.length)];
  drawFigure({
    section: "limits",
    id: "roofline",
    title: "Roofline",
    note: [COUNTED_CALLS_NOTE, ...remarksOnRoofs(neededRoofs)].join(" "),
    traces,
    layout: {
      xaxis: axis("intensity (FLOP per DRAM byte)", logScaleFor([left, right])),
      yaxis: axis("performance (GFLOP/s)", logScaleFor(traces.flatMap((trace) => trace.y))),
      showlegend: true,
    },
    fixed: chosenKernelInWords(),
  });
  const drawnRows = new Set(rows);
  sayWhatIsLeftOut(
    rowsInScope.filter((row) => !drawnRows.has(row)),
    rowsInScope.length,
    precisions,
  );
}

// Return the two dimensions of the chart. `precisionAt` gives the precision whose figures stand for a row.
function rooflineDimensions(precisionAt) {
  const gigaflopsAt = (row) => (precisionAt(row).flops[row] ? precisionAt(row).flops[row] / GIGA : null);
  return [
    { label: "intensity", unit: "FLOP per DRAM byte", at: (row) => precisionAt(row).intensity[row] },
    { label: "performance", unit: "GFLOP/s", at: gigaflopsAt },
  ];
}

// Return a roof's `height` and `label`. Each row has its own, at its own clock, and the highest bounds them all.
function roofOf(name, heights, rows, unit) {
  const [lowest, highest] = leastAndGreatest(rows, (row) => heights[row]).map((row) => heights[row] / GIGA);
  return { name, unit, lowest, height: highest, label: highest && `${name}, ${amount(highest, unit)}` };
}

function remarksOnRoofs(roofs) {
  const remarks = [];
  const missing = roofs.filter(({ height }) => !height).map(({ name }) => name);
  if (missing.length)
    remarks.push(`There is no roof for ${missing.join(" or ")}, since too little is known of the peak.`);
  const uneven = roofs.filter(({ lowest, height }) => height > NOTABLE_ROOF_RATIO * lowest);
  if (uneven.length) {
    const lowest = uneven.map(({ name, lowest, unit }) => `${amount(lowest, unit)} for ${name}`).join(", ");
    remarks.push(`The points' roofs differ, as clocks do. The highest are drawn; the lowest are ${lowest}.`);
  }
  return remarks;
}

function logScaleFor(values) {
  const isWide = Math.max(...values) > DECADE_TICKS_RATIO * Math.min(...values);
  return { type: "log", dtick: isWide ? 1 : "D2", exponentformat: "none", minorloglabels: "complete" };
}

function roofTrace(name, intensities, heightAt, style) {
  return {
    name,
    mode: "lines",
    x: intensities,
    y: intensities.map(heightAt),
    line: { color: INK, width: 1.5, ...style },
    hovertext: `roof: ${name}`,
    hoverinfo: "text",
  };
}

function sayWhatIsLeftOut(rows, pointCount, precisions) {
  const untimed = rows.filter((row) => precisions.some(({ intensity }) => intensity[row])).length;
  const sentences = [];
  if (untimed) {
    sentences.push(
      `The roofline leaves out ${untimed} of ${pointCount} points, whose counters were stored without the ` +
        "time of the same calls. Run again with metrics=roofline to add it, or import logs that have a duration or " +
        "DRAM's throughputs beside the counters.",
    );
  }
  if (rows.length > untimed) {
    sentences.push(
      `The roofline leaves out ${rows.length - untimed} of ${pointCount} points, for which no operations in single ` +
        "or double precision were counted, or no traffic to DRAM.",
    );
  }
  byId("untimed").hidden = !sentences.length;
  byId("untimed").textContent = sentences.join(" ");
  if (sentences.length) byId("limits").hidden = false;
}
