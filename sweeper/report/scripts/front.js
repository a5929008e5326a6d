// This script draws two objectives against each other, with a chart for each problem and its Pareto front.
"use strict";

const FIRST_FRONTS = 24;

// These are the positions of the two objectives that the user has chosen.
const frontView = { across: 0, up: 1 };

function drawFrontControls() {
  const options = DATA.front.objectives.map((objective, position) => [position, objective.label]);
  if (options.length < 3) return;
  const onChange = () => {
    drawFrontControls();
    drawFronts();
  };
  byId("front-controls").replaceChildren(...axisSelectors("front-", options, frontView, onChange));
}

function drawFronts() {
  const problems = [...groupedBy(pointRowsInScope(), problemName).values()];
  drawForEachProblem({
    section: "front",
    problems: problems.filter((rows) => rows.some((row) => DATA.front.isOnFront[row])),
    drawnAtFirst: FIRST_FRONTS,
    draw: drawFront,
  });
}

function drawFront(rows, idSuffix) {
  const { objectives, isOnFront } = DATA.front;
  const across = objectives[frontView.across];
  const up = objectives[frontView.up];
  const x = dimensionOf(across);
  const y = dimensionOf(up);
  const onFront = rows.filter((row) => isOnFront[row]).sort((row, other) => x.at(row) - x.at(other));
  const offFront = rows.filter((row) => !isOnFront[row]);

  const unseen = objectives.filter((objective) => objective !== across && objective !== up);
  const frontStyle = {
    mode: unseen.length ? "markers" : "lines+markers", // seen from one side, a front of three objectives is no line
    line: { dash: "dot", width: 1 },
    marker: { size: 10, color: COLOURS[0] },
  };
  const front = markers("the front", onFront, x, y, frontStyle, rows);
  const others = markers("other points", offFront, x, y, { marker: { size: 6, color: GREY, opacity: 0.7 } }, rows);
  const directions = [across, up].map((objective) => `${objective.maximize ? "higher" : "lower"} ${objective.label}`);
  let note = `Better is ${directions.join(" and ")}.`;
  if (unseen.length) note += ` A point may be on the front for its ${unseen.map(({ label }) => label).join(" or ")}.`;
  drawFigure({
    section: "front",
    id: `pareto${idSuffix}`,
    title: `The Pareto front${problemInTitle(rows[0])}`,
    note,
    traces: withoutEmpty([others, front]),
    layout: { xaxis: axis(titleOf(across)), yaxis: axis(titleOf(up)), showlegend: true },
  });
}
