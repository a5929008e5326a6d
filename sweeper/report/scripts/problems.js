// This script draws a section that has charts for each problem. The first few are drawn at once, to open quickly.
"use strict";

const sectionsDrawnWhole = new Set();

// Call `draw(problem, idSuffix)` for the first problems, and offer a button for the others.
// `leftOut` is the number of further problems that the page has no data for.
function drawForEachProblem(request) {
  const { section, problems, drawnAtFirst, leftOut = 0, draw } = request;
  for (const frame of document.querySelectorAll(`#${section} figure`)) frame.hidden = true;
  byId(section).hidden = true;
  const drawn = sectionsDrawnWhole.has(section) ? problems : problems.slice(0, drawnAtFirst);
  for (const [number, problem] of drawn.entries()) draw(problem, number ? `-${number}` : "");

  const remarks = [];
  if (drawn.length < problems.length + leftOut) {
    remarks.push(`${withCommas(drawn.length)} of ${withCommas(problems.length + leftOut)} problems are drawn. `);
  }
  if (drawn.length < problems.length) {
    const onclick = () => {
      sectionsDrawnWhole.add(section);
      drawForEachProblem(request);
    };
    const textContent = `Draw ${withCommas(problems.length - drawn.length)} more`;
    remarks.push(element("button", { type: "button", className: "screen-only", textContent, onclick }));
  }
  document.querySelector(`#${section} .undrawn`).replaceChildren(...remarks);
}

// Return a row's problem in words, or "" if there is only one on its device.
function problemName(row) {
  return valuesInWords(VARYING.filter(isOfProblem), row);
}

function problemInTitle(row) {
  return problemName(row) ? `, for ${problemName(row)}` : "";
}
