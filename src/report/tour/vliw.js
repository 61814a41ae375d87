"use strict";

const SLOT_LETTERS = "xyzw";

/** "x:ADD | yz:MUL_64" as its operations, each with a first slot and a number of slots. */
function bundleOf(text) {
  return [...text.matchAll(/([xyzw]+):(\S+)/g)].map(([, slots, name]) => ({ first: SLOT_LETTERS.indexOf(slots[0]), count: slots.length, name }));
}

const slotsIn = ({ text }) => sum(bundleOf(text).map(({ count }) => count));

function bundlePicture(bundles, step, width) {
  const sheet = new Sheet(width);
  const [left, rowHeight] = sheet.isNarrow ? [26, 28] : [60, 36];
  const pitch = (width - left) / SLOT_LETTERS.length;
  sheet.text(0, 12, sheet.isNarrow ? "Cy" : "Cycle", "grey");
  [...SLOT_LETTERS].forEach((letter, slot) => sheet.text(left + (slot + 0.5) * pitch, 12, letter.toUpperCase(), "bold", "middle", sheet.size + 4));
  bundles.forEach(({ cycle, text }, row) => {
    const y = 30 + row * rowHeight;
    sheet.text(left - 10, y + rowHeight / 2 - 2, cycle - bundles[0].cycle, row === step ? "bold" : "grey", "end");
    for (const slot of range(SLOT_LETTERS.length)) sheet.box(left + slot * pitch + 2, y, pitch - 4, rowHeight - 5, "empty dashed");
    for (const { first, count, name } of bundleOf(text)) {
      const tone = name === "MOV" ? "red" : count > 1 ? "purple" : "blue";
      sheet.box(left + first * pitch + 2, y, count * pitch - 4, rowHeight - 5, `${tone} ${row <= step ? "solid" : "tint"}`, [name, name.split("_")[0]]);
    }
  });
  const done = bundles.slice(0, step + 1);
  const caption = `${plural(done.length, "bundle")} so far, with ${percent(sum(done.map(slotsIn)) / done.length / SLOT_LETTERS.length)} of their slots in use.`;
  const key = colourKey(["blue solid", "an operation"], ["purple solid", "one that takes several slots"], ["red solid", "a move, only to reach another bank"], ["empty", "empty"]);
  return { picture: [sheet.finish(30 + bundles.length * rowHeight, caption), key], caption };
}

function clausePicture({ spans, issues }, longest, { issue_interval: busy }, width) {
  const sheet = new Sheet(width);
  const [left, rowHeight] = sheet.isNarrow ? [46, 30] : [70, 44];
  const start = Math.min(...spans.filter(([, , , stall]) => stall === "issued").map(([, from]) => from));
  const xOf = (cycle) => left + (cycle / longest) * (width - left);
  const waves = [...new Set(issues.map(({ wave }) => wave))].sort();
  const draw = (row, from, length, look, label) => sheet.box(xOf(from), row * rowHeight, xOf(from + length) - xOf(from), rowHeight - 8, look, label, sheet.size - 2);
  const looks = { clause: ["purple solid", "switch"], memory: ["orange tint", ["waits for its fetch", "waits"]] };
  for (const [wave, from, length, stall] of spans) if (looks[stall]) draw(waves.indexOf(wave), from - start, length, ...looks[stall]);
  const bundles = issues.filter(slotsIn);
  for (const { wave, cycle } of issues.filter(({ note }) => note === "fetch")) draw(waves.indexOf(wave), cycle, busy, "orange solid");
  for (const { wave, cycle } of bundles) for (const row of [waves.indexOf(wave), waves.length + 0.3]) draw(row, cycle, busy, "blue solid");
  waves.forEach((wave, row) => sheet.text(left - 8, (row + 0.4) * rowHeight, `wave ${wave}`, "grey", "end"));
  sheet.text(left - 8, (waves.length + 0.7) * rowHeight, "ALUs", "bold", "end");
  const switching = sum(spans.filter(([, , , stall]) => stall === "clause").map(([, , length]) => length)) / sum(spans.map(([, , length]) => length));
  const caption = `A wave spends ${percent(switching)} of its time changing clauses. With ${plural(waves.length, "wave")}, ` +
    `the ALUs work for ${percent((bundles.length * busy) / issues.at(-1).cycle)} of the time.`;
  const key = colourKey(["blue solid", "ALU clause"], ["orange solid", "fetch clause"], ["orange tint", "waiting for data"], ["purple solid", "changing clause"]);
  return { picture: [sheet.finish(sheet.axis(xOf, 0, longest, (waves.length + 1.3) * rowHeight, "cycles"), caption), key], caption };
}

/** What the 16 lanes do in each cycle, once the run has settled. */
function steadyCycles({ issues }, { issue_interval: interval }, count) {
  const work = issues.filter(({ note }) => note === "work");
  const start = work[Math.floor(work.length / 2)].cycle;
  return range(count).map((offset) => {
    const issue = work.find(({ cycle }) => cycle <= start + offset && start + offset < cycle + interval);
    return issue && { wave: issue.wave, quarter: start + offset - issue.cycle, bundle: bundleOf(issue.text), slots: slotsIn(issue) };
  });
}

