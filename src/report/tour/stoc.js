"use strict";

const PIECE_TONES = { opaque: "green", transparent: "blue", mixed: "orange" };
const MODE_NAMES = { none: "No masks", software: "In software", stoc1: "STOC1", stoc3: "STOC3" };
/** The fields of a leaf, as rt/bvh/records.h has them: first bit, bits, tone, name. */
const LEAF_FIELDS = [
  [0, 96, "grey", "indices and flags"],
  [96, 32, "grey"],
  [101, 2, "gold", "ask the shader", "stoc1"],
  [104, 4, "green", "opaque pieces", "stoc1"],
  [108, 4, "blue", "transparent pieces", "stoc1"],
  [120, 4, "green", null, "stoc1"],
  [124, 4, "blue", null, "stoc1"],
  [128, 384, "purple", "four corners"],
  [512, 64, "green"],
  [576, 64, "blue"],
  [640, 64, "green"],
  [704, 64, "blue"],
  [768, 256, "teal", "where the full masks are"],
];

function piecesPicture({ texture, levels }, level, width) {
  const sheet = new Sheet(width);
  const side = Math.min(width, 460);
  const pieces = levels[level];
  sheet.add("rect", { width: side, height: side, fill: "#f5f5f5" });
  sheet.add("image", { href: texture, width: side, height: side });
  for (const { corners, state } of pieces)
    sheet.path(`M${corners.map(([u, v]) => `${u * side},${v * side}`).join("L")}Z`, `${PIECE_TONES[state]} glass`, level > 2 ? 0.7 : 1.5);
  const shareOf = (state) => pieces.filter((piece) => piece.state === state).length / pieces.length;
  const isBeside = width > side + 300;
  const [x, top] = isBeside ? [side + 40, 90] : [0, side + 20];
  const meanings = { transparent: "Transparent: the ray goes on", opaque: "Opaque: a hit, with no test", mixed: "Mixed: a shader must test it" };
  Object.entries(meanings).forEach(([state, meaning], index) => {
    const y = top + index * (isBeside ? 96 : 48);
    sheet.text(x, y, `${meaning} (${percent(shareOf(state))})`, `${PIECE_TONES[state]} bold`, "start", sheet.size + (isBeside ? 2 : 0));
    sheet.box(x, y + 14, width - x, isBeside ? 32 : 16, "empty");
    if (shareOf(state)) sheet.box(x, y + 14, (width - x) * shareOf(state), isBeside ? 32 : 16, `${PIECE_TONES[state]} solid`);
  });
  const caption = `With ${plural(4 ** level, "piece")} to a triangle, ${percent(1 - shareOf("mixed"))} of this sprig needs no alpha test.`;
  return { picture: sheet.finish(isBeside ? side : top + 136, caption), caption };
}

function leafPicture(bytes, mode, width) {
  const sheet = new Sheet(width);
  const [left, bitsInRow] = sheet.isNarrow ? [26, 64] : [40, 128];
  const [pitch, rowHeight] = [(width - left) / bitsInRow, sheet.isNarrow ? 22 : 34];
  const fields = LEAF_FIELDS.filter(([first, , , , from]) => first < 8 * bytes.length && (!from || mode !== "none"));
  for (const bit of range(8 * bytes.length)) {
    const [, , tone] = fields.findLast(([first, count]) => bit >= first && bit < first + count);
    const [column, y] = [bit % bitsInRow, Math.floor(bit / bitsInRow) * rowHeight];
    const isSet = hasLane(bytes[bit >> 3], bit % 8);
    sheet.box(left + column * pitch + (bit % 8) * -0.4 + 2, y, pitch - 1.6, rowHeight - 6, `${tone} ${isSet ? "solid" : "tint"}`);
    if (column === 0) sheet.text(left - 6, y + rowHeight / 2 - 3, bit / 8, "grey", "end", sheet.size - 2);
  }
  const caption = {
    none: `A leaf holds two triangles in ${bytes.length} bytes, of which their four corners take 48.`,
    stoc1: `STOC1 finds 18 spare bits in the same ${bytes.length} bytes: two for each of a triangle's 4 pieces, and two flags.`,
    stoc3: `STOC3 doubles the leaf to ${bytes.length} bytes. It holds 64 pieces of each triangle, and points to finer masks.`,
  }[mode];
  const key = colourKey(...fields.filter(([, , , name]) => name).map(([, , tone, name]) => [`${tone} solid`, name]));
  return { picture: [sheet.finish(((8 * bytes.length) / bitsInRow) * rowHeight, caption), key], caption };
}

function anyHitPicture({ picture, modes, hottest }, width) {
  const framed = (src, text) => element("figure", {}, element("img", { src, alt: text }), element("figcaption", {}, text));
  const gallery = element("div", { className: "gallery" }, framed(picture, "The picture"), modes.map((mode) => framed(mode.heat_map, MODE_NAMES[mode.opacity])));
  const [first, last] = [modes[0], modes.at(-1)];
  const rows = modes.map((mode) => ({
    label: MODE_NAMES[mode.opacity],
    bars: [["any_hit_launches", "purple"], ["alpha_tests", "orange"], ["cycles", "grey"]].map(([key, tone]) =>
      ({ value: mode[key] / first[key], look: `${tone} solid`, text: percent(mode[key] / first[key]) })),
  }));
  const caption = `The maps show any-hit shaders launched for each pixel, from none in black to ${hottest} in white. ` +
    `STOC3 skips ${percent(1 - last.alpha_tests / first.alpha_tests)} of the alpha tests, since a mixed piece leads on to a finer mask. The picture is the same.`;
  const key = colourKey(["purple solid", "shaders launched"], ["orange solid", "alpha tests"], ["grey solid", "time"]);
  return { picture: [gallery, barPicture(width, rows, caption), key], caption };
}

LESSONS.stoc = {
  title: "Rays through leaves",
  machine: "Xe3's ray tracing unit",
  opening: "Foliage is drawn as large triangles, mostly cut away by a texture. Whenever a ray meets one, the hardware must stop and launch an " +
    "any-hit shader to ask whether it really hit. Sub-triangle opacity culling, STOC, answers most of those questions beforehand.",
  source: "The leaves are laid out as in Intel's compiler. Counts are exact; the unit's latencies are estimates.",
  figures: (_, { tree, fence }) => [
    figure({
      title: "One sprig, cut into pieces",
      lead: "This sprig is eight triangles. STOC1 cuts each into 4 pieces, and STOC3 into 64.",
      choices: { level: { label: "Pieces to a triangle", options: tree.levels.map((_, level) => String(4 ** level)), first: 3 } },
      draw: ({ level }, width) => piecesPicture(tree, level, width),
    }),
    figure({
      title: "The bytes of a leaf",
      lead: "The record in the BVH for two of those triangles. Each cell is a bit, solid if it is set.",
      choices: { kind: { label: "Leaf", options: Object.keys(tree.leaves).map((mode) => MODE_NAMES[mode]), first: 2 } },
      draw: ({ kind }, width) => leafPicture(...Object.entries(tree.leaves)[kind].toReversed(), width),
    }),
    figure({
      title: "Where the any-hit work goes",
      lead: "In software, the shader is still launched, and reads the mask itself. A fence gains little, since a wire runs through nearly every piece.",
      choices: { scene: { label: "Scene", options: ["Tree", "Fence"] } },
      draw: ({ scene }, width) => anyHitPicture([tree, fence][scene].trace, width),
    }),
  ],
};
