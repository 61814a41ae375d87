"use strict";

const SR0_BITS = 18;
const FIELD_TONES = { slice: "orange", core: "blue", engine: "green", thread: "purple" };
const REGISTER_BLOCK = 32;

/** The bits of `value` that `mask` has, as a number. */
const fieldOf = (value, mask) => range(SR0_BITS).filter((bit) => hasLane(mask, bit)).reduce((total, bit, place) => total + (((value >> bit) & 1) << place), 0);

function topologyPicture({ readings, fields, most_slices: slices, most_cores: cores, lanes, architecture }, step, width) {
  const sheet = new Sheet(width);
  const pitch = width / SR0_BITS;
  const reading = readings[step];
  for (const bit of range(SR0_BITS)) {
    const field = Object.keys(fields).find((name) => hasLane(fields[name], bit));
    const x = width - (bit + 1) * pitch;
    sheet.box(x + 1, 18, pitch - 2, 34, field ? `${FIELD_TONES[field]} ${hasLane(reading, bit) ? "solid" : "tint"}` : "empty", field ? (reading >> bit) & 1 : [], sheet.size + 2);
    sheet.text(x + pitch / 2, 7, bit, "grey", "middle", sheet.size - 3);
  }
  for (const [name, mask] of Object.entries(fields)) {
    const bits = range(SR0_BITS).filter((bit) => hasLane(mask, bit));
    sheet.text(width - ((bits[0] + bits.at(-1) + 1) / 2) * pitch, 66, `${name} ${fieldOf(reading, mask)}`, `${FIELD_TONES[name]} bold`, "middle");
  }
  const present = new Set(readings.map((each) => `${fieldOf(each, fields.slice)} ${fieldOf(each, fields.core)}`));
  const [column, row] = [width / slices, Math.min(30, 300 / cores)];
  sheet.text(0, 102, sheet.isNarrow ? "Columns are slices, cells are cores" : "All that these fields can name: each column is a slice, and each cell a core", "grey");
  for (const slice of range(slices)) {
    sheet.box(slice * column + 1, 116, column - 2, 20, slice === fieldOf(reading, fields.slice) ? "orange solid" : "orange tint", slice, sheet.size - 3);
    for (const core of range(cores)) {
      const isThis = slice === fieldOf(reading, fields.slice) && core === fieldOf(reading, fields.core);
      sheet.box(slice * column + 1, 140 + core * row, column - 2, row - 2, isThis ? "blue solid" : present.has(`${slice} ${core}`) ? "blue tint" : "empty dashed");
    }
  }
  const caption = `This chip has ${readings.length} cores and ${lanes.toLocaleString("en")} lanes. ${architecture}'s sr0 has room for ${slices} slices of ${cores} cores: ${slices * cores} in all.`;
  return { picture: sheet.finish(140 + cores * row, caption), caption };
}

function allocationPicture({ registers, xe2, xe3 }, width) {
  const sheet = new Sheet(width);
  const height = sheet.isNarrow ? 44 : 64;
  [["Xe2's way", xe2], ["Xe3", xe3]].forEach(([name, { threads, given, file }], index) => {
    const y = index * (height + 44) + 24;
    const pitch = width / (file / REGISTER_BLOCK);
    sheet.text(0, y - 14, `${name}: ${plural(threads, "thread")} of ${given} registers`, "bold");
    for (const block of range(file / REGISTER_BLOCK)) {
      const [thread, offset] = [Math.floor((block * REGISTER_BLOCK) / given), (block * REGISTER_BLOCK) % given];
      const look = thread >= threads ? "empty dashed" : `${thread % 2 ? "teal" : "blue"} ${offset < registers ? "solid" : "tint"}`;
      sheet.box(block * pitch + 1, y, pitch - 2, height, look, thread < threads && offset === 0 ? thread : []);
    }
  });
  const bars = [["Xe2's way", xe2, "grey"], ["Xe3", xe3, "green"]].map(([label, { cycles }, tone]) =>
    ({ label, bars: [{ value: cycles, look: `${tone} solid`, text: `${cycles.toLocaleString("en")} cycles` }] }));
  const gain = xe2.cycles / xe3.cycles;
  const verdict = gain > 1.02 ? `${figureText(gain)} times as fast with ${xe3.threads} threads as with ${xe2.threads}` : "as fast either way";
  const caption = `A kernel that needs ${registers} registers, and mostly waits for memory, is ${verdict}.`;
  const key = colourKey(["blue solid", "32 registers in use"], ["blue tint", "given, but not needed"], ["empty", "left over"]);
  return { picture: [sheet.finish(2 * height + 70, caption), key, element("p"), barPicture(width, bars, caption)], caption };
}

