// This script draws occupancy against the block size, and the objective against occupancy.
"use strict";

// These come first, so that each has the same colour in every report.
const USUAL_LIMITERS = ["warps", "registers", "shared_memory", "blocks"];
const NAME_OF_BLOCK_SIZE = /^(threads|block_?size|block)$/i;
const OCCUPANCY_RANGE_PERCENT = [0, 106]; // with room for a marker at 100

function drawOccupancy() {
  const rows = kernelRowsInScope().filter(isOk);
  drawOccupancyAgainstBlockSize(rows);
  drawObjectiveAgainstOccupancy(rows);
}

// Return the "theoretical" or the "achieved" occupancy as a dimension.
function occupancyDimension(kind) {
  return { ...dimensionOf(metricNamed(`${kind}_occupancy`)), label: `${kind} occupancy` };
}

function drawOccupancyAgainstBlockSize(rows) {
  // Where no profiler gave the block size, a parameter with a telling name stands in for it.
  const standIn = VARYING.find((parameter) => parameter.numeric && NAME_OF_BLOCK_SIZE.test(parameter.name));
  const blockSizeOf = (row) => DATA.block[row] ?? (standIn ? Number(textAt(standIn, row)) : null);
  const blockTitle = standIn && !DATA.block.some(Boolean) ? standIn.name : "block size (threads)";
  const blockSize = { label: "block size", unit: "threads", at: blockSizeOf };

  const theoreticalOccupancy = occupancyDimension("theoretical");
  const achievedOccupancy = occupancyDimension("achieved");
  const limiters = [...new Set([...USUAL_LIMITERS, "", ...DATA.limiter.levels])];
  const theoretical = limiters.map((limiter, number) => {
    const limitedRows = rows.filter((row) => textAt(DATA.limiter, row) === limiter);
    const symbol = `${SYMBOLS[number % SYMBOLS.length]}-open`;
    const marker = { symbol, size: 11, color: COLOURS[number % COLOURS.length], line: { width: 2 } };
    const style = { marker, textposition: "middle right" }; // lower down, it would seem to count an achieved marker
    return markers(theoreticalTraceName(limiter), limitedRows, blockSize, theoreticalOccupancy, style, rows);
  });
  const achieved = markers("achieved", rows, blockSize, achievedOccupancy, {
    marker: { size: 6, color: INK, opacity: 0.7 },
    textposition: "middle left", // away from the count of a theoretical marker on the same spot
  });
  const best = stars(rows, blockSize, achieved.x.length ? achievedOccupancy : theoreticalOccupancy);

  const traces = withoutEmpty([...theoretical, achieved, best]);
  const blockSizes = traces.flatMap((trace) => trace.x);
  drawFigure({
    section: "occupancy",
    id: "block-size",
    title: "Occupancy against block size",
    note: remarkOnUnplaced(rows, blockSize, [theoreticalOccupancy, achievedOccupancy]),
    traces,
    layout: {
      xaxis: numberAxis(blockTitle, blockSizes),
      yaxis: axis("occupancy (%)", { range: OCCUPANCY_RANGE_PERCENT }),
      showlegend: true,
    },
    fixed: chosenKernelInWords(),
  });
}

// Where limits tie, `limiter` has all their names, joined by +.
function theoreticalTraceName(limiter) {
  if (!limiter) return "theoretical";
  return `theoretical, limited by ${limiter.replace("_", " ").replaceAll("+", " and ")}`;
}

function drawObjectiveAgainstOccupancy(rows) {
  const objective = DATA.metrics.find(isObjective);
  const occupancy = occupancyDimension(metricNamed("achieved_occupancy") ? "achieved" : "theoretical");
  // The host's time has nothing to do with a GPU's occupancy.
  const onGpu = rows.filter((row) => !textAt(DATA.device, row).startsWith("cpu"));
  drawFigure({
    section: "occupancy",
    id: "time-occupancy",
    title: `${objective?.label} against occupancy`,
    note: remarkOnUnplaced(onGpu, occupancy, [dimensionOf(objective)]),
    traces: onGpu.length > 1 ? withoutEmpty(dotsAndStars(onGpu, occupancy, dimensionOf(objective))) : [],
    layout: {
      xaxis: axis(`${occupancy.label} (%)`, { range: OCCUPANCY_RANGE_PERCENT }),
      yaxis: axis(objective ? titleOf(objective) : "", { rangemode: "tozero" }),
      showlegend: true,
    },
    fixed: chosenKernelInWords(),
  });
}
