// This script comes last, and draws the page.
"use strict";

// Draw the charts that depend on the chosen kernel and device.
function drawChartsInScope() {
  if (DATA.front) drawFronts();
  drawSpace();
  drawImportance();
  drawOccupancy();
  if (DATA.roofline) drawRoofline();
}

// Begin with the best point's kernel and device, and offer the others.
function startScope() {
  const firstRow = DATA.best[0] ?? ROWS.find((row) => DATA.kernel.codes[row] >= 0) ?? 0;
  scope.kernel = Math.max(0, DATA.kernel.codes[firstRow] ?? 0);
  scope.device = Math.max(0, DATA.device.codes[firstRow] ?? 0);

  const kernelOptions = [...DATA.kernel.short.entries()];
  const isAnotherLongest = (row) => DATA.longest[row] && isOk(row) && DATA.kernel.codes[row] !== scope.kernel;
  if (ROWS.some(isAnotherLongest)) {
    scope.kernel = LONGEST_KERNEL;
    kernelOptions.unshift([LONGEST_KERNEL, "each point's longest"]);
  }
  if (DATA.kernel.levels.length > 1) addScopeSelector("kernel", "Metrics of the kernel", kernelOptions);
  if (DATA.device.levels.length > 1) {
    addScopeSelector("device", "Charts for the device", [...DATA.device.levels.entries()]);
  }
}

// Add the selector for one part of the scope, which is "kernel" or "device".
function addScopeSelector(part, label, options) {
  const onChange = (code) => {
    scope[part] = code;
    drawChartsInScope();
  };
  byId("scope").append(selector({ id: part, label, options, chosen: scope[part], onChange }));
}

function start() {
  startScope();
  if (DATA.speedups) {
    drawSpeedupControls();
    drawSpeedups();
  }
  if (DATA.front) drawFrontControls();
  drawSpaceControls();
  drawChartsInScope();
  byId("scope").hidden = !document.querySelector("figure:not([hidden])");
  if (DATA.explanations) startWhy();
  if (DATA.history) startHistory();
  if (DATA.time) startTime();
  if (DATA.calls) startCalls();
  startTable();
  startPaper();
  document.body.dataset.ready = "true";
}

start();
