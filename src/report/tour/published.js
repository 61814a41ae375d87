"use strict";

const WIDEST_ERROR = 0.5;

function errorPicture(rows, width) {
  const sheet = new Sheet(width);
  const [left, rowHeight] = sheet.isNarrow ? [0, 36] : [400, 26];
  const xOf = (error) => left + ((Math.min(Math.max(error / WIDEST_ERROR, -1), 1) + 1) / 2) * (width - left - 16) + 8;
  const height = 24 + rows.length * rowHeight;
  sheet.box(xOf(-0.1), 20, xOf(0.1) - xOf(-0.1), height - 20, "green tint dim");
  sheet.line(xOf(0), 20, xOf(0), height);
  for (const error of [-0.4, -0.2, 0, 0.2, 0.4]) sheet.text(xOf(error), 8, `${error > 0 ? "+" : ""}${percent(error)}`, "grey", "middle");
  rows.forEach(({ label, errors }, row) => {
    const y = 24 + (row + (sheet.isNarrow ? 0.72 : 0.5)) * rowHeight;
    sheet.text(sheet.isNarrow ? 0 : left - 10, sheet.isNarrow ? y - 16 : y, label, "", sheet.isNarrow ? "start" : "end", sheet.size - 1);
    sheet.line(xOf(-1), y, xOf(1), y, "grey dim");
    for (const { error, met } of errors) sheet.add("circle", { cx: xOf(error), cy: y, r: 5.5, opacity: 0.8, class: met ? "green solid" : "red solid" });
  });
  return sheet.finish(height, "Simulated figures against published ones");
}

LESSONS.published = {
  title: "How far to trust all this",
  machine: "Published figures",
  opening: "Here is every figure that others have measured on these GPUs, beside what the probe's kernels find on the simulated ones. " +
    "The descriptions are fitted to these figures, so this shows that the mechanisms can reproduce them, not how well other kernels are predicted.",
  figures({ figures: all }) {
    const cards = [...groupBy(all, ({ title }) => shortTitle(title))];
    return [figure({
      title: "Simulated against published",
      choices: { card: { label: "GPU", options: ["All", ...cards.map(([name]) => name)] } },
      draw({ card }, width) {
        const shown = card ? cards[card - 1][1] : all;
        const rows = card ? shown.map((each) => ({ label: `${each.what}: ${figureText(each.simulated)} for ${each.published} ${each.unit}`, errors: [each] }))
          : cards.map(([label, errors]) => ({ label, errors }));
        const caption = `${shown.filter(({ met }) => met).length} of ${shown.length} are met: within 10% of a single figure, or within the range of sources that disagree.`;
        return { picture: [errorPicture(rows, width), colourKey(["green solid", "met"], ["red solid", "missed; one that is far off is drawn at the edge"])], caption };
      },
    })];
  },
};
