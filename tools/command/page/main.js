// Draws the page from the facts in it.

"use strict";

const facts = JSON.parse(document.getElementById("facts").textContent);
linkProgram(facts);
showSummary(facts);
document.getElementById("slowest-label").hidden = !facts.profile;

const graph = new Graph(facts.steps, (step) => showDetails(step, facts.summary, graph));
if (facts.steps.length > 0) graph.choose(facts.steps[0]);
showStops(facts, graph);
showRoofline(facts, graph);
showMemory(facts, graph);
showShardings(facts, graph);
