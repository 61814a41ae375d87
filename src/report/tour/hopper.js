"use strict";

const CYCLES_A_STEP = 100;
const CONSUMER_TONES = ["green", "teal"];

/** Each tile's copy, each consumer's products of it, and when its stage is free again. */
function tilesOf({ copies, products, stages }) {
  return copies.map(([[asked, arrived]], tile) => {
    const uses = products.map((consumer) => [consumer[tile][0][0], consumer[tile].at(-1)[1]]);
    return { tile, stage: tile % stages, asked, arrived, uses, parts: products.map((consumer) => consumer[tile]), freed: largest(uses.map(([, end]) => end)) };
  });
}

/** The SM at one moment. Returns the height at which it ends. */
function drawPipelineMoment(sheet, tiles, stages, now) {
  const { width, isNarrow } = sheet;
  const [height, column] = isNarrow ? [170, width * 0.29] : [220, width * 0.19];
  const held = range(stages).map((stage) => tiles.find((each) => each.stage === stage && each.asked <= now && now < each.freed));
  const [stageX, stageWidth] = [width * 0.36, width * 0.28];
  const stageHeight = Math.min((height - 22) / stages, 70);
  const stageY = (stage) => 22 + (height - 22 - stages * stageHeight) / 2 + stage * stageHeight;
  const arrow = (x1, y1, x2, y2, tone) => sheet.path(`M${x1},${y1}C${(x1 + x2) / 2},${y1} ${(x1 + x2) / 2},${y2} ${x2},${y2}`, `${tone} stroke`, 4);
  const half = (height - 22) / 2;
  const copying = held.filter((tile) => tile && now < tile.arrived);
  const isDone = tiles.at(-1).asked <= now;
  sheet.text(stageX + stageWidth / 2, 8, isNarrow ? "Shared memory" : "The ring, in shared memory", "grey", "middle");
  sheet.box(0, 22, column, half - 8, "gold tint", `Producer\n${isDone ? "has finished" : held.every(Boolean) ? (isNarrow ? "waits" : "waits for a free stage") : "asks"}`);
  sheet.box(0, 22 + half, column, half - 8, `orange ${copying.length ? "solid" : "tint"}`, `Copy engine\n${copying.length ? `${copying.length} in flight` : "idle"}`);
  held.forEach((tile, stage) => {
    const isFull = tile && now >= tile.arrived;
    const label = !tile ? "free" : `tile ${tile.tile} ${isFull ? "is here" : isNarrow ? "comes" : "is on its way"}`;
    if (tile && !isFull) arrow(column, 18 + 1.5 * half, stageX, stageY(stage) + stageHeight / 2 - 3, "orange");
    sheet.box(stageX, stageY(stage), stageWidth, stageHeight - 6, !tile ? "empty dashed" : isFull ? "blue solid" : "orange tint", [label, `tile ${tile?.tile}`]);
  });
  CONSUMER_TONES.forEach((tone, consumer) => {
    const tile = tiles.find(({ uses }) => uses[consumer][0] <= now && now < uses[consumer][1]);
    const y = 22 + consumer * half;
    if (tile) arrow(stageX + stageWidth, stageY(tile.stage) + stageHeight / 2 - 3, width - column, y + half / 2 - 4, tone);
    const doing = tile ? `${isNarrow ? "on" : "multiplies"} tile ${tile.tile}` : now >= tiles.at(-1).uses[consumer][1] ? "has finished" : "waits";
    sheet.box(width - column, y, column, half - 8, `${tone} ${tile ? "solid" : "tint"}`, `Consumer ${consumer + 1}\n${doing}`);
  });
  return height;
}

function pipelinePicture(pipeline, now, width) {
  const longest = pipeline.cycles;
  const sheet = new Sheet(width);
  const tiles = tilesOf(pipeline);
  const top = drawPipelineMoment(sheet, tiles, pipeline.stages, now) + 22;
  const [left, rowHeight] = sheet.isNarrow ? [50, 22] : [100, 32];
  const xOf = (cycle) => left + (cycle / longest) * (width - left);
  const span = (row, [from, to], look, label = []) => sheet.box(xOf(from), top + row * rowHeight, xOf(to) - xOf(from) - 0.5, rowHeight - 5, look, label, sheet.size - 2);
  const names = [...range(pipeline.stages).map((stage) => `Stage ${stage}`), ...CONSUMER_TONES.map((_, index) => `${sheet.isNarrow ? "Cons." : "Consumer"} ${index + 1}`)];
  names.forEach((name, row) => sheet.text(left - 6, top + (row + 0.42) * rowHeight, name, "grey", "end", sheet.size - 1));
  for (const { tile, stage, asked, arrived, freed, parts } of tiles) {
    span(stage, [asked, arrived], "orange tint", tile);
    span(stage, [arrived, freed], "blue solid", tile);
    parts.forEach((products, consumer) => products.forEach((product) => span(pipeline.stages + consumer, product, `${CONSUMER_TONES[consumer]} solid`)));
  }
  const bottom = top + names.length * rowHeight;
  sheet.line(xOf(now), top - 8, xOf(now), bottom, "red", 2.5);
  const caption = `With ${plural(pipeline.stages, "stage")}, ${tiles.length} tiles of ${formatBytes(pipeline.tile_bytes)} take ${pipeline.cycles.toLocaleString("en")} cycles, ` +
    `and the tensor cores work for ${percent(pipeline.tensor_cores_busy)} of them.`;
  const key = colourKey(["orange tint", "a copy in flight"], ["blue solid", "a tile in its stage"], ["green solid", "products on the tensor cores"]);
  return { picture: [sheet.finish(sheet.axis(xOf, 0, longest, bottom, "cycles"), caption), key], caption };
}

LESSONS.hopper = {
  title: "A producer and two consumers",
  machine: "H100",
  opening: "On the H100, threads need not carry data or multiply it themselves. One thread asks a copy engine for whole tiles. Two warpgroups " +
    "ask the tensor cores for whole products. All that is left for the program is to keep both supplied.",
  figures: ({ pipelines }) => [
    figure({
      title: "Copies and products in flight",
      lead: "Tiles go round a ring of stages in one SM. A barrier tells the consumers when a stage is full, and another tells the producer when it is free.",
      choices: { ring: { label: "Stages", options: pipelines.map(({ stages }) => String(stages)), first: pipelines.length - 1 } },
      steps: {
        count: ({ ring }) => Math.ceil(pipelines[ring].cycles / CYCLES_A_STEP),
        name: ({ step }) => `cycle ${step * CYCLES_A_STEP}`,
        first: ({ ring }) => Math.ceil((tilesOf(pipelines[ring])[5].uses[0][0] + 250) / CYCLES_A_STEP),
      },
      draw: ({ ring, step }, width) => pipelinePicture(pipelines[ring], step * CYCLES_A_STEP, width),
    }),
    figure({
      title: "What the stages buy",
      draw(_, width) {
        const rows = pipelines.map(({ stages, tensor_cores_busy: busy }) => ({ label: plural(stages, "stage"), bars: [{ value: busy, look: "green solid", text: `${percent(busy)} busy` }] }));
        const caption = "With one stage, copies and products take turns. With enough of them, the tensor cores wait only for the first tile.";
        return { picture: barPicture(width, rows, caption), caption };
      },
    }),
  ],
};
