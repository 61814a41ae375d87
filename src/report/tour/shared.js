"use strict";

/** The reads of two threads, one instruction a step, from DRAM and from shared memory. */
function reusePicture(steps, step, width) {
  const sheet = new Sheet(width);
  const shares = steps[0].note === "fetch";
  const pitch = Math.min((width - 70) / 4, 150);
  const left = 70 + (width - 70 - 4 * pitch) / 2;
  const wordX = (address) => left + (address / WORD_BYTES + 0.5) * pitch;
  const threadX = (lane) => left + (1 + 2 * lane) * pitch;
  const [dramY, sharedY, threadY] = [0, 110, 220];
  const reads = steps.flatMap(({ note, addresses, values }, index) => addresses.map(([lane, address]) => ({ note, index, lane, address, value: values[lane] })));
  const done = reads.filter(({ index }) => index <= step);
  for (const { note, index, lane, address } of done) {
    const thickness = index === step ? 4 : 2;
    if (note === "fetch") sheet.wire(wordX(address), dramY + 40, wordX(address), sharedY, "orange", thickness);
    else sheet.wire(wordX(address), (shares ? sharedY : dramY) + 40, threadX(lane), threadY, shares ? "purple" : "orange", thickness);
  }
  for (const [address, [{ value }]] of groupBy(reads, (read) => read.address)) {
    sheet.box(wordX(address) - pitch / 2 + 4, dramY, pitch - 8, 40, "orange tint", value, sheet.size + 3);
    const isHeld = done.some((read) => read.address === address);
    if (shares) sheet.box(wordX(address) - pitch / 2 + 4, sharedY, pitch - 8, 40, isHeld ? "purple tint" : "empty", isHeld ? value : [], sheet.size + 3);
  }
  for (const lane of range(2)) {
    const terms = done.filter((read) => read.lane === lane && read.note !== "fetch").map((read) => read.value);
    const text = terms.length ? `${terms.join(" + ")}${terms.length === 3 ? ` = ${sum(terms)}` : ""}` : "waiting";
    sheet.box(threadX(lane) - pitch + 6, threadY, 2 * pitch - 12, 44, "blue solid", text, sheet.size + 1);
  }
  [["DRAM", dramY], ...(shares ? [["Shared", sharedY]] : []), ["Threads", threadY]].forEach(([name, y]) => sheet.text(left - 8, y + 20, name, "grey", "end"));
  return { picture: sheet.finish(threadY + 44, "Two threads read their operands"), count: done.filter(({ note }) => note !== "use").length };
}

function exchangePicture({ threads, steps }, step, width) {
  const sheet = new Sheet(width);
  const pitch = width / threads;
  const size = Math.min(sheet.size, pitch / 1.5);
  const xOf = (index) => (index + 0.5) * pitch;
  const [cells, got] = [new Map(), new Map()];
  const [writerY, cellY, readerY] = [20, 96, 230];
  steps.slice(0, step + 1).forEach(({ note, warp, addresses, values }, index) => {
    for (const [lane, address] of addresses) {
      const [thread, word] = [warp * WARP_LANES + lane, (address - steps[0].addresses[0][1]) / WORD_BYTES];
      if (note === "write") cells.set(word, thread + 1);
      if (note === "read") got.set(thread, { value: values[lane], isRight: values[lane] === word + 1 });
      const tone = note === "write" ? "purple" : got.get(thread).isRight ? "green" : "red";
      const look = index === step ? tone : `${tone} dim`;
      if (note === "write") sheet.wire(xOf(thread), writerY + 28, xOf(word), cellY, look);
      else sheet.wire(xOf(word), cellY + 28, xOf(thread), readerY, look);
    }
  });
  for (const index of range(threads)) {
    const [x, result] = [index * pitch + 0.75, got.get(index)];
    sheet.box(x, writerY, pitch - 1.5, 28, `blue ${Math.floor(index / WARP_LANES) === steps[step].warp ? "solid" : "tint"}`, index + 1, size);
    sheet.box(x, cellY, pitch - 1.5, 28, cells.has(index) ? "purple tint" : "empty", cells.get(index) ?? [], size);
    sheet.box(x, readerY, pitch - 1.5, 28, !result ? "empty" : result.isRight ? "green solid" : "red solid", result?.isRight ? result.value : result ? "?" : [], size);
  }
  sheet.text(0, 8, "Threads write their numbers to shared memory", "grey");
  sheet.text(0, readerY + 42, "Each reads the number of the thread opposite", "grey");
  const { note, warp } = steps[step];
  const wrong = [...got.values()].filter(({ isRight }) => !isRight).length;
  const action = { write: "writes", read: "reads", barrier: "reaches the barrier" }[note];
  const verdict = wrong ? `${wrong} threads have read a word that was not yet written.` : got.size === threads ? "Every thread has the right number." : "";
  const caption = `Warp ${warp} ${action}. ${verdict}`;
  return { picture: sheet.finish(readerY + 52, caption), caption };
}

