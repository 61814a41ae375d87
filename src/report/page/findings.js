// What `check` found: a list, and a card for each finding with the source of every place in it.
"use strict";

const MOST_FINDINGS = 500;

function placeName({ file, line, kernel, function: hostFunction }) {
  if (file) return `${baseName(file)}:${line}`;
  return kernel ? `PTX line ${line}` : hostFunction || "host code";
}

function actorName({ kernel, block, thread }) {
  if (!kernel) return "on the host";
  const positions = Object.entries({ block, thread }).filter(([, position]) => position);
  return [`in kernel ${kernel}`, ...positions.map(([name, position]) => `${name} (${position.join(", ")})`)].join(", ");
}

function placeView(heading, place) {
  const { first_line: first, lines } = place.excerpt ?? { lines: [] };
  const rows = lines.map((text, index) => {
    const className = first + index === place.line ? "line chosen blamed" : "line";
    return element("div", { className }, element("span", {}, String(first + index)), text);
  });
  const caption = element("p", { title: place.file ?? "" }, element("b", {}, heading), ` at ${placeName(place)}, ${actorName(place)}`);
  return element("div", {}, caption, rows.length ? scrolling("listing", ...rows) : null);
}

function findingCard(finding, severity) {
  const { other, allocation = {} } = finding;
  const lifetime = ["made", "freed"].filter((moment) => allocation[moment]?.file && !allocation.label.startsWith("variable "));
  const places = [
    placeView(finding.action || "Here", finding),
    other ? placeView(other.action, other) : null,
    ...lifetime.map((moment) => placeView(`allocation ${moment}`, allocation[moment])),
  ];
  const node = card(
    `${severity}: ${finding.title ?? finding.kind} at ${placeName(finding)}`,
    severity.toLowerCase(),
    element("pre", {}, finding.message),
    element("div", { className: "places" }, places),
    finding.advice ? element("p", {}, element("b", {}, "Fix: "), finding.advice) : null,
  );
  node.tabIndex = -1;
  return node;
}

function isPartial(check) {
  const leavesWorkOut = ({ outcome }) => ["incomplete", "fault", "unsupported", "limit"].includes(outcome);
  return [check, ...check.problems].some(leavesWorkOut) || check.findings.some(({ kind }) => kind === "api");
}

function checkCards(check) {
  const { findings, notes = [], launches_checked: launches } = check;
  const all = [...findings.map((one) => [one, "Error"]), ...notes.map((one) => [one, "Note"])];
  const shown = all.slice(0, MOST_FINDINGS);
  const cards = shown.map(([finding, severity]) => findingCard(finding, severity));
  const rows = shown.map(([finding, severity], index) => [
    element("button", { type: "button", onclick: () => cards[index].focus() }, placeName(finding)),
    severity,
    finding.title ?? finding.kind,
    finding.kernel || "host",
    finding.count.toLocaleString("en"),
  ]);
  const counts = { Findings: findings.length, Notes: notes.length, Suppressed: check.suppressed, "Launches checked": launches, Outcome: check.outcome };
  const overview = card(
    check.device.title,
    "",
    figures(Object.entries(counts).map(([name, value]) => [name, String(value)])),
    launches === 0 ? note("No kernel ran, so none was checked.") : null,
    isPartial(check) ? note("Work was refused or cut short, so the rest is unchecked.") : null,
    all.length > shown.length ? note(`Only the first ${MOST_FINDINGS} are shown; --json lists them all.`) : null,
    rows.length > 1 ? table(["Place", "Severity", "Kind", "Kernel", "Times"], rows) : null,
  );
  return [overview, ...cards];
}