/** When each load of the first round was issued, and when its value was used. */
function loadsOf(issues) {
  const cycleOf = (note) => issues.find((issue) => issue.wave === 0 && issue.note === note)?.cycle;
  const count = new Set(issues.map(({ note }) => note).filter((note) => note.startsWith("load"))).size;
  return range(count).map((load) => [cycleOf(`load ${load}`), cycleOf(`use ${load}`)]);
}

function tokenPicture(loads, tokens, longest, width) {
  const sheet = new Sheet(width);
  const left = sheet.isNarrow ? 46 : 64;
  const xOf = (cycle) => left + (cycle / longest) * (width - left);
  loads.forEach(([start, end], load) => {
    const y = load * 9;
    // The next load to take its token shows when its data came back.
    const back = loads[load + tokens]?.[0] ?? end;
    if (load >= tokens) sheet.box(xOf(loads[tokens - 1][0]), y, xOf(start) - xOf(loads[tokens - 1][0]), 7, "red tint");
    sheet.box(xOf(start), y, xOf(back) - xOf(start), 7, "blue solid");
    if (load % 8 === 0) sheet.text(left - 6, y + 4, `load ${load}`, "grey", "end", sheet.size - 2);
  });
  const key = colourKey(["blue solid", "a load that has its token"], ["red tint", "waiting for a token"]);
  return [sheet.finish(sheet.axis(xOf, 0, longest, loads.length * 9 + 4, "cycles"), "Loads in flight"), key];
}

function sendPicture(issues, step, width) {
  const sheet = new Sheet(width);
  const values = issues.filter(({ note }) => note === "compute").length;
  const moves = issues.length - values - 1;
  const pitch = width / 16;
  // The model counts registers but does not number them, so their places here are only a sketch.
  const [homeOf, payloadOf] = [(index) => [0, 3, 5, 9][index], (index) => 12 + index];
  const xOf = (register) => (register + 0.5) * pitch;
  const [top, isSent] = [70, step === issues.length - 1];
  sheet.text(0, 8, "Registers", "grey");
  for (const register of range(16)) sheet.box(register * pitch + 2, top, pitch - 4, 40, "empty");
  for (const index of range(values)) {
    const [letter, tone] = ["abcd"[index], toneOf(index)];
    if (index <= step) sheet.box(homeOf(index) * pitch + 2, top, pitch - 4, 40, `${tone} solid`, letter, sheet.size + 2);
    if (index < moves && values + index <= step) {
      const [from, to] = [xOf(homeOf(index)), xOf(payloadOf(index))];
      sheet.path(`M${from},${top}C${from},${top - 70} ${to},${top - 70} ${to},${top}`, `${tone} stroke`, 2);
      sheet.box(payloadOf(index) * pitch + 2, top, pitch - 4, 40, `${tone} tint`, letter, sheet.size + 2);
    }
    if (isSent) sheet.wire(xOf(moves ? payloadOf(index) : homeOf(index)), top + 40, width / 2 + (index - 1.5) * 24, top + 110, tone, 2.5);
  }
  sheet.box(width / 2 - 130, top + 110, 260, 36, isSent ? "grey solid" : "empty", moves ? "send: one run of registers" : "send: any, listed in s0");
  const cell = width / (2 * values + 1);
  issues.forEach(({ text, note }, index) => {
    const isLast = index === issues.length - 1;
    const tone = isLast ? "grey" : note === "store" ? "red" : toneOf(index);
    sheet.box(index * cell + 2, top + 176, cell - 4, 30, `${tone} ${index <= step ? "solid" : "tint"}`, isLast ? "send" : text.split(":")[0]);
  });
  const caption = moves ? `A message must lie in consecutive registers, so ${plural(moves, "move")} come before it: ${issues.length} instructions in all.`
    : `The message names its registers wherever they are, so nothing is moved: ${issues.length} instructions in all.`;
  return { picture: sheet.finish(top + 208, caption), caption };
}

