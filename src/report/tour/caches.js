"use strict";

const GPU_TONES = ["red", "blue", "green", "gold"];
const PATHS = ["vector", "scalar", "texture"];

function levelLabels(gpu, tone, points, heightOf, width) {
  const levels = gpu.levels.map((level) => ({ bytes: level.bytes, y: heightOf(level), text: level.name === "dram" ? "DRAM" : formatBytes(level.bytes) }));
  const reached = levels.filter((_, index) => index === 0 || levels[index - 1].bytes < points.at(-1)[0]);
  return width < NARROW ? [] : plateauLabels(reached, tone, [points[0][0], points.at(-1)[0]]);
}

/** The height of a curve well within a level. */
const heightWithin = (points) => (level) => (points.findLast(([footprint]) => footprint <= level.bytes / 1.3) ?? points[0])[1];

LESSONS.caches = {
  title: "Four memory hierarchies",
  machine: "HD 6950, RDNA 2, RDNA 3, HD 530",
  opening: "Make a kernel's data larger and larger, and it falls out of one cache after another. Each plateau below is a level. " +
    "These curves come from the same kernels that warpglass probe runs on a real card.",
  source: "After Chips and Cheese on the HD 6950 against the RX 6900 XT, 2023.",
  figures({ gpus }, { curves, modes }) {
    const names = gpus.map(({ title }) => shortTitle(title));
    const [old, recent, latest] = gpus;
    const everyGpu = (pointsOf) => curves.map((each, index) => ({ label: names[index], tone: GPU_TONES[index], points: pointsOf(each) }));
    const labelled = (series, width) => series.flatMap(({ tone, points }, index) => levelLabels(gpus[index], tone, points, heightWithin(points), width));
    const level = (gpu, name) => gpu.levels.find((each) => each.name === name);
    const latencyAxis = { title: "Simulated latency (ns)", kind: "log" };
    const bandwidthAxis = { title: "Simulated bandwidth (GB/s)" };
    const unitsAxis = { title: "Work-groups, one to a unit" };
    return [
      figure({
        title: "Latency by footprint",
        lead: "One load after another, each giving the address of the next.",
        choices: { path: { label: "Path", options: PATHS } },
        draw({ path }, width) {
          const series = everyGpu(({ latency }) => latency[PATHS[path]]);
          // The vector path goes on to a footprint that no cache holds.
          if (path === 0) series.forEach((each, index) => (each.points = [...each.points, [2 ** 30, level(gpus[index], "dram").latency]]));
          const caption = `By this path the ${names[0]}'s first cache takes ${formatTime(series[0].points[0][1])}. ` +
            `The ${names[1]} gets to DRAM and back in ${formatTime(level(recent, "dram").latency)}.`;
          return { picture: lineChart("Latency by footprint", width, series, FOOTPRINT_AXIS, latencyAxis, labelled(series, width)), caption };
        },
      }),
      figure({
        title: "Three ways to the same data",
        lead: "A vector load has an address for each lane, and a scalar load one for the whole wave. A texture load leaves the address to the texture unit.",
        choices: { gpu: { label: "GPU", options: names, first: 1 } },
        draw({ gpu }, width) {
          const { latency } = curves[gpu];
          const series = PATHS.map((path, index) => ({ label: path, tone: toneOf(index), dash: DASHES[index], points: latency[path].slice(0, latency.scalar.length) }));
          const order = PATHS.toSorted((a, b) => latency[a][0][1] - latency[b][0][1]).map((path) => `${path} ${formatTime(latency[path][0][1])}`);
          return { picture: lineChart("Latency by path", width, series, FOOTPRINT_AXIS, latencyAxis), caption: `From the first cache: ${order.join(", ")}.` };
        },
      }),
      figure({
        title: "Bandwidth by footprint",
        choices: { who: { label: "Read by", options: ["the whole chip", "one work-group"] } },
        draw({ who }, width) {
          const series = everyGpu((each) => (who ? each.one_group : each.whole_chip));
          const times = (name) => figureText(level(recent, name).bandwidth / level(old, name).bandwidth);
          return {
            picture: lineChart("Bandwidth by footprint", width, series, FOOTPRINT_AXIS, { ...bandwidthAxis, kind: "log" }),
            caption: `Over the whole chip, the ${names[1]}'s L2 has ${times("l2")} times the bandwidth of the ${names[0]}'s, but its DRAM only ${times("dram")} times.`,
          };
        },
      }),
      figure({
        title: "Bandwidth by units loaded",
        choices: { level: { label: "From", options: ["the first cache", "DRAM"] } },
        draw({ level: which }, width) {
          const series = everyGpu(({ by_units: byUnits }) => (which ? byUnits.dram : byUnits.first));
          const [[, alone], [units, all]] = [series[2].points[0], series[2].points.at(-1)];
          const caption = which ? "All units share DRAM, and a part of the chip is enough to fill it."
            : `Each unit has a first cache of its own, so the lines are straight. But the ${names[2]}'s bends: ${units} units give ${figureText(all / alone)} times what one does.`;
          return { picture: lineChart("Bandwidth by units loaded", width, series, unitsAxis, bandwidthAxis), caption };
        },
      }),
      figure({
        title: "RDNA 3's clock falls under load",
        lead: "A chip that would draw more than its limit of power slows down.",
        draw(_, width) {
          const series = everyGpu(({ clock }) => clock);
          const [[, first], [, last]] = [series[2].points[0], series[2].points.at(-1)];
          return {
            picture: lineChart("Clock by units loaded", width, series, { title: "Units that compute" }, { title: "Simulated clock (MHz)" }),
            caption: `The ${shortTitle(latest.title)} runs one unit at ${figureText(first)} MHz, and all of them at ${figureText(last)}: ${percent(1 - last / first)} less.`,
          };
        },
      }),
      figure({
        title: "CU mode against WGP mode",
        lead: `A WGP of the ${names[1]} has two halves, each with its own first cache. In CU mode a work-group keeps to one of them.`,
        choices: { level: { label: "From", options: ["the first cache", "the Infinity Cache"], first: 1 } },
        draw({ level: which }, width) {
          const series = [["WGP mode", "blue", modes.wgp], ["CU mode", "orange", modes.cu]].map(([label, tone, mode]) => ({ label, tone, points: which ? mode.last : mode.first }));
          const ratio = (index) => percent(series[1].points.at(index)[1] / series[0].points.at(index)[1]);
          return {
            picture: lineChart("Bandwidth in each mode", width, series, unitsAxis, bandwidthAxis),
            caption: `In CU mode one work-group gets ${ratio(0)} of the bandwidth, and ${series[0].points.at(-1)[0]} of them get ${ratio(-1)}.`,
          };
        },
      }),
      figure({
        title: "Bytes for each FLOP",
        lead: "What each level can deliver, over what the whole chip computes in FP32.",
        draw(_, width) {
          const rows = [["l1", "First cache"], ["l2", "L2"], ["l3", "Last cache"], ["dram", "DRAM"]].map(([name, label]) => ({
            label,
            bars: gpus.flatMap((gpu, index) => {
              const value = level(gpu, name)?.bandwidth / gpu.gigaflops;
              return value ? [{ value, look: `${GPU_TONES[index]} solid`, text: value.toFixed(3) }] : [];
            }),
          }));
          const share = (gpu) => level(gpu, "dram").bandwidth / gpu.gigaflops;
          const caption = `The ${names[0]} has ${figureText(share(old) / share(recent))} times as many bytes of DRAM for each operation as the ${names[1]}. The Infinity Cache is there to make that up.`;
          return { picture: [barPicture(width, rows, caption), colourKey(...names.map((name, index) => [`${GPU_TONES[index]} solid`, name]))], caption };
        },
      }),
    ];
  },
};
