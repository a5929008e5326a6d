// This script frames each chart as a figure, with its caption, room for its legend, and the buttons that save it.
"use strict";

const PLOT_HEIGHT_PIXELS = 360;
const LEGEND_ROOM_PIXELS = 50; // a chart's height allows for a legend of two rows, and grows for a taller one
const BESIDE_LEGEND_NAME_PIXELS = 150; // for the margins of the page, the vertical axis and the symbol
const CHARACTER_PIXELS = 7.5;
const SAVED_LINE_CHARACTERS = 110;
const SAVED_WIDTH_PIXELS = 760;

// Draw a figure in a section, or hide it if it has no traces. `fixed` lists the values that were chosen for it.
function drawFigure({ section, id, title, note = "", traces, layout, config, fixed = [] }) {
  const frame = byId(`${id}-figure`) ?? addFigure(section, id);
  frame.hidden = !traces.length;
  byId(section).hidden = !document.querySelector(`#${section} figure:not([hidden])`);
  if (frame.hidden) return;

  const wholeNote = [note.trim(), ...remarksOnMarkers(traces)].join(" ").trim();
  frame.querySelector("b").textContent = title;
  frame.querySelector("span").textContent = wholeNote;
  const chart = byId(id);
  const isNew = !chart.about;
  chart.about = { title, note: wholeNote.replace(HOVER_HINT, ""), fixed, height: layout.height ?? PLOT_HEIGHT_PIXELS };
  const defaults = {
    margin: { l: 10, r: 10, t: 10, b: 10 },
    font: { family: "system-ui, sans-serif", size: 12, color: INK },
    colorway: COLOURS,
    hovermode: "closest",
    hoverlabel: { align: "left" },
    // The legend is above the plot, and has all the height that it needs in place of a scroll bar.
    legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", maxheight: 1e4 },
  };
  const height = chart.about.height + (chart.legendOverflow ?? 0);
  chart.style.height = `${height}px`;
  const wholeConfig = { displayModeBar: false, responsive: true, showTips: false, ...config };
  Plotly.react(chart, traces.map(withNameWrapped), { ...defaults, ...layout, height }, wholeConfig);
  makeRoomForLegend(chart);
  if (isNew) chart.on("plotly_afterplot", () => makeRoomForLegend(chart)); // as when a phone is turned
}

// Return a trace whose name, which is escaped already, is broken into lines that fit the screen.
function withNameWrapped(trace) {
  const width = Math.floor((document.body.clientWidth - BESIDE_LEGEND_NAME_PIXELS) / CHARACTER_PIXELS);
  if (!trace.name || trace.name.length <= width || width < 1) return trace;
  const character = "(?:&\\w+;|[^&])";
  const line = new RegExp(`${character}{1,${width}}(\\s|$)|${character}{1,${width}}`, "g");
  return { ...trace, name: trace.name.match(line).join("<br>") };
}

// Make a chart taller by what its legend needs beyond the usual room, so that the plot keeps its size.
function makeRoomForLegend(chart) {
  const legendHeight = chart.querySelector(".legend .scrollbox")?.getBBox().height ?? 0;
  const overflow = Math.max(0, Math.round(legendHeight) - LEGEND_ROOM_PIXELS);
  if (overflow === (chart.legendOverflow ?? 0)) return;
  chart.legendOverflow = overflow;
  chart.style.height = `${chart.about.height + overflow}px`;
  Plotly.relayout(chart, { height: chart.about.height + overflow });
}

// Add an empty figure to a section, with its caption and the buttons that save it, and return it.
function addFigure(section, id) {
  const buttons = ["png", "svg"].map((format) =>
    element("button", { type: "button", textContent: format.toUpperCase(), onclick: () => saveImage(id, format) }),
  );
  const caption = element("figcaption", {}, ...buttons, element("b"), element("span"));
  const frame = element("figure", { id: `${id}-figure` }, caption, element("div", { id }));
  // Plotly would take a swipe for a drag. Kept from it, a swipe scrolls the page, and a mouse can still zoom.
  frame.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
  document.querySelector(`#${section} .charts`).append(frame);
  return frame;
}

// Download a chart. A saved picture stands alone, so it says what it shows and what was held fixed.
function saveImage(id, format) {
  const { data, layout, about, clientHeight } = byId(id);
  const constants = DATA.parameters
    .filter((parameter) => parameter.levels.length === 1)
    .map((parameter) => `${parameter.name}=${parameter.levels[0]}`);
  const fixed = [...about.fixed, ...constants, DATA.device.levels[scope.device]].filter(Boolean).join(", ");
  const lines = [about.note, fixed].flatMap((text) => escapedLines(text, SAVED_LINE_CHARACTERS));
  const heading = escaped(`${document.querySelector("h1").textContent}: ${about.title}`);

  const titlePixels = 70 + 16 * lines.length;
  const titledLayout = {
    ...layout,
    title: { text: [`<b>${heading}</b>`, ...lines].join("<br>"), font: { size: 12 }, x: 0.01, y: 0.95, yanchor: "top" },
    margin: { ...layout.margin, t: titlePixels },
    legend: { ...layout.legend, yref: "container", y: 0, yanchor: "bottom" }, // the title has the top
  };
  return Plotly.downloadImage(
    { data, layout: titledLayout },
    {
      format,
      filename: id,
      width: SAVED_WIDTH_PIXELS,
      height: clientHeight + titlePixels + 40,
      scale: format === "png" ? 3 : 1,
    },
  );
}
