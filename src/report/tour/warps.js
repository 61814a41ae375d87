// The lessons about one warp, each of which ends with a whole program's profile or check.
"use strict";

const SIDE_TONES = { then: "green", else: "orange", loop: "purple" };

/** The lesson's two kernels, of which the second mends the first. */
function programFigure({ launches, device }, lead, labels, detailOf) {
  return figure({
    title: "In a whole program",
    lead,
    draw(_, width) {
      const rows = launches.map((launch, index) =>
        ({ label: labels[index], bars: [{ value: launch.time_ns, look: index ? "green solid" : "orange solid", text: formatTime(launch.time_ns) }] }));
      const [slow, fast] = launches;
      const caption = `The second kernel is ${figureText(slow.time_ns / fast.time_ns)} times as fast on the ${device.title}: ${detailOf(slow, fast)}.`;
      return { picture: barPicture(width, rows, caption), caption };
    },
  });
}

function divergencePicture(issues, step, width) {
  const sheet = new Sheet(width);
  const [left, rowHeight] = sheet.isNarrow ? [28, 29] : [310, 24];
  const pitch = (width - left) / WARP_LANES;
  sheet.text(0, 8, "Cycle", "grey");
  if (!sheet.isNarrow) for (const lane of range(WARP_LANES)) sheet.text(left + (lane + 0.5) * pitch, 8, lane, "grey", "middle", 12);
  issues.forEach(({ cycle, note, lanes }, row) => {
    const y = 22 + row * rowHeight;
    const tone = SIDE_TONES[note.split(":")[0]] ?? "blue";
    const emphasis = row === step ? "bold" : row > step ? "dim" : "";
    const [cellY, cellHeight] = sheet.isNarrow ? [y + 14, 12] : [y, rowHeight - 3];
    sheet.text(sheet.isNarrow ? 22 : 38, y + (sheet.isNarrow ? 6 : 10), cycle, `grey ${emphasis}`, "end");
    sheet.text(sheet.isNarrow ? left : 56, y + (sheet.isNarrow ? 6 : 10), note, `${tone} code ${emphasis}`);
    for (const lane of range(WARP_LANES)) {
      const look = row > step ? "empty dim" : hasLane(lanes, lane) ? `${tone} solid` : "empty";
      sheet.box(left + lane * pitch + 1, cellY, pitch - 2, cellHeight, look);
    }
    if (row === step) sheet.box(left - 1, cellY - 2, width - left + 2, cellHeight + 4, "stroke");
  });
  const done = issues.slice(0, step + 1);
  const mean = sum(done.map(({ lanes }) => countLanes(lanes))) / done.length;
  const caption = `In cycle ${issues[step].cycle}, ${countLanes(issues[step].lanes)} of ${WARP_LANES} lanes work. ` +
    `So far the warp has issued ${plural(done.length, "instruction")}, with ${figureText(mean)} lanes active on average.`;
  const key = colourKey(["blue solid", "all together"], ["green solid", "first side"], ["orange solid", "second side"], ["purple solid", "loop"], ["empty", "masked off"]);
  return { picture: [sheet.finish(22 + issues.length * rowHeight, caption), key], caption };
}

LESSONS.divergence = {
  title: "A warp takes both sides of a branch",
  machine: "H100: divergence",
  opening: "The 32 lanes of a warp share one instruction at a time. When they disagree at a branch, the warp runs one side with the other lanes " +
    "masked off, and then the other side. A masked lane takes its time and does nothing.",
  figures(results, { branches }) {
    const issuesOf = ({ branch }) => branches[branch].issues.filter(({ note, text }) => note && text !== "NOP");
    return [
      figure({
        title: "Lanes, cycle by cycle",
        lead: "Each row is an instruction that one warp issued, and each column a lane.",
        choices: { branch: { label: "Branch on", options: branches.map(({ name }) => name), first: 2 } },
        steps: { count: (state) => issuesOf(state).length, name: (state) => `cycle ${issuesOf(state)[state.step].cycle}` },
        draw: (state, width) => divergencePicture(issuesOf(state), state.step, width),
      }),
      programFigure(results, "In lessons/divergence.cu, half of the threads take each side in both kernels. Only the way they are dealt to warps differs.",
        ["Odd and even threads differ", "Whole warps differ"],
        (slow, fast) => `${figureText(fast.active_lanes)} lanes of an instruction are active, against ${figureText(slow.active_lanes)}`),
    ];
  },
};

