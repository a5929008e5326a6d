// This script draws which parameters matter most, with a chart for each problem. importance.py explains the shares.
"use strict";

const FIRST_IMPORTANCE_CHARTS = 4;
const SAME_SHARE = 0.005; // shares that differ by less than this are printed alike
const NOTABLE_CHANCE = 0.2; // by judgement, the page warns where chance alone would explain this much

function drawImportance() {
  if (!DATA.importance) return;
  drawForEachProblem({
    section: "matters",
    problems: DATA.importance.problems.filter(({ row }) => isOnChosenDevice(row)),
    drawnAtFirst: FIRST_IMPORTANCE_CHARTS,
    leftOut: DATA.importance.leftOut,
    draw: drawImportanceIn,
  });
}

function drawImportanceIn(problem, idSuffix) {
  const { parameters, pair } = problem;
  const isShared = ({ least, most }) => most - least >= SAME_SHARE;
  const rangeOf = (parameter) =>
    isShared(parameter) ? `from ${percent(parameter.least)} to ${percent(parameter.most)}, by what is allowed for` : "";
  const own = {
    ...shareBars(parameters, 0, COLOURS[0], rangeOf),
    error_x: {
      visible: parameters.some(isShared),
      array: parameters.map(({ share, most }) => 100 * (most - share)),
      arrayminus: parameters.map(({ share, least }) => 100 * (share - least)),
      thickness: 1,
      color: INK,
    },
  };

  const remainders = [
    { name: pair ? "other combinations, and noise" : "combinations, and noise", share: problem.rest },
  ];
  if (pair) remainders.unshift({ name: `${pair[0]} with ${pair[1]}`, share: problem.pairShare });
  const together = shareBars(remainders, parameters.length, GREY, () => "no parameter explains this by itself");
  const lanes = [...parameters, ...remainders].map(({ name, share }) => `${name}: ${percent(share)}`);
  drawFigure({
    section: "matters",
    id: `importance${idSuffix}`,
    title: `Which parameters matter most${problemInTitle(problem.row)}`,
    note: importanceNote(problem, parameters.some(isShared)),
    traces: [own, together],
    layout: {
      xaxis: axis("variance explained (%)", { range: [0, 100] }),
      yaxis: laneAxis(lanes, { zeroline: false }),
      barmode: "overlay",
      height: 70 + 34 * lanes.length,
      showlegend: false,
    },
  });
}

// Return a trace with a bar for each of some named shares, in the lanes from `firstLane` on.
function shareBars(shares, firstLane, color, remarkOn) {
  return {
    type: "bar",
    orientation: "h",
    y: shares.map((_, position) => firstLane + position),
    x: shares.map(({ share }) => 100 * share),
    width: 0.7,
    marker: { color },
    hovertext: shares.map((part) =>
      hoverLabel([part.name, `variance explained: ${percent(part.share)}`, remarkOn(part)]),
    ),
    hoverinfo: "text",
  };
}

function importanceNote(problem, someAreShared) {
  const objective = DATA.metrics[0];
  const [lowest, highest] = problem.extremes.map((value) => amount(value / objective.factor, objective.unit));
  const subject = problem.isLogarithmic ? `the logarithm of ${objective.label}` : objective.label;
  const points = `${counted(problem.points, "point")}, from ${lowest} to ${highest}`;
  const sentences = [`Shares of the variance in ${subject}, over ${points}.`];
  if (someAreShared) {
    sentences.push(
      "Some parameters vary together in these points, and split what they explain jointly. " +
        "A line spans what each could claim.",
    );
  }
  if (!problem.isFullGrid && problem.byChance >= NOTABLE_CHANCE) {
    sentences.push(`With so few points, chance alone would give the parameters ${percent(problem.byChance)} in all.`);
  }
  if (problem.inRanges.length) sentences.push(`Neighbouring values are grouped for ${problem.inRanges.join(", ")}.`);
  if (problem.notJudged.length)
    sentences.push(`Too few points share a value to judge ${problem.notJudged.join(", ")}.`);
  return sentences.join(" ");
}
