// Where the time goes at one point: on the GPU, and on the host.
"use strict";

const KINDS = { kernel: "kernels", memcpy: "copies", memset: "memsets", api: "API calls", openacc: "OpenACC", nvtx: "NVTX ranges" };

function timeBars(id, title, note, point, where) {
  const all = point[where];
  const longest = Math.max(0, ...all.map((each) => each.total));
  const [factor, unit] = longest >= 1 ? [1, "s"] : longest >= 1e-3 ? [1e-3, "ms"] : [1e-6, "us"];
  const label = (each) => [each.share != null && `${(100 * each.share).toFixed(1)}%`, `${rounded(each.calls).toLocaleString("en")} call${each.calls === 1 ? "" : "s"}`].filter(Boolean).join(", ");
  const bars = Object.keys(KINDS).map((kind, n) => {
    const own = all.filter((each) => each.kind === kind);
    return {
      type: "bar",
      orientation: "h",
      name: KINDS[kind],
      y: own.map((each) => all.indexOf(each)),
      x: own.map((each) => Math.max(each.total, longest / 500) / factor), // a bar with no pixels would get no label
      customdata: own.map((each) => each.total / factor),
      width: 0.8,
      text: own.map(label),
      textposition: "auto",
      constraintext: "none",
      textangle: 0,
      marker: { color: COLOURS[n] },
      hovertemplate: `%{customdata:.4g} ${unit}`,
    };
  });
  const some = point.of[where] > all.length ? ` The longest ${all.length} of ${point.of[where]}.` : "";
  figure("spent", id, title, note + some, drawn(bars), {
    xaxis: axis(`total time (${unit})`),
    yaxis: { tickvals: all.map((_, at) => at), ticktext: all.map((each) => `${plain(each.name)} `), autorange: "reversed", automargin: true },
    barmode: "overlay",
    height: 110 + 26 * all.length,
    showlegend: true,
  }, [pointOf(point.row)]);
}

function startTime() {
  if (!D.time.length) return;
  const draw = (at) => {
    timeBars("time", "On the GPU", "With each one's share of the GPU's time.", D.time[at], "gpu");
    timeBars("host-time", "On the host", "These overlap the GPU's work and each other, so they do not add up.", D.time[at], "host");
  };
  if (D.time.length > 1) document.getElementById("time-controls").append(selector("time-point", "At", D.time.map((point, at) => [at, pointInFull(point.row)]), 0, draw));
  draw(0);
}
