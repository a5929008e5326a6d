// This script lets the reader choose two points of one problem, and shows what `sweeper explain` says of them.
"use strict";

function startWhy() {
  const { rows, pointCount } = DATA.explanations;
  const chooseFirst = (position) => {
    byId("why-1").parentElement.replaceWith(rivalSelector(position));
    showExplanation();
  };
  byId("why-controls").append(
    selector({ id: "why-0", label: "This point", options: pointOptions(rows), chosen: 0, onChange: chooseFirst }),
    rivalSelector(0),
  );
  if (pointCount > rows.length) {
    byId("why-note").textContent = `${remarkOnShortList(rows, pointCount)} sweeper explain takes any two.`;
  }
  showExplanation();
  byId("why").hidden = false;
}

// Return the list of the points in the same problem as one point. It keeps the reader's choice if that is among them.
function rivalSelector(position) {
  const { rows, problems } = DATA.explanations;
  const options = pointOptions(rows).filter(([other]) => problems[other] === problems[position]);
  const rivals = options.map(([other]) => other).filter((other) => other !== position);
  const chosenBefore = Number(byId("why-1")?.value);
  const chosen = rivals.includes(chosenBefore) ? chosenBefore : rivals.at(-1);
  return selector({ id: "why-1", label: "Against", options, chosen, onChange: showExplanation });
}

function showExplanation() {
  const chosen = ["why-0", "why-1"].map((id) => Number(byId(id).value));
  const key = chosen.sort(ascending).join(",");
  byId("explanation").textContent = DATA.explanations.texts[key] ?? "Choose two different points.";
}
