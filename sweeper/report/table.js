// The full table: the best points first, sorted by any heading, and filtered by words or by a condition.
"use strict";

const PAGE = 100;
const ON_SCREEN = 24; // metrics, until all are asked for
const ON_PAPER = 9;

// Each has its value `at` a row, in base units, and the text that is `shown`.
function tableColumns() {
  const words = (name, column, more = {}) => ({ name, title: name, isText: true, at: (row) => text(column, row), shown: (row) => clipped(text(column, row), 70), ...more });
  const parameter = (p) => {
    const isFlag = p.levels.every((level) => level === "true" || level === "false");
    const at = (row) => (p.codes[row] < 0 ? null : isFlag ? text(p, row) === "true" : Number(text(p, row)));
    return words(p.name, p, p.numeric || isFlag ? { isText: false, at } : {});
  };
  const numbers = (metric, place) => {
    const shown = (row) => (metric.values[row] == null ? "" : String(rounded(scaled(metric, row))));
    const label = metric.name === "duration" && metric.label === "duration" ? "duration of one call" : metric.label;
    return { name: metric.name, title: titleOf({ ...metric, label }), percent: metric.percent, dull: metric.dull, place, at: (row) => metric.values[row], shown };
  };
  const { name, device, profiler, arch, status, shape, ...others } = D.words;
  return [
    ...[...D.parameters, ...D.derived].map(parameter),
    words("name", name, { shown: (row) => D.shortNames[name.codes[row]] ?? "" }),
    ...Object.entries({ device, profiler, arch }).map(([key, column]) => words(key, column, { dull: column.levels.length < 2 })),
    words("status", status, { dull: ROWS.every(isOk) }),
    words("shape", shape, { dull: true }),
    ...D.metrics.map(numbers),
    ...Object.entries({ held_back_by: D.cause, limiter: D.limiter, ...others }).map(([key, column]) => words(key, column, { dull: !column.levels.length })),
  ];
}

function filterFor(source, columns) {
  const named = new Map(columns.map((column) => [column.name, column]).reverse());
  for (const [alias, name] of Object.entries(D.aliases)) named.set(alias, named.get(name));
  const terms = source.toLowerCase().split(/\s+/).filter(Boolean);
  const [first] = source.match(/[\p{L}\d_]+/u) ?? [];
  const inNames = D.words.name.levels.some((name) => name.includes(source.trim()));
  if ((/[<>=!]/.test(source) && !inNames) || first === "not" || (named.has(first) && !named.get(first).isText) || / in /.test(source)) return parseCondition(source, named);
  return (row) => terms.every((term) => columns.some((each) => (each.isText ? each.at(row) : each.shown(row)).toLowerCase().includes(term)));
}

function startTable() {
  const columns = tableColumns();
  const state = { by: null, sign: 1, limit: PAGE, metrics: ON_SCREEN, passes: () => true };
  const [filter, onlyBest, count] = ["filter", "only-best", "count"].map((id) => document.getElementById(id));

  const draw = () => {
    const rows = ROWS.filter((row) => (!onlyBest.checked || BEST.has(row)) && state.passes(row));
    const keys = ROWS.map(state.by?.at ?? ((row) => !BEST.has(row)));
    rows.sort((a, b) => (keys[a] == null) - (keys[b] == null) || state.sign * ((keys[a] > keys[b]) - (keys[a] < keys[b])));
    const wanted = columns.filter((column) => !column.dull);
    const visible = wanted.filter((column) => !(column.place >= state.metrics));
    const classOf = (column) => `${column.isText ? "" : "number"} ${column.place >= ON_PAPER || column.name === "message" ? "extra" : ""}`;
    const heading = (column, at) => {
      const onclick = () => {
        Object.assign(state, { sign: state.by === column ? -state.sign : 1, by: column });
        draw();
        document.querySelectorAll("#table th button")[at].focus();
      };
      const [arrow, ariaSort] = state.by !== column ? ["", "none"] : state.sign > 0 ? [" ▲", "ascending"] : [" ▼", "descending"];
      const title = column.title.length > 36 ? column.title.replaceAll(".", ".\u200b") : column.title.replaceAll("_", "_\u200b");
      return element("th", { className: classOf(column), scope: "col", ariaSort, onclick }, element("button", { type: "button" }, title + arrow));
    };
    const cell = (row) => (column) => element("td", { className: classOf(column), title: column.isText ? column.at(row) : "" }, column.shown(row));
    const line = (row) => element("tr", { className: BEST.has(row) ? "best" : isOk(row) ? "" : "bad" }, ...visible.map(cell(row)));
    document.querySelector("#table thead").replaceChildren(element("tr", {}, ...visible.map(heading)));
    document.querySelector("#table tbody").replaceChildren(...rows.slice(0, state.limit).map(line));
    count.textContent = `${Math.min(state.limit, rows.length).toLocaleString("en")} of ${rows.length.toLocaleString("en")} rows`;
    document.getElementById("more").hidden = rows.length <= state.limit;
    document.getElementById("wider").hidden = visible.length === wanted.length;
  };

  filter.addEventListener("input", () => {
    let problem = "";
    try {
      state.passes = filterFor(filter.value, columns);
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      [state.passes, problem] = [() => true, error.message];
    }
    draw();
    filter.ariaInvalid = count.classList.toggle("wrong", Boolean(problem));
    if (problem) count.textContent = `${problem} The table is not filtered.`;
  });
  onlyBest.addEventListener("change", draw);
  onlyBest.parentElement.hidden = !BEST.size;
  document.getElementById("more").addEventListener("click", () => {
    state.limit *= 4;
    draw();
  });
  document.getElementById("wider").addEventListener("click", () => {
    state.metrics = Infinity;
    draw();
  });
  document.getElementById("results").hidden = !D.rows;
  draw();
}
