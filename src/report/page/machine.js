// The results of `gpus` and `occupancy`: a description as a block diagram, and what fits in a unit.
"use strict";

const PIPE_NAMES = { fp64: "FP64", fp16: "FP16", integer: "Integer", multiply: "Multiply", special: "Special", convert: "Convert", matrix: "Matrix", scalar: "Scalar" };
const GAP = 8;

const waveName = (unit) => (unit.name === "SM" ? "warp" : "wave");
const linkName = ({ pcie_generation: generation, lanes }) => (generation ? `PCIe ${generation}.0 ×${lanes}` : "on chip");

/** `count` boxes in rows of `columns`. Returns their height. */
function drawGrid(sheet, x, y, width, count, columns, height, look, label = []) {
  const pitch = width / columns;
  const gap = Math.min(3, pitch / 5, height / 4);
  for (const index of range(count))
    sheet.box(x + (index % columns) * pitch + gap / 2, y + Math.floor(index / columns) * height, pitch - gap, height - gap, look, pitch > 32 ? label : [], sheet.size - 2);
  return Math.ceil(count / columns) * height;
}

function drawGroups(sheet, x, top, width, { groups, unit, caches }) {
  const most = largest(groups);
  const across = groups.length <= 4 ? groups.length : groups.length % 3 === 0 && groups.length % 4 !== 0 ? 3 : 4;
  const pitch = (width + GAP) / across;
  const rowsOfGroups = Math.ceil(groups.length / across);
  const fitting = Math.min(most, Math.max(Math.ceil(Math.sqrt((most * pitch * rowsOfGroups) / 210)), Math.min(most, 2)));
  const columns = range(most).map((index) => fitting + index).find((count) => count < fitting * 1.5 && most % count === 0) ?? fitting;
  const rows = Math.ceil(most / columns);
  const cell = Math.min(44, (pitch - 2 * GAP) / columns + 6, 260 / rows / rowsOfGroups);
  const height = rows * cell + (caches.cluster.bytes ? 26 : 0) + 10;
  groups.forEach((count, index) => {
    const [left, y] = [x + (index % across) * pitch, top + Math.floor(index / across) * (height + GAP)];
    sheet.box(left, y, pitch - GAP, height, "grey tint");
    drawGrid(sheet, left + 4, y + 6, pitch - GAP - 8, count, columns, cell, "blue solid", unit.name);
    const size = formatBytes(caches.cluster.bytes);
    if (caches.cluster.bytes) sheet.box(left + 6, y + height - 28, pitch - GAP - 12, 22, "green tint", [`Cache, ${size}`, size], sheet.size - 2);
  });
  return top + rowsOfGroups * (height + GAP);
}

/** From the host at the top to DRAM at the bottom. Returns its height. */
function drawChip(sheet, width, machine) {
  const { caches, dram, host, groups, unit } = machine;
  const middle = width / 2;
  sheet.box(0, 0, 80, 30, "grey tint", "Host");
  sheet.line(40, 30, 40, 62, "grey", 4);
  sheet.text(52, 46, `${linkName(host)}, ${formatBandwidth(host.bandwidth)}`, "grey");
  const outline = sheet.add("rect", { x: 0, y: 62, width, rx: 8, class: "panel" });
  const grouping = groups.length > 1 ? ` in ${groups.length} groups` : "";
  sheet.text(12, 80, `${plural(machine.units, unit.name)}${grouping}, at ${machine.mhz} MHz`, "bold");
  let y = drawGroups(sheet, 12, 98, width - 24, machine);
  sheet.box(12, y, width - 24, 22, "grey tint", "Crossbar", sheet.size - 1);
  y += 22 + GAP;
  if (caches.l2.bytes) {
    const pitch = (width - 24 + GAP) / caches.l2_partitions;
    const size = formatBytes(caches.l2.bytes / caches.l2_partitions);
    const slices = caches.l2_slices / caches.l2_partitions;
    for (const part of range(caches.l2_partitions)) {
      const x = 12 + part * pitch;
      sheet.box(x, y, pitch - GAP, 52, "green tint");
      const what = `L2${caches.only_textures ? " for textures" : ""}, ${size}`;
      sheet.text(x + (pitch - GAP) / 2, y + 16, pitch > 300 ? `${what} in ${plural(slices, "slice")}` : what, "", "middle");
      drawGrid(sheet, x + 6, y + 32, pitch - GAP - 12, slices, slices, 16, "green solid");
    }
    y += 52 + GAP;
  }
  if (caches.l3.bytes) {
    sheet.box(12, y, width - 24, 38, "teal tint", `Last cache, ${formatBytes(caches.l3.bytes)}`);
    y += 38 + GAP;
  }
  outline.setAttribute("height", y + 4 - 62);
  const lines = Math.min(Math.max(Math.round(dram.pins / 32), 1), 40);
  for (const line of range(lines)) sheet.line(middle - 6 - line * 4, y + 4, middle - 6 - line * 4, y + 42, "orange", 2);
  sheet.text(middle + 6, y + 23, `${dram.pins ? `${dram.pins} pins, ` : ""}${formatBandwidth(dram.bandwidth)}`, "grey");
  sheet.box(0, y + 42, width, 40, "orange tint", `${dram.kind} memory, ${formatBytes(dram.bytes)}`);
  return y + 82;
}