function fillingPicture(cycles, step, { wave_width: waveWidth, issue_interval: interval }, width) {
  const sheet = new Sheet(width);
  const lanes = waveWidth / interval;
  const left = sheet.isNarrow ? 18 : 34;
  const cellHeight = sheet.isNarrow ? 18 : 30;
  const lookOf = (cycle, slot) => (cycle?.bundle.some(({ first, count }) => slot >= first && slot < first + count) ? `${toneOf(cycle.wave)} solid` : "empty");
  const drawSlots = (top, columns, height, lookAt) => [...SLOT_LETTERS].forEach((letter, slot) => {
    const pitch = (width - left) / columns;
    sheet.text(0, top + (slot + 0.45) * height, letter.toUpperCase(), "bold");
    for (const column of range(columns)) sheet.box(left + column * pitch + 1.5, top + slot * height, pitch - 3, height - 3, lookAt(column, slot));
  });
  const now = cycles[step];
  sheet.text(0, 8, now ? `This cycle: threads ${now.quarter * lanes} to ${(now.quarter + 1) * lanes - 1} of wave ${now.wave}` : "This cycle: no wave may issue", "grey");
  drawSlots(22, lanes, cellHeight, (_, slot) => lookOf(now, slot));
  const top = 22 + 4 * cellHeight + 44;
  sheet.text(0, top - 18, "Cycle after cycle", "grey");
  drawSlots(top, cycles.length, cellHeight * 0.7, (column, slot) => lookOf(cycles[column], slot));
  const pitch = (width - left) / cycles.length;
  sheet.box(left + step * pitch - 1, top - 4, pitch + 2, cellHeight * 2.8 + 5, "stroke");
  cycles.forEach((cycle, column) => cycle?.quarter === 0 && column + interval <= cycles.length &&
    sheet.text(left + (column + interval / 2) * pitch, top + cellHeight * 2.8 + 12, `wave ${cycle.wave}`, toneOf(cycle.wave), "middle"));
  const rate = (lanes * sum(cycles.map((cycle) => cycle?.slots ?? 0))) / cycles.length;
  return { picture: sheet.finish(top + cellHeight * 2.8 + 22, `${rate} operations a cycle`), rate, most: lanes * SLOT_LETTERS.length };
}

LESSONS.vliw = {
  title: "Four slots for the compiler to fill",
  machine: "Radeon HD 6950",
  opening: "The HD 6950 leaves scheduling to its compiler. Each instruction is a bundle of four slots, X, Y, Z and W, for operations of one thread " +
    "that do not depend on each other. It is cheap to build, and fast when there is that much to do.",
  source: "After Chips and Cheese on the HD 6950 against the RX 6900 XT, 2023.",
  figures(results, pictures) {
    const { bundles, clauses, filling, wave_width: waveWidth } = pictures;
    const bundlesOf = ({ kernel }) => bundles[kernel].issues.filter((issue) => issue.note === "work" && slotsIn(issue));
    const shownCycles = 3 * pictures.wave_issue_interval;
    return [
      figure({
        title: "Bundles",
        lead: "The first three kernels do the same eight multiply-adds, as one chain, two or four. A slot can write only its own bank of registers.",
        choices: { kernel: { label: "Kernel", options: bundles.map(({ name }) => name), first: bundles.length - 1 } },
        steps: { count: (state) => bundlesOf(state).length, name: ({ step }) => `bundle ${step + 1}` },
        draw: (state, width) => bundlePicture(bundlesOf(state), state.step, width),
      }),
      figure({
        title: "Clauses",
        lead: `Loads and arithmetic run in separate clauses, and each change costs a wave ${pictures.clause_switch} cycles. Only other waves can use that time.`,
        choices: { run: { label: "Waves", options: clauses.map(({ issues }) => String(new Set(issues.map(({ wave }) => wave)).size)), first: 1 } },
        draw: ({ run }, width) => clausePicture(clauses[run], largest(clauses.map(({ issues }) => issues.at(-1).cycle)), pictures, width),
      }),
      figure({
        title: `Why it takes two waves and ${2 * waveWidth * SLOT_LETTERS.length} operations`,
        lead: `A wave of ${waveWidth} threads goes through the lanes in ${pictures.issue_interval} cycles, and may not issue again until ${pictures.wave_issue_interval} have passed.`,
        choices: { run: { label: "Given", options: filling.map(({ waves, chains }) => `${plural(waves, "wave")}, ${plural(chains, "chain")}`), first: 3 } },
        steps: { count: () => shownCycles, name: ({ step }) => `cycle ${step}`, first: () => 0 },
        draw({ run, step }, width) {
          const { waves, chains } = filling[run];
          const { picture, rate, most } = fillingPicture(steadyCycles(filling[run], pictures, shownCycles), step, pictures, width);
          const caption = `${plural(waves, "wave")} × ${waveWidth} threads × ${plural(chains, "chain")} = ${waves * waveWidth * chains} independent operations, ` +
            `which keep ${figureText(rate)} of the ${most} ALUs busy.`;
          return { picture, caption };
        },
      }),
      figure({
        title: "64 lanes against 64",
        lead: "One SIMD engine of the HD 6950 against one CU of the RX 6900 XT, which fills its lanes from other threads and has no clauses.",
        choices: { list: { label: "Compare", options: ["FP32", "Other arithmetic", "Latency"] } },
        draw({ list }, width) {
          const unit = list === 2 ? "ns" : "a clock";
          const rows = [results.chains, results.rates, results.latencies][list].map(({ what, hd6950, rx6900xt }) =>
            ({ label: what, bars: [[hd6950, "red"], [rx6900xt, "blue"]].map(([value, tone]) => ({ value, look: `${tone} solid`, text: `${Math.round(value)} ${unit}` })) }));
          const caption = ["The HD 6950 matches the newer GPU only when each thread has four things to do at once.",
            "The HD 6950 is far stronger in FP64. But a 16-bit result needs a mask after it, and a 64-bit add wastes slots.",
            "A load costs the HD 6950 two changes of clause. A chain of texture loads needs none, since the texture unit makes the address."][list];
          return { picture: [barPicture(width, rows, caption), colourKey(["red solid", "HD 6950"], ["blue solid", "RX 6900 XT, in CU mode"])], caption };
        },
      }),
    ];
  },
};
