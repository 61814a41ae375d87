// One warp at one instruction: its lanes, against the sectors or the banks that they touch.
"use strict";

const WARP_LANES = 32;
const WORD_BYTES = 4;
const SECTOR_WORDS = 8;
const SECTORS_OF_LINE = 4;

/** The row of lanes from which wires leave. Returns its height. */
function drawLanes(sheet, lookOf) {
  const pitch = sheet.width / WARP_LANES;
  sheet.text(0, 8, "Lanes of one warp", "grey");
  for (const lane of range(WARP_LANES)) sheet.box(lane * pitch + 1, 22, pitch - 2, 26, lookOf(lane), lane, Math.min(sheet.size, pitch / 1.7));
  return 48;
}

const wordsOf = (address, bytes) => range(Math.ceil(((address % WORD_BYTES) + bytes) / WORD_BYTES)).map((word) => Math.floor(address / WORD_BYTES) + word);

/** The sectors that an access touches, in order, each with the lanes that want each of its words. */
function sectorsOf({ addresses, bytes }) {
  const wanted = addresses.flatMap(([lane, address]) => wordsOf(address, bytes).map((word) => ({ lane, word })));
  const sectors = [...groupBy(wanted, ({ word }) => Math.floor(word / SECTOR_WORDS))].map(([number, words]) => ({ number, words }));
  return sectors.sort((a, b) => a.number - b.number);
}

/** Only the first `asked` lanes have made their requests. */
function sectorPicture(access, width, asked = WARP_LANES) {
  const sheet = new Sheet(width);
  const sectors = sectorsOf(access);
  const active = new Set(access.addresses.map(([lane]) => lane));
  const top = drawLanes(sheet, (lane) => (!active.has(lane) ? "empty" : lane < asked ? "blue solid" : "blue tint")) + (sheet.isNarrow ? 60 : 90);
  const lanePitch = width / WARP_LANES;
  // A sector has the same area in every picture, unless that would leave a few unreadably small.
  const pitch = Math.min(width / sectors.length, sheet.isNarrow ? 26 : lanePitch);
  const left = (width - pitch * sectors.length) / 2;
  const wordHeight = sheet.isNarrow ? 14 : 20;
  const bottom = top + SECTOR_WORDS * wordHeight;
  let [used, fetched] = [0, 0];
  sectors.forEach(({ words }, column) => {
    const x = left + column * pitch;
    const served = words.filter(({ lane }) => lane < asked);
    fetched += served.length ? 1 : 0;
    for (const lane of new Set(served.map((word) => word.lane))) {
      const isLatest = lane === asked - 1 && asked < WARP_LANES;
      sheet.wire((lane + 0.5) * lanePitch, 48, x + pitch / 2, top, "blue", isLatest ? 3.5 : 1.2);
    }
    for (const row of range(SECTOR_WORDS)) {
      const user = served.find(({ word }) => word % SECTOR_WORDS === row);
      used += user ? 1 : 0;
      const look = user ? "blue solid" : served.length ? "orange tint" : "empty";
      sheet.box(x + 1.5, top + row * wordHeight, pitch - 3, wordHeight - 1.5, look, user?.lane ?? [], sheet.size - 2);
    }
  });
  const lines = groupBy(sectors.map(({ number }, column) => ({ number, column })), ({ number }) => Math.floor(number / SECTORS_OF_LINE));
  for (const parts of lines.values())
    sheet.path(`M${left + parts[0].column * pitch + 2},${bottom + 3}v6H${left + (parts.at(-1).column + 1) * pitch - 2}v-6`, "grey stroke");
  sheet.text(width / 2, bottom + 24, sheet.isNarrow ? "Columns are sectors; brackets are lines" : "Each column is a sector of 32 bytes, and each bracket a line of 128", "grey", "middle");
  const caption = `${plural(Math.min(asked, active.size), "lane")} use ${used * WORD_BYTES} bytes, and memory moves ${fetched * SECTOR_WORDS * WORD_BYTES} ` +
    `in ${plural(fetched, "sector")}: ${percent(used / fetched / SECTOR_WORDS)} of it is wanted.`;
  const key = colourKey(["blue solid", "a word that this lane wants"], ["orange tint", "moved with it, and not used"]);
  return { picture: [sheet.finish(bottom + 34, caption), key], caption };
}

/** For each pass, the word that each bank gives, and the lanes that get it. */
function passesOf({ addresses, bytes, banks, lanes_per_pass: lanesPerPass, cost }) {
  const layOut = (groupSize) => [...groupBy(addresses, ([lane]) => Math.floor(lane / groupSize)).values()].flatMap((group) => {
    const passes = [];
    const wanted = group.flatMap(([lane, address]) => wordsOf(address, bytes).map((word) => ({ lane, word })));
    for (const [word, users] of groupBy(wanted, (each) => each.word)) {
      const pass = passes.find((each) => !each[word % banks]) ?? passes[passes.push([]) - 1];
      pass[word % banks] = { word, lanes: users.map((user) => user.lane) };
    }
    return passes;
  });
  // Wide accesses are served a part of the warp at a time, and twice as many if pairs share words.
  const groupSize = Math.max(lanesPerPass / Math.ceil(bytes / WORD_BYTES), 1);
  const plain = layOut(groupSize);
  return plain.length > cost ? layOut(2 * groupSize) : plain;
}

