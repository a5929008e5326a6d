// This script makes the page's HTML elements.
"use strict";

function byId(id) {
  return document.getElementById(id);
}

// Return a new element. A child that is a string becomes text, and is never read as HTML.
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Return a labelled list to choose from. Each option is a number and its name, and `onChange` gets the number.
function selector({ id, label, options, chosen = 0, onChange }) {
  const optionElements = options.map(([value, name]) => element("option", { value, textContent: name }));
  const select = element("select", { id }, ...optionElements);
  select.value = chosen;
  select.addEventListener("change", () => onChange(Number(select.value)));
  return element("label", {}, label, select);
}

// Return the options of a selector among some rows' points, numbered by their positions in `rows`.
function pointOptions(rows) {
  return rows.map((row, position) => [position, fullPointName(row)]);
}

// Add the list of the points that a section can show, if there is a choice. Say so if `count` points is more than that.
// `onChange` gets a position in `rows`.
function addPointSelector(id, controls, rows, count, onChange) {
  const options = pointOptions(rows).map(([position, name]) => [
    position,
    WORST_ROWS.has(rows[position]) ? `${name} (worst)` : name,
  ]);
  if (rows.length > 1) controls.append(selector({ id, label: "At", options, onChange }));
  if (count > rows.length) controls.after(element("p", { className: "muted" }, remarkOnShortList(rows, count)));
}

// Return the sentences that say what a list lacks, if it has only some `rows` of `count` points.
function remarkOnShortList(rows, count) {
  const share = `${withCommas(rows.length)} of the ${withCommas(count)} points`;
  const missing = [...BEST_ROWS, ...WORST_ROWS].filter((row) => DATA.leads[row] && !rows.includes(row)).length;
  const extremes = missing ? `It lacks ${counted(missing, "best or worst point")}.` : "It has the best and the worst.";
  return `The list has ${share}. ${BEST_ROWS.size ? extremes : ""}`;
}

// Return the selectors of what goes `across` and `up` in a view. Choosing what is on the other side swaps the two.
function axisSelectors(idPrefix, options, view, onChange) {
  const selectorOf = (id, label, side, otherSide) => {
    const choose = (position) => {
      if (view[otherSide] === position) view[otherSide] = view[side];
      view[side] = position;
      onChange();
    };
    return selector({ id: idPrefix + id, label, options, chosen: view[side], onChange: choose });
  };
  return [selectorOf("x", "Across", "across", "up"), selectorOf("y", "Up", "up", "across")];
}
