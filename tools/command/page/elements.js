// Makes elements. A string always becomes a text node, so no name from a model is ever parsed.

"use strict";

/** Spells out the controls that would be invisible, or reorder the text around a name. */
function printable(text) {
  const spell = (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, spell);
}

/** A function among `attributes` listens for the event of that name. `children` may nest. */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    element.append(typeof child === "string" ? printable(child) : child);
  }
  return element;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Replaces what the element `id` holds. */
function show(id, ...children) {
  const element = document.getElementById(id);
  element.replaceChildren();
  return fill(element, {}, children);
}

const note = (text) => html("p", { class: "note" }, text);
const link = (text, click) => html("button", { click }, text);

/** The items of a description list, except those with nothing to say. */
function terms(descriptions) {
  return Object.entries(descriptions)
    .filter(([, description]) => description)
    .map(([term, description]) => html("div", {}, html("dt", {}, term), html("dd", {}, description)));
}

function table(headings, rows) {
  const row = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  const head = html("thead", {}, row("th", headings));
  const body = html("tbody", {}, rows.map((cells) => row("td", cells)));
  return html("div", { class: "scrolls" }, html("table", {}, head, body));
}