function drawSchedulers(sheet, x, top, width, unit) {
  const across = Math.min(unit.schedulers, 4);
  const pitch = width / across;
  const isSmall = unit.schedulers > 4;
  const lanes = Math.max(Math.round(unit.pipes.fp32.rate / unit.schedulers), 1);
  const columns = Math.min(lanes, unit.slots > 2 ? lanes / unit.slots : across === 1 ? 16 : 8);
  const cell = Math.min((pitch - GAP) / columns, across === 1 ? 24 : 14);
  const bar = isSmall ? 20 : 40;
  const height = 2 * (bar + 3) + Math.ceil(lanes / columns) * cell + GAP;
  const size = formatBytes(unit.register_bytes);
  for (const index of range(unit.schedulers)) {
    const [left, y] = [x + (index % across) * pitch + GAP / 2, top + Math.floor(index / across) * height];
    const waves = plural(unit.waves, waveName(unit));
    sheet.box(left, y, pitch - GAP, bar, "gold tint", [`Scheduler\n${waves}`, waves], sheet.size - 2);
    sheet.box(left, y + bar + 3, pitch - GAP, bar, "grey tint", [`Registers\n${size}`, size], sheet.size - 2);
    drawGrid(sheet, left, y + 2 * (bar + 3), pitch - GAP, lanes, columns, cell, "blue solid");
  }
  return top + Math.ceil(unit.schedulers / across) * height;
}

/** One unit, enlarged. Returns the height at which it ends. */
function drawUnit(sheet, x, top, width, { unit, shared, caches }) {
  const outline = sheet.add("rect", { x, y: top, width, rx: 8, class: "blue stroke", "stroke-width": 2 });
  sheet.text(x + 12, top + 18, `One ${unit.name}, with ${waveName(unit)}s of ${unit.wave_width}`, "blue bold");
  let y = drawSchedulers(sheet, x + 8, top + 36, width - 16, unit);
  const slots = unit.slots > 2 ? `: ${unit.pipes.fp32.rate / unit.slots} of ${unit.slots} slots` : "";
  sheet.text(x + width / 2, y + 4, `${plural(unit.pipes.fp32.rate, "FP32 lane")}${slots}`, "blue", "middle");
  y += 22;
  const row = (parts, height) => {
    for (let first = 0; first < parts.length; first += 4, y += height + 5) {
      const some = parts.slice(first, first + 4);
      const pitch = (width - 24 + 5) / some.length;
      some.forEach(([look, label], index) => sheet.box(x + 12 + index * pitch, y, pitch - 5, height, look, label, sheet.size - 2));
    }
  };
  const pipes = Object.entries(unit.pipes).filter(([name, pipe]) => name !== "fp32" && !pipe.runs_on);
  row([...pipes.map(([name, { rate }]) => ["blue tint", [`${PIPE_NAMES[name]}\n${rate} a clock`, `${PIPE_NAMES[name]}\n${rate}`]]),
    ...(unit.traces_rays ? [["blue tint", "Ray\ntracing"]] : [])], 40);
  const ported = (bytes) => (shared.ports > 1 ? `${shared.ports} × ${formatBytes(bytes / shared.ports)}` : formatBytes(bytes));
  const carving = shared.carved_from_l1 ? "up to " : "";
  sheet.box(x + 12, y, width - 24, 50, "purple tint");
  sheet.text(x + width / 2, y + 15, `Shared memory, ${carving}${ported(shared.bytes)}, ${shared.banks} banks`, "", "middle", sheet.size - 1);
  drawGrid(sheet, x + 18, y + 30, width - 36, shared.banks, shared.banks, 16, "purple solid");
  y += 55;
  const first = caches.only_textures ? "Texture cache" : shared.carved_from_l1 ? "L1, with shared memory" : "First cache";
  row([[caches.l1.bytes, `${first}\n${ported(caches.l1.bytes)}`],
    [caches.constant.bytes, `${caches.scalar_loads ? "Scalar" : "Constant"} cache\n${formatBytes(caches.constant.bytes)}`]]
    .filter(([bytes]) => bytes).map(([, label]) => ["green tint", label]), 42);
  outline.setAttribute("height", y + 7 - top);
  return y + 8;
}

