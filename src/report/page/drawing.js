// What diagrams are made of: a sheet of SVG, and a figure whose controls redraw it.
"use strict";

const TONES = ["blue", "orange", "green", "purple", "teal", "red", "gold"];
const NARROW = 640;
const LETTER_WIDTH = 0.6;
const PLAY_INTERVAL_MS = 450;

const range = (count) => Array.from({ length: count }, (_, index) => index);
const toneOf = (index) => TONES[index % TONES.length];
const figureText = (value) => value.toLocaleString("en", value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
const plural = (count, word, words = `${word}s`) => `${count.toLocaleString("en")} ${count === 1 ? word : words}`;
const hasLane = (mask, lane) => ((mask >>> lane) & 1) === 1;
const countLanes = (mask) => range(32).filter((lane) => hasLane(mask, lane)).length;
const formatBandwidth = (gigabytes) => formatRate(gigabytes * 1e9, "B/s");

/** It is laid out in pixels for one width, so that its text is legible on any screen. */
class Sheet {
  constructor(width) {
    this.width = width;
    this.isNarrow = width < NARROW;
    this.size = this.isNarrow ? 12 : 15;
    this.node = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  }

  add(tag, attributes, text) {
    const node = document.createElementNS(this.node.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    if (text !== undefined) node.textContent = text;
    this.node.append(node);
    return node;
  }

  /** `label` may be a list, of which the first that fits is written. It may have several lines. */
  box(x, y, width, height, look, label = [], size = this.size) {
    this.add("rect", { x, y, width: Math.max(width, 0.5), height, rx: Math.min(5, width / 5, height / 5), class: look });
    const fits = (lines) => lines.length * size <= height + 1 && lines.every((line) => line.length * size * LETTER_WIDTH <= width);
    const lines = [label].flat().map((text) => String(text).split("\n")).find(fits) ?? [];
    const ink = look.includes("solid") ? "inverse" : look.includes("empty") ? "grey" : "";
    lines.forEach((line, index) =>
      this.text(x + width / 2, y + height / 2 + (index - (lines.length - 1) / 2) * size * 1.2, line, ink, "middle", size));
  }

  text(x, y, text, look = "", anchor = "start", size = this.size) {
    return this.add("text", { x, y, class: look, "text-anchor": anchor, "font-size": size }, text);
  }

  path(d, look, thickness = 1.5) {
    this.add("path", { d, class: look, "stroke-width": thickness });
  }

  line(x1, y1, x2, y2, look = "grey", thickness = 1) {
    this.path(`M${x1},${y1}L${x2},${y2}`, `${look} stroke`, thickness);
  }

  /** A curve that leaves and arrives upright. */
  wire(x1, y1, x2, y2, look, thickness = 1.5) {
    const middle = (y1 + y2) / 2;
    this.path(`M${x1},${y1}C${x1},${middle} ${x2},${middle} ${x2},${y2}`, `${look} stroke`, thickness);
  }

  /** Ticks at round values from `from` to `to`. Returns the height below it. */
  axis(xOf, from, to, y, title) {
    const rough = ((to - from) * 80) / (xOf(to) - xOf(from));
    const power = 10 ** Math.floor(Math.log10(rough));
    const tick = Math.max(power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough), 1);
    this.line(xOf(from), y, xOf(to), y);
    for (let value = Math.ceil(from / tick) * tick; value <= to; value += tick) {
      this.line(xOf(value), y, xOf(value), y + 5);
      if (xOf(value) < this.width - 18) this.text(xOf(value), y + 15, value.toLocaleString("en"), "grey", "middle", this.size - 1);
    }
    this.text(xOf(to), y + 34, title, "grey", "end", this.size - 1);
    return y + 44;
  }

  finish(height, description) {
    const attributes = { width: this.width, height, class: "sheet", role: "img", "aria-label": description };
    for (const [name, value] of Object.entries(attributes)) this.node.setAttribute(name, value);
    return this.node;
  }
}

/** Each entry is a look and its meaning. */
function colourKey(...entries) {
  return element("div", { className: "key" }, entries.map(([className, name]) => element("span", {}, element("i", { className }), name)));
}

/** Each row has a `label` and `bars` of {value, look, text}. All share one scale, unless `apart`. */
function barPicture(width, rows, description, apart = false) {
  const sheet = new Sheet(width);
  const longest = (texts) => largest(texts.map((text) => text.length)) * sheet.size * LETTER_WIDTH + 12;
  const left = sheet.isNarrow ? 0 : longest(rows.map((row) => row.label));
  const bars = rows.flatMap((row) => row.bars);
  const room = width - left - longest(bars.map((bar) => bar.text));
  const height = sheet.isNarrow ? 17 : 24;
  let y = 0;
  for (const row of rows) {
    const most = largest((apart ? row.bars : bars).map((bar) => bar.value));
    if (sheet.isNarrow) sheet.text(0, (y += 18) - 10, row.label);
    else sheet.text(left - 12, y + (row.bars.length * (height + 2)) / 2, row.label, "", "end");
    for (const { value, look, text } of row.bars) {
      const length = Math.max((room * value) / most, 1.5);
      sheet.box(left, y, length, height, look);
      sheet.text(left + length + 7, y + height / 2, text);
      y += height + 2;
    }
    y += 9;
  }
  return sheet.finish(y - 9, description);
}

let choiceCount = 0;

function choiceControl({ label, options }, chosen, choose) {
  const name = `choice${++choiceCount}`;
  const buttons = options.map((text, index) =>
    element("label", {}, element("input", { type: "radio", name, checked: index === chosen, onchange: () => choose(index) }), text));
  return element("div", { className: "choice", role: "radiogroup", ariaLabel: label }, element("span", {}, label), buttons);
}

function stepControl(go) {
  const slider = element("input", { type: "range", min: 0, ariaLabel: "Step", oninput: () => go(slider.valueAsNumber) });
  const readout = element("output");
  const move = (by) => go(Math.min(Math.max(slider.valueAsNumber + by, 0), Number(slider.max)));
  let timer = null;
  const stop = () => {
    timer = clearInterval(timer);
    play.textContent = "Play";
  };
  const play = element("button", { type: "button" }, "Play");
  play.onclick = () => {
    if (timer) return stop();
    if (slider.value === slider.max) go(0);
    play.textContent = "Stop";
    timer = setInterval(() => (slider.value === slider.max || !slider.isConnected ? stop() : move(1)), PLAY_INTERVAL_MS);
  };
  const button = (text, ariaLabel, by) => element("button", { type: "button", ariaLabel, onclick: () => move(by) }, text);
  const node = element("div", { className: "stepper" }, play, button("‹", "Back", -1), button("›", "Forward", 1), slider, readout);
  const show = (step, count, name) => {
    Object.assign(slider, { max: count - 1, value: step, ariaValueText: name });
    readout.textContent = name;
  };
  return { node, show };
}

/**
 * A card that draws itself again whenever its width or its state changes. The state has the index of
 * the option that is taken in each of `choices`, and a `step` if there are `steps`, which give their
 * `count`, `name` and `first` for a state. `draw(state, width)` returns a `picture` and a `caption`.
 */
function figure({ title, lead = "", className = "", choices = {}, steps, draw }) {
  const state = Object.fromEntries(Object.entries(choices).map(([key, choice]) => [key, choice.first ?? 0]));
  const picture = element("div", { className: "picture" });
  const caption = element("p", { className: "caption", ariaLive: "polite" });
  let width = 0;
  const redraw = () => {
    stepper?.show(state.step, steps.count(state), steps.name(state));
    if (width === 0) return;
    const drawn = draw(state, width);
    picture.replaceChildren(...[drawn.picture].flat());
    caption.textContent = drawn.caption ?? "";
  };
  const change = (key, value) => {
    state[key] = value;
    if (steps && key !== "step") state.step = steps.first?.(state) ?? steps.count(state) - 1;
    redraw();
  };
  const stepper = steps && stepControl((step) => change("step", step));
  const controls = Object.entries(choices).map(([key, choice]) => choiceControl(choice, state[key], (index) => change(key, index)));
  change("isReady", true);
  new ResizeObserver(() => requestAnimationFrame(() => {
    if (width === picture.clientWidth) return;
    width = picture.clientWidth;
    redraw();
  })).observe(picture);
  const bar = controls.length || stepper ? element("div", { className: "controls" }, controls, stepper?.node) : null;
  return card(title, `figure ${className}`, lead ? element("p", { className: "lead" }, lead) : null, bar, picture, caption);
}

/** Writes each of `labels` above its point, or below if another is in the way. */
Chart.register({
  id: "labels",
  afterDatasetsDraw({ ctx: pen, scales, chartArea: area }, _, { labels = [], size }) {
    const taken = [];
    Object.assign(pen, { font: `600 ${size}px system-ui, sans-serif`, textAlign: "center", textBaseline: "middle" });
    Object.assign(pen, { lineWidth: 4, lineJoin: "round", strokeStyle: themeColour("card") });
    for (const label of labels) {
      const half = pen.measureText(label.text).width / 2 + 2;
      const x = Math.min(Math.max(scales.x.getPixelForValue(label.x), area.left + half), area.right - half);
      const isFree = (y) => y > area.top && y < area.bottom && taken.every((box) => Math.abs(box.y - y) > size || Math.abs(box.x - x) > box.half + half);
      const y = [-size, size + 1].map((offset) => scales.y.getPixelForValue(label.y) + offset).find(isFree);
      if (y === undefined) continue;
      taken.push({ x, y, half });
      pen.fillStyle = themeColour(label.tone);
      pen.strokeText(label.text, x, y);
      pen.fillText(label.text, x, y);
    }
  },
});

/**
 * Each series has a `label`, a `tone`, `points` and perhaps a `dash`. An axis has a `title`, and a
 * `kind`: "bytes" or "log", or else it is linear from zero. Labels are {x, y, text, tone}.
 */
function lineChart(description, width, series, x, y, labels = []) {
  const size = width < NARROW ? 11 : 14;
  const font = { size, family: "system-ui, sans-serif" };
  const across = x.kind === "bytes" ? Math.log2 : (value) => value;
  const formatX = x.kind === "bytes" ? (value) => formatBytes(2 ** value) : (x.format ?? figureText);
  const scale = ({ title, kind, format = figureText, ...limits }, values) => {
    const base = { type: "linear", title: { display: true, text: title, font }, ticks: { font, maxRotation: 0, callback: (value) => format(value) } };
    const [least, most] = [Math.min(...values), Math.max(...values)];
    if (kind === "bytes") {
      const stride = width < NARROW ? 4 : 2;
      const powers = range(21).map((index) => 12 + stride * index).filter((power) => power >= least && power <= most);
      const afterBuildTicks = (axis) => (axis.ticks = powers.map((value) => ({ value })));
      return { ...base, min: least, max: most, afterBuildTicks, ticks: { ...base.ticks, callback: formatX } };
    }
    if (kind !== "log") return { ...base, min: 0, grace: "8%", ...limits };
    const multiples = most / least > 300 ? [1, 3] : [1, 2, 5];
    const round = range(12).flatMap((power) => multiples.map((multiple) => multiple * 10 ** (power - 3)));
    const [min, max] = [round.findLast((value) => value <= least * 0.9) ?? least, round.find((value) => value >= most * 1.2) ?? most];
    const afterBuildTicks = (axis) => (axis.ticks = round.filter((value) => value >= min && value <= max).map((value) => ({ value })));
    return { ...base, type: "logarithmic", min, max, afterBuildTicks };
  };
  const datasets = series.map(({ label, tone, dash = [], points, ...settings }) => ({
    label,
    data: points.map(([first, second]) => ({ x: across(first), y: second })),
    showLine: true,
    pointRadius: width < NARROW ? 1.5 : 2.5,
    borderWidth: 2.5,
    borderDash: dash,
    borderColor: themeColour(tone),
    backgroundColor: themeColour(tone),
    clip: false,
    ...settings,
  }));
  const all = datasets.flatMap((dataset) => dataset.data);
  const describe = ({ dataset, raw }) => `${dataset.label}: ${formatX(raw.x)}, ${(y.format ?? figureText)(raw.y)}`;
  const plugins = {
    legend: { position: "bottom", labels: { font, boxWidth: 26, boxHeight: 0 } },
    tooltip: { callbacks: { label: describe } },
    labels: { size, labels: labels.map((label) => ({ ...label, x: across(label.x) })) },
  };
  const scales = { x: scale({ grace: 0, ...x }, all.map((point) => point.x)), y: scale(y, all.map((point) => point.y)) };
  return chart(description, "scatter", { datasets }, { scales, plugins, layout: { padding: { top: 6, right: 8 } } });
}

/** A label in the middle of each level's plateau. Levels have `bytes`, a height `y` and a `text`. */
function plateauLabels(levels, tone, [least, most]) {
  return levels.map(({ bytes, y, text }, index) => {
    const from = Math.max(levels[index - 1]?.bytes * 1.3 || 0, least);
    return { x: Math.sqrt(from * Math.min(bytes, most)), y, text, tone };
  });
}
