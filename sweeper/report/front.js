// The first two objectives against each other, with the Pareto front.
"use strict";

function drawFront() {
  const [a, b] = D.front.objectives;
  const rows = scopedRows(true);
  const [x, y] = [a, b].map((metric) => (row) => scaled(metric, row));
  const problems = new Map();
  for (const row of rows.filter((each) => D.front.on[each]).sort((p, q) => x(p) - x(q))) {
    const name = VARYING.filter(isPer).map((p) => `${p.name}=${text(p, row)}`).join(" ");
    problems.set(name, [...(problems.get(name) ?? []), row]);
  }
  const fronts = [...problems].slice(0, COLOURS.length).map(([name, own], n) => markers(plain(name) || "the front", own, x, y, { mode: "lines+markers", line: { dash: "dot", width: 1 }, marker: { size: 10, symbol: SYMBOLS[n], color: COLOURS[n] } }));
  const others = markers("other points", rows.filter((row) => !D.front.on[row]), x, y, { marker: { size: 6, color: "#999999", opacity: 0.7 } });
  const better = [a, b].map((metric) => `${metric.maximize ? "higher" : "lower"} ${metric.label}`).join(" and ");
  figure("front", "pareto", "The Pareto front", `Better is ${better}.`, drawn([others, ...fronts]), { xaxis: axis(titleOf(a)), yaxis: axis(titleOf(b)), showlegend: true });
}