function machinePicture(machine, width) {
  const sheet = new Sheet(width);
  const isStacked = width < 860;
  const chipWidth = isStacked ? width : width * 0.56;
  const chipHeight = drawChip(sheet, chipWidth, machine);
  const bottom = isStacked ? drawUnit(sheet, 1, chipHeight + 20, width - 2, machine) : drawUnit(sheet, chipWidth + 28, 62, width - chipWidth - 29, machine);
  return sheet.finish(Math.max(chipHeight, bottom), `Block diagram of the ${machine.title}`);
}

function gpuCards({ gpus }) {
  return [figure({
    title: gpus.length > 1 ? "The GPUs that Warpglass simulates" : gpus[0].title,
    choices: gpus.length > 1 ? { gpu: { label: "GPU", options: gpus.map((gpu) => gpu.name) } } : {},
    draw({ gpu: index = 0 }, width) {
      const gpu = gpus[index];
      const peaks = Object.entries(gpu.peak_flops).filter(([, rate]) => rate).map(([name, rate]) => [`Peak ${PIPE_NAMES[name] ?? "FP32"}`, formatRate(rate, "FLOP/s")]);
      const facts = figures([["Architecture", gpu.architecture], ...peaks, ["Confidence", gpu.confidence]]);
      return { picture: [machinePicture(gpu.structure, width), element("p"), facts], caption: `${gpu.title}, as its description has it. ${gpu.note}` };
    },
  }), ...(gpus[0].figures ? [card("Every figure, with its source", "", table(["Key", "Value", "Meaning", "Source"],
    Object.entries(gpus[0].figures).map(([key, { value, meaning, source }]) => [key, value, meaning, source])),
    note("docs/gpus.md has the sources that are in brackets."))] : [])];
}

function occupancyPageCards(result) {
  const needs = {
    registers: { title: "Registers a thread", unit: 1, words: (value) => plural(value, "register") },
    shared: { title: "Shared memory a block (KiB)", unit: 1024, words: (value) => `${value.toLocaleString("en")} bytes of shared memory` },
    block: { title: "Threads a block", unit: 1, words: (value) => `blocks of ${value} threads` },
  };
  const curves = Object.entries(needs).map(([key, { title, unit, words }]) => figure({
    title: `Occupancy against ${title.toLowerCase().replace(/ \(.*/, "")}`,
    className: "third half",
    draw(_, width) {
      const steps = result.steps[key].map(([last, waves]) => [last / unit, waves / result.most_waves_per_unit]);
      const next = result.next_steps.find((step) => step.change === key);
      const mark = (label, tone, x, y) => ({ label, tone, points: [[x / unit, y]], pointRadius: 7, showLine: false, order: -1 });
      const series = [
        { label: "possible", tone: "blue", points: key === "block" ? steps : [[0, steps[0][1]], ...steps], stepped: "after", pointRadius: 0 },
        mark("this block", "orange", result[key], result.occupancy),
        ...(next ? [mark("next step up", "green", next.to, next.occupancy)] : []),
      ];
      const picture = lineChart(title, width, series, { title, max: steps.at(-1)[0] }, { title: "Occupancy", format: percent, max: 1 });
      return { picture, caption: next ? `${percent(next.occupancy)} with ${words(next.to)}.` : "No change of this alone lets more waves in." };
    },
  }));
  const facts = [["Occupancy", percent(result.occupancy)], ["Waves a unit", `${result.waves_per_unit} of ${result.most_waves_per_unit}`],
    ["Blocks a unit", String(result.blocks_per_unit)], ["Limited by", result.limiter]];
  const block = `Blocks of ${result.block} threads, with ${plural(result.registers, "register")} each and ${formatBytes(result.shared)} of shared memory.`;
  return [card(result.title, "", figures(facts), note(block)), ...curves];
}
