// This script draws the first two objectives against each other, with each problem's Pareto front.
"use strict";

function drawFront() {
  const { objectives, isOnFront } = DATA.front;
  const [first, second] = objectives;
  const xOf = (row) => valueAt(first, row);
  const yOf = (row) => valueAt(second, row);
  const rows = pointRowsInScope();
  const onFront = rows.filter((row) => isOnFront[row]).sort((row, other) => xOf(row) - xOf(other));
  const offFront = rows.filter((row) => !isOnFront[row]);

  const problems = [...rowsByProblem(onFront)].slice(0, COLOURS.length);
  const fronts = problems.map(([problem, frontRows], number) =>
    markers(escaped(problem) || "the front", frontRows, xOf, yOf, {
      mode: "lines+markers",
      line: { dash: "dot", width: 1 },
      marker: { size: 10, symbol: SYMBOLS[number], color: COLOURS[number] },
    }),
  );
  const others = markers("other points", offFront, xOf, yOf, { marker: { size: 6, color: GREY, opacity: 0.7 } });
  const directions = objectives.map((metric) => `${metric.maximize ? "higher" : "lower"} ${metric.label}`);
  drawFigure({
    section: "front",
    id: "pareto",
    title: "The Pareto front",
    note: `Better is ${directions.join(" and ")}.`,
    traces: withoutEmpty([others, ...fronts]),
    layout: { xaxis: axis(titleOf(first)), yaxis: axis(titleOf(second)), showlegend: true },
  });
}

// Return a map from each problem's name to its rows. With only one problem, the name is "".
function rowsByProblem(rows) {
  const problemParameters = VARYING.filter(isOfProblem);
  const byProblem = new Map();
  for (const row of rows) {
    const problem = valuesInWords(problemParameters, row);
    if (!byProblem.has(problem)) byProblem.set(problem, []);
    byProblem.get(problem).push(row);
  }
  return byProblem;
}
