// This script lets the reader move about the timeline: with buttons, with a mouse, or with one or two fingers.
"use strict";

const ZOOM_RATIO = 3; // for each press of a button
const LEAST_SWIPE_PIXELS = 8; // a finger that moves less is tapping a bar for its label

function startZooming(chart) {
  addZoomButtons(chart);
  followMouse(chart);
  followFingers(chart);
}

function addZoomButtons(chart) {
  // Each button moves the middle of the view by some widths, and multiplies the width by a ratio.
  const buttonFor = (textContent, ariaLabel, shift, ratio) => {
    const onclick = () => {
      const { left, right } = timelineView;
      const middle = (left + right) / 2 + shift * (right - left);
      const halfWidth = (ratio * (right - left)) / 2;
      zoomTimeline(middle - halfWidth, middle + halfWidth);
    };
    return element("button", { type: "button", textContent, ariaLabel, onclick });
  };
  const buttons = [
    buttonFor("Zoom in", "Zoom in", 0, 1 / ZOOM_RATIO),
    buttonFor("Zoom out", "Zoom out", 0, ZOOM_RATIO),
    buttonFor("←", "Earlier", -0.5, 1),
    buttonFor("→", "Later", 0.5, 1),
    buttonFor("All", "Show all", 0, Infinity),
  ];
  const hint = element("span", { className: "muted" }, "Or drag with a mouse, or pinch and swipe.");
  chart.after(element("div", { className: "zoom screen-only" }, ...buttons, hint));
}

function followMouse(chart) {
  chart.on("plotly_relayout", (change) => {
    if (!("xaxis.range[0]" in change || "xaxis.range[1]" in change)) return;
    const { factor } = timeUnitFor(timelineView.point.timeline.span);
    const [left, right] = chart.layout.xaxis.range;
    zoomTimeline(left * factor, right * factor);
  });
  chart.on("plotly_doubleclick", () => zoomTimeline(-Infinity, Infinity));
}

// Keep the time that each finger has touched under that finger. The browser still scrolls on a vertical swipe.
function followFingers(chart) {
  const fingers = new Map(); // by pointer, each finger's `x` now, its `firstX`, and the `seconds` that it holds
  let isDrawingDue = false;
  const fractionAt = (x) => {
    const plot = chart.querySelector(".nsewdrag").getBoundingClientRect();
    return (x - plot.left) / plot.width;
  };
  const takeHold = () => {
    const { left, right } = timelineView;
    for (const finger of fingers.values()) finger.seconds = left + fractionAt(finger.x) * (right - left);
  };
  const follow = () => {
    isDrawingDue = false;
    const [first, second] = fingers.values();
    if (!first) return;
    let width = timelineView.right - timelineView.left;
    if (second) width = (second.seconds - first.seconds) / (fractionAt(second.x) - fractionAt(first.x));
    if (!(width > 0 && Number.isFinite(width))) return; // the fingers have met or crossed
    const left = first.seconds - fractionAt(first.x) * width;
    zoomTimeline(left, left + width);
  };

  chart.addEventListener("pointerdown", (event) => {
    if (event.pointerType !== "touch") return;
    fingers.set(event.pointerId, { x: event.clientX, firstX: event.clientX });
    takeHold();
  });
  chart.addEventListener("pointermove", (event) => {
    const finger = fingers.get(event.pointerId);
    if (!finger || (!finger.isSwiping && Math.abs(event.clientX - finger.firstX) < LEAST_SWIPE_PIXELS)) return;
    finger.isSwiping = true;
    finger.x = event.clientX;
    chart.setPointerCapture(event.pointerId); // drawing may replace the element that was touched
    if (!isDrawingDue) requestAnimationFrame(follow);
    isDrawingDue = true;
  });
  for (const ending of ["pointerup", "pointercancel"]) {
    chart.addEventListener(ending, (event) => {
      if (isDrawingDue) follow();
      fingers.delete(event.pointerId);
      takeHold();
    });
  }
}
