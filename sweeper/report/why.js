// Two points, chosen from lists, and the words that `sweeper explain` has for them.
"use strict";

const compared = [0, (D.explanations?.rows.length ?? 0) - 1];

function drawWhy() {
  const { rows, texts, of } = D.explanations;
  const choose = (side) => (at) => {
    compared[side] = at;
    drawWhy();
  };
  const controls = document.getElementById("why-controls");
  if (!controls.children.length) controls.append(...["This point", "Against"].map((label, side) => selector(`why-${side}`, label, rows.map((row, at) => [at, pointInFull(row)]), 0, choose(side))));
  compared.forEach((at, side) => (document.getElementById(`why-${side}`).value = at));
  document.getElementById("explanation").textContent = texts[[...compared].sort((a, b) => a - b)] ?? "Choose two different points.";
  document.getElementById("why-note").textContent = of > rows.length ? `This page has ${rows.length} of the ${of.toLocaleString("en")} points, from the best to the worst. sweeper explain takes any two.` : "";
  document.getElementById("why").hidden = false;
}