function waitingPicture(blocks, units, width) {
  const sheet = new Sheet(width);
  const [left, rowHeight] = sheet.isNarrow ? [42, 17] : [60, 21];
  const [first, last] = [Math.min(...blocks.map(({ start }) => start)), largest(blocks.map(({ end }) => end))];
  const xOf = (cycle) => left + (cycle / (last - first)) * (width - left);
  for (const unit of range(units)) sheet.text(left - 8, (unit + 0.5) * rowHeight, `SM ${unit}`, "grey", "end", sheet.size - 2);
  blocks.forEach(({ start, end, unit, saw_flag: sawFlag }, block) => {
    const look = block === blocks.length - 1 ? "blue solid" : sawFlag ? "green tint" : "red tint";
    const labels = [`block ${block}${sawFlag ? "" : " waits in vain, and gives up"}`, `block ${block}`, block];
    sheet.box(xOf(start - first), unit * rowHeight, xOf(end - first) - xOf(start - first), rowHeight - 2, look, labels, sheet.size - 2);
  });
  const height = sheet.axis(xOf, 0, last - first, units * rowHeight + 4, "cycles");
  const failed = blocks.filter((block) => !block.saw_flag).length;
  const caption = failed
    ? `${failed} blocks waited for one that could not start until they had ended. Without a limit on their patience, the GPU would hang.`
    : "It works, but only because every block happens to fit on the chip at once. Nothing promises that.";
  const key = colourKey(["blue solid", "the block that all wait for"], ["green tint", "saw its flag"], ["red tint", "gave up"]);
  return { picture: [sheet.finish(height, caption), key], caption };
}

LESSONS.shared = {
  title: "Shared memory, where it began",
  machine: "GeForce 8800 GTX",
  opening: "The first CUDA GPU had no data cache. It gave each multiprocessor 16 KiB that the program manages by hand, " +
    "and that is still how the threads of a block work together.",
  source: "After Beyond3D's introduction to CUDA, 2007.",
  figures: ({ banks, reuse: measured }, { machine, reuse, exchanges, waits }) => [
    figure({
      title: "The G80",
      draw: (_, width) => ({
        picture: machinePicture(machine, width),
        caption: `${machine.groups.length} clusters have ${machine.groups[0]} multiprocessors each. Every multiprocessor has its own ${machine.shared.banks} banks, ` +
          "so two of them can talk only through DRAM.",
      }),
    }),
    bankFigure(`${machine.shared.banks} banks, for half a warp at a time`, "Even at its best a warp takes two passes, one for each half.", banks, 1,
      ({ bandwidth }) => `The whole chip reads ${formatBandwidth(bandwidth)} this way.`),
    figure({
      title: "Read it once, use it twice",
      lead: "Two threads each add three neighbouring numbers, and two of those they both need. Over a whole array the loss is greater, since the G80 joins a half warp's loads only if they are aligned.",
      choices: { way: { label: "Read", options: ["from DRAM", "through shared memory"], first: 1 } },
      steps: { count: ({ way }) => reuse[way].length, name: ({ step }) => `load ${step + 1}` },
      draw({ way, step }, width) {
        const { picture, count } = reusePicture(reuse[way], step, width);
        const { dram_read_bytes: bytes, time_ns: time } = measured[way];
        const other = measured[1 - way];
        const caption = `${plural(count, "read")} from DRAM so far. The same sum over a whole array reads ${formatBytes(bytes)} in ${formatTime(time)} this way, ` +
          `and ${formatBytes(other.dram_read_bytes)} in ${formatTime(other.time_ns)} the other.`;
        return { picture, caption };
      },
    }),
    figure({
      title: "An exchange with no barrier",
      lead: `${exchanges[0].threads} threads go through shared memory in step, so all have written before any reads. Larger groups do not.`,
      choices: { group: { label: "Threads", options: exchanges.map(({ threads, barrier }) => `${threads}${barrier ? ", with a barrier" : ""}`) } },
      steps: { count: ({ group }) => exchanges[group].steps.length, name: ({ step }) => `step ${step + 1}` },
      draw: ({ group, step }, width) => exchangePicture(exchanges[group], step, width),
    }),
    figure({
      title: "Why blocks cannot wait for each other",
      lead: "Every block waits for a flag that the last block raises. An SM has room for one of these blocks, and keeps it until it ends.",
      choices: { grid: { label: "Blocks", options: waits.map((blocks) => String(blocks.length)), first: 1 } },
      draw: ({ grid }, width) => waitingPicture(waits[grid], machine.units, width),
    }),
  ],
};