LESSONS.coalescing = {
  title: "Memory moves in sectors",
  machine: "H100: coalescing",
  opening: "A lane asks for four bytes, but memory only moves sectors of 32. If neighbouring lanes want neighbouring words, a few sectors serve " +
    "the whole warp. If they do not, most of what is moved is thrown away.",
  figures: (results, { loads }) => [
    figure({
      title: "Lanes against sectors",
      choices: { load: { label: "Lane i reads", options: loads.map(({ name }) => name), first: 2 } },
      steps: { count: () => WARP_LANES, name: ({ step }) => `lane ${step}` },
      draw: ({ load, step }, width) => sectorPicture(loads[load].access, width, step + 1),
    }),
    figure({
      title: "What each pattern costs",
      lead: `${loads[0].threads.toLocaleString("en")} threads read one float each.`,
      draw(_, width) {
        const rows = loads.map((load) => ({ label: load.name, bars: [{ value: load.dram_bytes, look: "orange solid", text: `${formatBytes(load.dram_bytes)}, ${formatTime(load.time_ns)}` }] }));
        const caption = "The bars are bytes read from DRAM. It gives two sectors at a time, so the waste still grows after each lane has a sector to itself.";
        return { picture: barPicture(width, rows, caption), caption };
      },
    }),
    programFigure(results, "The two kernels of lessons/coalescing.cu brighten the same image.", ["A warp walks down a column", "A warp walks along a row"],
      (slow, fast) => `it loads ${fast.global_load_sectors.toLocaleString("en")} sectors, against ${slow.global_load_sectors.toLocaleString("en")}`),
  ],
};

/** Each of `strides` has a `stride` and an `access`. */
function bankFigure(title, lead, strides, first, remarkOn = () => "") {
  return figure({
    title,
    lead,
    choices: { stride: { label: "Stride in words", options: strides.map(({ stride }) => String(stride)), first } },
    steps: { count: ({ stride }) => passesOf(strides[stride].access).length, name: ({ step }) => `pass ${step + 1}`, first: () => 0 },
    draw({ stride, step }, width) {
      const { picture, caption } = bankPicture(strides[stride].access, width, step);
      return { picture, caption: `${caption} ${remarkOn(strides[stride])}` };
    },
  });
}

LESSONS.banks = {
  title: "Shared memory has banks",
  machine: "H100: bank conflicts",
  opening: "Shared memory is 32 small memories side by side, and successive words go to successive banks. Each bank gives one word at a time. " +
    "Lanes that want different words of one bank must take turns.",
  figures: (results, { strides }) => [
    bankFigure("Lanes against banks", "Lane i reads word i × stride. A column of a 32 × 32 tile has a stride of 32; one word of padding makes it 33.", strides, 4,
      ({ stride }) => (stride === 0 ? "Lanes that want the same word all get it at once." : stride % 2 ? "An odd stride reaches every bank." : "")),
    programFigure(results, "The two kernels of lessons/banks.cu transpose a matrix through a tile in shared memory.", ["Rows of 32 words", "Rows of 33 words"],
      (slow, fast) => `it has ${fast.shared_bank_conflicts.toLocaleString("en")} bank conflicts, against ${slow.shared_bank_conflicts.toLocaleString("en")}`),
  ],
};

LESSONS.race = {
  title: "Warps do not wait for each other",
  machine: "H100: a race",
  opening: "In lessons/race.cu each thread stores one element and then reads another thread's. Nothing makes the second wait for the first. " +
    "A GPU often gives the right answer all the same, which is why it takes a checker to see the fault.",
  figures: (results) => results.findings.map((finding) => findingCard(finding, "Error")),
};