/** `current` is the pass that is being served; without one, all are shown alike. */
function bankPicture(access, width, current = null) {
  const sheet = new Sheet(width);
  const passes = passesOf(access);
  const passOf = new Map(passes.flatMap((pass, number) => pass.flatMap(({ lanes }) => lanes.map((lane) => [lane, number]))));
  const lookOf = (pass) => (current === null || pass === current ? "purple solid" : pass < current ? "purple tint" : "orange tint");
  const top = drawLanes(sheet, (lane) => (passOf.has(lane) ? lookOf(passOf.get(lane)) : "empty")) + (sheet.isNarrow ? 56 : 80);
  const pitch = width / access.banks;
  const rowHeight = Math.min(sheet.isNarrow ? 18 : 24, 300 / passes.length);
  const size = Math.min(sheet.size - 1, pitch / 2);
  passes.forEach((pass, number) => {
    for (const bank of range(access.banks)) {
      const served = pass[bank];
      sheet.box(bank * pitch + 1, top + 28 + number * rowHeight, pitch - 2, rowHeight - 1.5, served ? lookOf(number) : "empty", served?.word ?? [], size);
      for (const lane of served?.lanes ?? []) {
        const isNow = current === null || number === current;
        sheet.wire(((lane + 0.5) * width) / WARP_LANES, 48, (bank + 0.5) * pitch, top, isNow ? "purple" : "grey dim", isNow ? 2 : 1.2);
      }
    }
  });
  for (const bank of range(access.banks)) sheet.box(bank * pitch + 1, top, pitch - 2, 24, "grey tint", bank, Math.min(sheet.size, pitch / 1.7));
  const bottom = top + 28 + passes.length * rowHeight;
  sheet.text(width / 2, bottom + 14, sheet.isNarrow ? "Columns are banks; rows are passes" : `Each column is one of ${access.banks} banks. Each row is one pass, with the number of the word that a bank gives in it`, "grey", "middle");
  const busy = sum(passes.map((pass) => pass.filter(Boolean).length)) / passes.length;
  const caption = `The warp needs ${plural(access.cost, "pass", "passes")}, with ${figureText(busy)} of the ${access.banks} banks at work in each.`;
  const key = current === null ? [] : [colourKey(["purple solid", "served in this pass"], ["purple tint", "already served"], ["orange tint", "still waiting"])];
  return { picture: [sheet.finish(bottom + 24, caption), ...key], caption };
}

function maskPicture(masks, width) {
  const sheet = new Sheet(width);
  const times = sum(masks.map(([, count]) => count));
  const pitch = (width - 46) / WARP_LANES;
  masks.toSorted((a, b) => b[1] - a[1]).forEach(([mask, count], row) => {
    for (const lane of range(WARP_LANES)) sheet.box(lane * pitch + 1, row * 22, pitch - 2, 19, hasLane(mask, lane) ? "green solid" : "empty", lane, 11);
    sheet.text(width, row * 22 + 10, percent(count / times), "grey", "end");
  });
  const mean = sum(masks.map(([mask, count]) => countLanes(mask) * count)) / times;
  const caption = `${figureText(mean)} of ${WARP_LANES} lanes are active, on average, in the ${plural(times, "execution")} that were watched.`;
  return { picture: sheet.finish(masks.length * 22, caption), caption };
}

/** The pictures of the lines of PTX that belong to a line of source: each access, or else its lanes. */
function lineFigure(title, ptxLines, detail, chosenPtx) {
  const texts = new Map(ptxLines.map((line) => [line.ptx_line, line.text]));
  const samples = (detail.samples ?? []).filter((sample) => texts.has(sample.ptx_line) && sample.masks.some(([mask]) => mask));
  if (!samples.length) return card(title, "", note("No warp of the unit that was watched ran this line. Choose another in the source."));
  const nameOf = (sample) => texts.get(sample.ptx_line).replace(/^@\S+\s+/, "").split(/\s/)[0];
  // An unrolled loop repeats an access many times; one of each cost is enough.
  const accesses = [...groupBy(samples.filter((sample) => sample.space), (sample) => `${nameOf(sample)} ${sample.cost}`).values()]
    .map((alike) => alike.find((sample) => sample.ptx_line === chosenPtx) ?? alike[0]).slice(0, 8);
  const lanes = samples.find((sample) => sample.ptx_line === chosenPtx) ?? accesses[0] ?? samples[0];
  const costliest = accesses.reduce((best, sample, index) => (sample.cost > accesses[best].cost ? index : best), 0);
  const chosen = accesses.findIndex((sample) => sample.ptx_line === chosenPtx);
  const options = [...accesses.map((sample) => `${nameOf(sample)}: ${sample.space === "shared" ? "banks" : "sectors"}`), "active lanes"];
  return figure({
    title,
    lead: "Choose any line of the source, the machine code or the PTX. An access is the costliest that one unit's first warps made there.",
    choices: { view: { label: "Show", options, first: chosen >= 0 ? chosen : costliest } },
    draw({ view }, width) {
      const access = accesses[view];
      if (!access) return maskPicture(lanes.masks, width);
      const { banks, lanes_per_pass } = detail;
      return access.space === "shared" ? bankPicture({ ...access, banks, lanes_per_pass }, width) : sectorPicture(access, width);
    },
  });
}