function formatPicture(formats, code, width) {
  const sheet = new Sheet(width);
  const positive = formats.flatMap(({ values }) => values.filter((value) => value > 0));
  const [least, most] = [Math.log2(Math.min(...positive)), Math.log2(largest(positive))];
  const xOf = (value) => 10 + ((Math.log2(value) - least) / (most - least)) * (width - 20);
  const cell = sheet.isNarrow ? 22 : 34;
  formats.forEach(({ name, exponent_bits: exponentBits, values }, index) => {
    const y = index * 110;
    sheet.text(0, y + 16, name, "bold", "start", sheet.size + 3);
    for (const place of range(8)) {
      const tone = place === 0 ? "grey" : place <= exponentBits ? "orange" : "blue";
      const bit = (code >> (7 - place)) & 1;
      sheet.box(cell * (place + 2), y, cell - 3, 32, `${tone} ${bit ? "solid" : "tint"}`, bit);
    }
    const value = values[code];
    sheet.text(cell * 10 + 8, y + 16, typeof value === "number" ? `= ${Number(value.toPrecision(5))}` : value === "NaN" ? "no number" : value, "bold", "start", sheet.size + 3);
    for (const each of values.filter((one) => one > 0)) sheet.line(xOf(each), y + 52, xOf(each), y + 84, "blue", sheet.isNarrow ? 0.6 : 1.2);
    if (value > 0) sheet.line(xOf(value), y + 42, xOf(value), y + 94, "red", 3);
  });
  for (const power of [-4, -2, 0, 2, 4]) sheet.text(xOf(10 ** power), 218, (10 ** power).toLocaleString("en", { maximumSignificantDigits: 1 }), "grey", "middle");
  const reach = ({ name, values }) => `${name} reaches ${largest(values.filter((value) => value > 0)).toLocaleString("en")} in ${values.filter((value) => value >= 1 && value < 2).length} steps to each doubling`;
  const caption = `${formats.map(reach).join("; ")}.`;
  return { picture: [sheet.finish(228, caption), colourKey(["grey solid", "sign"], ["orange solid", "exponent"], ["blue solid", "fraction"])], caption };
}

function sparsePicture(rows, step, width) {
  const sheet = new Sheet(width);
  const columns = rows[0].length;
  const pitch = width / (columns + 3.5);
  const xOf = (column) => (column + Math.floor(column / 4) * 0.5) * pitch;
  const height = Math.min(pitch, 24);
  const size = Math.min(sheet.size - 1, height - 2);
  sheet.text(0, 8, "Two of every four elements are zero", "grey");
  rows.forEach((row, index) => row.forEach((value, column) =>
    sheet.box(xOf(column), 22 + index * height, pitch - 1.5, height - 2, !value ? "empty" : index === step ? "blue solid" : "blue tint", value || [], size)));
  const [bottom, kept] = [22 + rows.length * height, rows[step].flatMap((value, column) => (value ? [{ value, column }] : []))];
  const left = (width - kept.length * pitch) / 2;
  kept.forEach(({ value, column }, place) => {
    const x = left + place * pitch;
    sheet.wire(xOf(column) + pitch / 2, bottom, x + pitch / 2, bottom + 56, "blue");
    sheet.box(x, bottom + 56, pitch - 1.5, height - 2, "blue solid", value, size);
    sheet.box(x, bottom + 56 + height, pitch - 1.5, height - 2, "orange tint", column % 4, size);
  });
  sheet.text(width / 2, bottom + 70 + 2 * height, "What is stored: the values, and their places", "grey", "middle");
  return sheet.finish(bottom + 82 + 2 * height, "A sparse matrix and its packed row");
}

