"use strict";

const SIGNALS = { sdr: { name: "One edge", bits: 1, edges: 1 }, ddr: { name: "DDR", bits: 1, edges: 2 }, pam4: { name: "DDR with PAM4", bits: 2, edges: 2 } };
const WIRE_CLOCKS = 4;
/** The letters "OK", which are all that the fastest signal can send in those clocks, and use all its levels. */
const MESSAGE = "0100111101001011";

const shortTitle = (title) => title.replace(/^(NVIDIA|AMD|Intel) (GeForce |Radeon )?/, "").replace("Graphics ", "");

/** Each link is as wide as its bandwidth, on one scale for all the boards. */
function boardPicture({ machine: { host, dram, title }, measured }, widest, width) {
  const sheet = new Sheet(width);
  const thickness = (gigabytes) => (gigabytes / widest) * (sheet.isNarrow ? width - 40 : 300);
  const parts = [
    { label: "Host\nCPU and\nits memory", look: "grey tint" },
    { link: host.bandwidth, reached: measured.copy, tone: "teal", label: linkName(host) },
    { label: `GPU\n${shortTitle(title)}`, look: "blue tint" },
    { link: dram.bandwidth, reached: measured.dram, tone: "orange", label: `${dram.pins} pins` },
    { label: `${dram.kind}\n${formatBytes(dram.bytes)}`, look: "orange tint" },
  ];
  const lengths = sheet.isNarrow ? [54, 80, 54, 110, 54] : [0.14, 0.27, 0.16, 0.29, 0.14].map((share) => share * width);
  const breadth = sheet.isNarrow ? width : 360;
  // On a narrow screen the same row is drawn downwards.
  const place = (along, length, across) => (sheet.isNarrow ? [(breadth - across) / 2, along, across, length] : [along, (breadth - across) / 2 + 20, length, across]);
  let along = 0;
  parts.forEach(({ label, look, link, reached, tone }, index) => {
    const length = lengths[index];
    if (look) sheet.box(...place(along, length, sheet.isNarrow ? width : 320), look, [label, label.replaceAll("\n", " ")], sheet.size + 2);
    else {
      const [x, y, w, h] = place(along, length, thickness(link));
      sheet.add("rect", { x, y, width: w, height: h, class: `${tone} solid` });
      const isInside = thickness(link) > 150;
      const [textX, textY] = !sheet.isNarrow ? [x + w / 2, y - 36] : isInside ? [x + w / 2, y + h / 2 - 9] : [x + w + 8, y + h / 2 - 9];
      const anchor = sheet.isNarrow && !isInside ? "start" : "middle";
      const ink = sheet.isNarrow && isInside ? "inverse" : tone;
      sheet.text(textX, textY, `${formatBandwidth(link)}${sheet.isNarrow ? "" : `, ${formatBandwidth(reached)} reached`}`, `${ink} bold`, anchor);
      sheet.text(textX, textY + 19, label, ink, anchor);
    }
    along += length;
  });
  const caption = `DRAM is ${figureText(dram.bandwidth / host.bandwidth)} times as wide as the way to the host. ` +
    `A kernel can read all of it ${figureText((measured.dram * 1e9) / dram.bytes)} times a second; to fill it from the host takes ${formatTime(dram.bytes / measured.copy)}.`;
  return { picture: sheet.finish(sheet.isNarrow ? along : breadth + 4, caption), caption };
}

