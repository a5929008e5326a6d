// This script lets the reader choose two points, and shows what `sweeper explain` says of them.
"use strict";

function startWhy() {
  const { rows, pointCount } = DATA.explanations;
  const options = pointOptions(rows);
  byId("why-controls").append(
    selector({ id: "why-0", label: "This point", options, chosen: 0, onChange: showExplanation }),
    selector({ id: "why-1", label: "Against", options, chosen: rows.length - 1, onChange: showExplanation }),
  );
  if (pointCount > rows.length) {
    byId("why-note").textContent =
      `This page has ${rows.length} of the ${withCommas(pointCount)} points, from the best to the worst. ` +
      "sweeper explain takes any two.";
  }
  showExplanation();
  byId("why").hidden = false;
}

function showExplanation() {
  const chosen = ["why-0", "why-1"].map((id) => Number(byId(id).value));
  const key = chosen.sort(ascending).join(",");
  byId("explanation").textContent = DATA.explanations.texts[key] ?? "Choose two different points.";
}