LESSONS.xe3 = {
  title: "What changes in Xe3",
  machine: "Intel Xe, Xe2 and Xe3",
  opening: "A GPU's compiler tells what the hardware can do before anyone has measured it. Intel's shows Xe3 with room for far more cores, " +
    "more threads in the same registers, and more loads in flight.",
  source: "After Chips and Cheese's preview of Xe3, 2025. Xe3's rates and latencies are mostly taken to be Xe2's.",
  figures(results, { topologies, registers, tokens, sends, formats, sparse }) {
    const sendOf = ({ gpu }) => sends[gpu].filter(({ note }) => note).toSorted((a, b) => (a.note === "store") - (b.note === "store"));
    const loads = tokens.map(loadsOf);
    return [
      figure({
        title: "A thread finds its place in sr0",
        lead: "The low bits of this register say where a thread runs. The width of each field bounds the chips that a generation can build.",
        choices: { chip: { label: "Chip", options: topologies.map(({ architecture, readings }) => `${architecture}, ${readings.length} cores`), first: 2 } },
        steps: { count: ({ chip }) => topologies[chip].readings.length, name: ({ step }) => `core ${step}` },
        draw: ({ chip, step }, width) => topologyPicture(topologies[chip], step, width),
      }),
      figure({
        title: "Registers in blocks of 32",
        lead: "Xe2 gives a thread 128 registers or 256. Xe3 divides the same 64 KiB more finely, among up to ten threads. Both rows are timed on one core of Xe3.",
        choices: { need: { label: "Registers needed", options: registers.map((each) => String(each.registers)), first: 1 } },
        draw: ({ need }, width) => allocationPicture(registers[need], width),
      }),
      figure({
        title: "A token for each load in flight",
        lead: `One thread makes ${loads[0].length} independent loads. Each holds a scoreboard token until its data is back.`,
        choices: { count: { label: "Tokens", options: results.tokens.map((each, index) => `${each.tokens}, as on Xe${index + 2}`) } },
        draw: ({ count }, width) => ({
          picture: tokenPicture(loads[count], results.tokens[count].tokens, largest(loads.flat(2)), width),
          caption: `This is one round of a loop. The whole kernel takes ${results.tokens.map(({ tokens, cycles }) => `${plural(cycles, "cycle")} with ${tokens} tokens`).join(", and ")}.`,
        }),
      }),
      figure({
        title: "Gather-send",
        lead: "Xe reaches memory by sending messages. Here a thread stores four values that it has just computed.",
        choices: { gpu: { label: "On", options: ["Xe2", "Xe3"] } },
        steps: { count: (state) => sendOf(state).length, name: ({ step }) => `step ${step + 1}` },
        draw: (state, width) => sendPicture(sendOf(state), state.step, width),
      }),
      figure({
        title: "Two floats of eight bits",
        lead: "Xe3 adds HF8 to Xe2's BF8. It trades one bit of range for one of precision. Each stroke is a value that the format can hold.",
        steps: { count: () => 128, name: ({ step }) => `code 0x${step.toString(16).padStart(2, "0")}`, first: () => 0x4b },
        draw: ({ step }, width) => formatPicture(formats, step, width),
      }),
      figure({
        title: "Sparse products",
        lead: "Xe3's matrix unit can skip zeros. Intel has not published the pattern that it takes, so two in four is an assumption.",
        steps: { count: () => sparse.length, name: ({ step }) => `row ${step}` },
        draw({ step }, width) {
          const rows = results.products.map(({ dense, sparse: skipping }, index) => ({
            label: `Xe${index + 2}`,
            bars: [[dense, "grey", "dense"], [skipping, "blue", "sparse"]].map(([value, tone, name]) => ({ value, look: `${tone} solid`, text: `${Math.round(value)} ${name}` })),
          }));
          const caption = "The bars are multiply-adds a clock in one core, counting the zeros.";
          return { picture: [sparsePicture(sparse, step, width), element("p"), barPicture(width, rows, caption)], caption };
        },
      }),
    ];
  },
};