function wirePicture(dram, step, width) {
  const sheet = new Sheet(width);
  const { bits, edges } = SIGNALS[dram.signalling];
  const left = sheet.isNarrow ? 42 : 70;
  const symbols = range(WIRE_CLOCKS * edges).map((index) => MESSAGE.slice(index * bits, (index + 1) * bits));
  const [half, pitch] = [(width - left) / WIRE_CLOCKS / 2, (width - left) / symbols.length];
  const levels = 2 ** bits;
  const yOf = (level) => 210 - (level / (levels - 1)) * 120;
  const wave = (heights, length) => heights.map((y, index) => `${index ? "L" : "M"}${left + index * length + (index ? 4 : 0)},${y}H${left + (index + 1) * length - 4}`).join("");
  sheet.box(left + step * pitch, 0, pitch, 262, "orange tint");
  sheet.text(0, 30, "Clock", "grey");
  sheet.path(wave(range(2 * WIRE_CLOCKS).map((index) => (index % 2 ? 48 : 12)), half), "blue stroke", 2.5);
  for (const level of range(levels)) {
    sheet.line(left, yOf(level), width, yOf(level), "grey dashed");
    sheet.text(left - 10, yOf(level), level.toString(2).padStart(bits, "0"), "grey code", "end");
  }
  const heights = symbols.map((symbol) => yOf(parseInt(symbol, 2)));
  sheet.path(wave(heights, pitch), "grey stroke dim", 2);
  sheet.path(wave(heights.slice(0, step + 1), pitch), "orange stroke", 4);
  sheet.text(0, 242, "Bits", "grey");
  symbols.slice(0, step + 1).forEach((symbol, index) => sheet.text(left + (index + 0.5) * pitch, 242, symbol, "bold code", "middle", sheet.size + 5));
  const caption = `${plural(bits * edges, "bit")} a clock on each pin, and ${(step + 1) * bits} sent so far. ` +
    `${dram.pins} pins × ${dram.mhz} MHz × ${bits * edges} / 8 = ${Math.round(dram.bandwidth)} GB/s.`;
  return { picture: sheet.finish(264, caption), caption };
}

LESSONS.bandwidth = {
  title: "Where the bytes go",
  machine: "GeForce RTX 4090",
  opening: "A GPU has a wide road to its own memory, and a narrow one to the host. Most kernels are as fast as the first allows, " +
    "and many programs as slow as the second.",
  figures: ({ saxpy, dram_bandwidth: peak }, { boards, signals }) => [
    figure({
      title: "Host, GPU and memory, to scale",
      lead: "Each link is drawn as wide as its bandwidth.",
      choices: { board: { label: "Board", options: boards.map(({ machine }) => shortTitle(machine.title)), first: boards.length - 1 } },
      draw: ({ board }, width) => boardPicture(boards[board], largest(boards.map(({ machine }) => machine.dram.bandwidth)), width),
    }),
    figure({
      title: "On the wire",
      lead: "One data pin, for four clocks. DDR sends on both edges of the clock. PAM4 also uses four voltages, so that each step carries two bits.",
      choices: { signal: { label: "Signal", options: signals.map(({ signalling }) => SIGNALS[signalling].name), first: 2 } },
      steps: { count: ({ signal }) => WIRE_CLOCKS * SIGNALS[signals[signal].signalling].edges, name: ({ step }) => `symbol ${step + 1}` },
      draw: ({ signal, step }, width) => wirePicture(signals[signal], step, width),
    }),
    figure({
      title: "SAXPY against the peak",
      lead: "y = a x + y reads 8 bytes and writes 4 for each element. Its effective bandwidth is those bytes over its time.",
      steps: { count: () => saxpy.length, name: ({ step }) => formatBytes(12 * saxpy[step].floats) },
      draw({ step }, width) {
        const run = saxpy[step];
        const pointsOf = (valueOf) => saxpy.map((each) => [12 * each.floats, valueOf(each)]);
        const series = [
          { label: "peak of the pins", tone: "grey", dash: [6, 4], pointRadius: 0, points: pointsOf(() => peak) },
          { label: "the kernel", tone: "orange", points: pointsOf((each) => each.bandwidth), pointRadius: saxpy.map((each) => (each === run ? 8 : 2.5)) },
          { label: "with its copies to and from the host", tone: "teal", points: pointsOf((each) => (12 * each.floats) / (each.time_ns + each.copy_time_ns)) },
        ];
        const why = run.bandwidth > peak ? "It seems to beat the pins, since its writes are still in the L2 when it ends."
          : run.bandwidth < 0.7 * peak ? "Much of that is the fixed cost of a launch." : "The rest goes on refresh, and on turning between reads and writes.";
        const best = saxpy.find((each) => each.bandwidth === largest(saxpy.map(({ bandwidth }) => bandwidth)));
        const labels = best.bandwidth > peak ? [{ x: 12 * best.floats, y: best.bandwidth, text: "writes are still in the L2", tone: "orange" }] : [];
        const up = { title: "Effective bandwidth (GB/s)", grace: "20%" };
        return {
          picture: lineChart("Effective bandwidth of SAXPY", width, series, { title: "Bytes read and written", kind: "bytes" }, up, labels),
          caption: `The kernel takes ${formatTime(run.time_ns)}, at ${percent(run.bandwidth / peak)} of the peak. ${why} ` +
            `Its copies take ${figureText(run.copy_time_ns / run.time_ns)} times as long.`,
        };
      },
    }),
  ],
};
