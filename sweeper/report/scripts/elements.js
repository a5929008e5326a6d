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
