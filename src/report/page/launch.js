// The cards that explain one launch.
"use strict";

const SECTOR_BYTES = 32;
const STALLS = {
  issued: ["#16b364", "issued an instruction"],
  not_selected: ["#a9cdb8", "was ready, but another warp issued"],
  dependence: ["#d9b02b", "waited for an earlier result"],
  memory: ["#4f86d1", "waited for memory"],
  shared: ["#a070dc", "waited for shared memory or a constant"],
  pipe_busy: ["#ea7d33", "waited for a busy pipe"],
  memory_queue: ["#2bb0bd", "waited for room in the memory queue"],
  barrier: ["#dc5568", "waited at a barrier"],
  branch: ["#a98063", "waited for a branch"],
  fetch: ["#8c95a3", "waited for its instruction to be fetched"],
  clause: ["#d873c4", "waited for a clause switch"],
  tokens: ["#87992f", "waited for a scoreboard token"],
  bulk_copy: ["#1d4fa8", "waited for a bulk copy"],
  product: ["#c2338f", "waited for its matrix products"],
  mbarrier: ["#f0a3a0", "waited for other warps at an mbarrier"],
};
const IN_FLIGHT = { bulk_copy: "a bulk copy", product: "a matrix product" };

const sizeText = (axes) => axes.filter((size, axis) => axis === 0 || size > 1 || axes[axis + 1] > 1).join("×");
const perSecond = (amount, launch) => (amount / launch.time_ns) * 1e9;
const changeText = (old, now) => (!old ? "new" : old === now ? "" : `${now > old ? "+" : "−"}${percent(Math.abs(now / old - 1))}`);
const placeText = (entry) => `${baseName(entry.file)}:${entry.line}`;

function summaryCard(launch, device, chooser) {
  const bandwidth = perSecond(launch.dram_bytes, launch);
  const arithmetic = perSecond(launch.flops, launch);
  const ofPeak = (rate, peak) => (peak > 0 ? `, ${percent(rate / peak)} of peak` : "");
  const advice = launch.advice.map((item) =>
    `Try${item.line ? ` at ${placeText(item)}` : ""}: ${item.text} ${item.timed === false ? "Estimated at" : "Expect about"} ${item.speedup.toFixed(1)}x.`);
  const reuse = launch.reused ? ["It reused the timing of an earlier launch with the same arguments."] : [];
  const caller = launch.python_line ? [`From ${launch.operator || "Python"} at ${baseName(launch.python_file)}:${launch.python_line}.`] : [];
  const sample = `Timed from ${percent(launch.timed_fraction)} of its blocks.`;
  return card(
    `${launch.label || launch.name}  <<<${sizeText(launch.grid)}, ${sizeText(launch.block)}>>>`,
    "",
    figures([
      [launch.expected_error ? `Time, ±${percent(launch.expected_error)}` : "Time", formatTime(launch.time_ns)],
      ["Limiter", launch.limiter],
      ["DRAM", formatRate(bandwidth, "B/s")],
      [launch.main_pipe + (launch.main_pipe === "matrix" ? "" : ofPeak(arithmetic, device.peak_flops[launch.main_pipe])), formatRate(arithmetic, "FLOP/s")],
      [`Occupancy, of ${percent(launch.occupancy.fraction)}`, percent(launch.occupancy.achieved)],
      ["Active lanes", launch.active_lanes ? launch.active_lanes.toFixed(1) : "–"],
      ["Energy", scaled(launch.energy_j * 1e6, ["µJ", "mJ", "J"])],
    ]),
    [launch.explanation, ...advice].map((text) => element("p", {}, text)),
    [...caller, ...(launch.label ? [launch.name] : []), ...launch.notes, ...reuse, ...(launch.sampled ? [sample] : [])].map(note),
    chooser,
  );
}

/** Deals spans that may overlap to as few rows as will hold them. */
function stackedRows(spans, label) {
  const rows = [];
  for (const span of spans.toSorted((a, b) => a.start - b.start)) {
    const row = rows.find((row) => row.spans.at(-1).end <= span.start);
    if (row) row.spans.push(span);
    else rows.push({ label: rows.length ? "" : label, spans: [span] });
  }
  return rows;
}

function warpsCard(detail, device, showPtx) {
  const title = "One unit's warps, cycle by cycle";
  if (!detail?.waves.length) return card(title, "", note("Profile with --html or --details to record this, the source and the PTX."));
  const ptx = new Map(detail.ptx.map((line) => [line.ptx_line, line]));
  const spanOf = ([wave, start, length, stall, line]) => (
    { wave, start, end: start + length, stall, ptx: ptx.get(line), colour: STALLS[stall][0], isOnTop: stall === "issued" }
  );
  const spans = detail.waves.map(spanOf);
  const flights = (detail.in_flight ?? []).map((flight) => ({ ...spanOf(flight), isInFlight: true }));
  spans.sort((a, b) => a.wave - b.wave || a.start - b.start);
  const word = device.wave_width === 32 ? "warp" : "wave";
  const rows = [...groupBy(spans, (span) => span.wave)].map(([wave, spans]) => ({ label: `${word} ${wave}`, spans }));
  rows.push(...stackedRows(flights.filter((span) => span.stall === "bulk_copy"), "copies"));
  rows.push(...stackedRows(flights.filter((span) => span.stall === "product"), "products"));
  const doing = ({ stall, isInFlight }) => (isInFlight ? `had ${IN_FLIGHT[stall]} in flight` : STALLS[stall][1]);
  const lanes = new Lanes({
    description: title,
    rows,
    rowHeight: Math.min(Math.max(Math.floor(330 / rows.length), 5), 18),
    format: (cycle) => `cycle ${cycle}`,
    describe: (span) =>
      `Cycles ${span.start} to ${span.end - 1}: ${word} ${span.wave} ${doing(span)}` +
      (span.ptx ? ` at ${placeText(span.ptx)}, ${span.ptx.text}` : ""),
    choose: (span) => span.ptx && showPtx(span.ptx),
  });
  const seen = new Set([...spans, ...flights].map((span) => span.stall));
  const key = Object.entries(STALLS).filter(([name]) => seen.has(name));
  return card(title, "", lanes.node(), legend(key.map(([name, [colour]]) => [name, colour])));
}

function sharesCard(title, heading, shares, colourOf) {
  const sorted = Object.entries(shares).filter(([, share]) => share >= 0.005).sort((a, b) => b[1] - a[1]);
  const rows = sorted.map(([name, share]) => [name, percent(share), bar(share, colourOf(name))]);
  return card(title, "third", table([heading, "Share", ""], rows));
}

function memoryCard(launch) {
  const part = (name, text, busy = 0) => {
    const box = element("div", { className: "part" }, element("b", {}, name), text ? ` ${text}` : null);
    box.style.background = heat(busy * busy);
    return box;
  };
  const level = (...parts) => element("div", { className: "level" }, parts);
  const traffic = (text) => element("div", { className: "traffic" }, text);
  const moved = (bytes) => traffic(`↕ ${formatBytes(bytes)}, ${formatRate(perSecond(bytes, launch), "B/s")}`);
  const hits = (rate) => `${percent(rate / 100)} hits`;
  const busy = launch.utilisation;
  const sectors = launch.global_load_sectors + launch.global_store_sectors;
  return card(
    "Memory hierarchy",
    "third",
    level(part("Threads", `ask for ${formatBytes(launch.requested_bytes)}`)),
    level(traffic(`↕ ${formatBytes(sectors * SECTOR_BYTES)}`), traffic(`↕ ${formatRate(launch.shared_wavefronts, "")} passes`)),
    level(part("L1", hits(launch.l1_hit_pct), busy.l1), part("Shared", `${formatRate(launch.shared_bank_conflicts, "")} conflicts`, busy.shared)),
    level(moved(launch.l2_sectors * SECTOR_BYTES)),
    level(part("L2", hits(launch.l2_hit_pct), busy.l2)),
    level(traffic(`↑ ${formatBytes(launch.dram_read_bytes)} read`), traffic(`↓ ${formatBytes(launch.dram_write_bytes)} written`)),
    level(part("DRAM", `${percent(busy.dram)} busy`, busy.dram)),
  );
}

function rooflineCard(launch, others, device) {
  const pointOf = (one) => [one.flops / one.dram_bytes, perSecond(one.flops, one)];
  const isPlottable = (one) => one.flops > 0 && one.dram_bytes > 0 && one.main_pipe === launch.main_pipe;
  const peak = device.peak_flops[launch.main_pipe];
  if (!isPlottable(launch) || !peak) return card("Roofline", "third", note("It needs both floating-point work and DRAM traffic."));
  const bandwidth = device.dram_bandwidth * 1e9;
  const ridge = peak / bandwidth;
  const intensity = pointOf(launch)[0];
  const [left, right] = [Math.min(intensity, ridge) / 10, Math.max(intensity, ridge) * 10];
  const series = [
    { label: `${launch.main_pipe} roof`, points: [[left, left * bandwidth], [ridge, peak], [right, peak]] },
    { label: "this launch", points: [pointOf(launch)], pointRadius: 6 },
    { label: "other kernels", points: others.filter(isPlottable).map(pointOf), pointRadius: 3, showLine: false },
  ];
  return card("Roofline", "third", plot("Roofline", series, axis("FLOP per DRAM byte", "logarithmic"), axis("FLOP/s", "logarithmic")));
}

function occupancyCards(launch, detail) {
  const curves = [
    ["registers", "registers a thread", 1, String],
    ["shared_bytes", "shared memory a block", 1024, (kibibytes) => `${kibibytes} KiB`],
  ];
  return curves.map(([key, name, unit, format]) => {
    const series = [
      { label: "possible", points: detail.occupancy[key].map(([x, y]) => [x / unit, y]), stepped: "after" },
      { label: "this launch", points: [[launch[key] / unit, launch.occupancy.fraction]], pointRadius: 6, clip: false, order: -1 },
    ];
    const title = `Occupancy against ${name}`;
    return card(title, "third", plot(title, series, axis(name, "linear", format), { ...axis("occupancy", "linear", percent), min: 0, max: 1 }));
  });
}

/** A machine instruction, after what it cost each time. */
function instructionEntry(instruction, ptx) {
  const figure = (value, width) => (value ? value.toFixed(1) : "").padStart(width);
  const stall = instruction.share >= 0.001 ? instruction.stall : "";
  const costs = stall.padEnd(13) + instruction.active_lanes.toFixed(0).padStart(5) + figure(instruction.sectors, 9) + figure(instruction.conflicts, 11);
  const { file = "", line = 0 } = ptx.get(instruction.ptx_line) ?? {};
  return { ...instruction, file, line, text: `${costs}   ${instruction.text}` };
}

/** The source beside its machine code and its PTX. Choosing a line marks its counterparts. */
function listingCards(launch, detail, sources) {
  const entries = [];
  const pictures = element("div", { className: "cards" });
  const choose = (place) => {
    if (detail?.samples?.length) {
      const isHere = (line) => (line.line > 0 ? placeText(line) === placeText(place) : line.ptx_line === (place.ptx_line ?? place.line));
      pictures.replaceChildren(lineFigure(`Lanes, sectors and banks at ${placeText(place)}`, detail.ptx.filter(isHere), detail, place.ptx_line));
    }
    for (const entry of entries) entry.node.classList.toggle("chosen", placeText(entry) === placeText(place) && entry.line > 0);
    for (const pane of panes) {
      const target = entries.find((entry) => pane.contains(entry.node) && entry.ptx_line && entry.ptx_line === place.ptx_line);
      const node = target?.node ?? pane.querySelector(".chosen");
      if (node) pane.scrollTop = node.offsetTop - pane.clientHeight / 3;
    }
  };
  const lineNode = (entry, number) => {
    const cost = entry.share >= 0.001 ? percent(entry.share) : "";
    const node = element("div", { className: "line" }, element("span", {}, cost), element("span", {}, String(number)), entry.text ?? "");
    node.style.background = heat(entry.share ?? 0);
    node.onclick = () => choose(entry);
    node.onkeydown = (event) => event.key === "Enter" && choose(entry);
    if (entry.share >= 0.01) node.tabIndex = 0;
    entries.push({ ...entry, node });
    return node;
  };
  const source = [...groupBy(launch.lines, (line) => line.file)].flatMap(([file, costly]) => {
    const shares = new Map(costly.map((line) => [line.line, line.share]));
    const whole = (sources?.[file] ?? []).map((text, index) => ({ file, text, line: index + 1, share: shares.get(index + 1) }));
    return [note(file || "No line information: build with -lineinfo."), ...(whole.length ? whole : costly).map((entry) => lineNode(entry, entry.line))];
  });
  const panes = [scrolling("listing", source)];
  const titles = ["Source, by share of warp time"];
  if (detail?.instructions?.length) {
    const ptx = new Map(detail.ptx.map((line) => [line.ptx_line, line]));
    const heading = element("div", { className: "line heading" }, element("span", {}, "time"), element("span", {}, "line"), "mostly       lanes  sectors  conflicts");
    const lines = detail.instructions.map((each) => instructionEntry(each, ptx)).map((entry) => lineNode(entry, entry.line || ""));
    panes.push(scrolling("listing", [heading, ...lines]));
    titles.push(launch.code === "listing" ? "Machine code, as ptxas assembles it" : "Machine code, estimated");
  }
  if (detail) {
    panes.push(scrolling("listing", detail.ptx.map((entry) => lineNode(entry, entry.ptx_line))));
    titles.push("PTX");
  }
  if (launch.lines.length) queueMicrotask(() => choose(launch.lines[0]));
  const cards = panes.map((pane, side) => card(titles[side], detail && side < 2 ? "half" : "", pane));
  cards.splice(2, 0, ...(detail?.samples?.length ? [pictures] : []));
  return { cards, choose };
}

/** What has changed since the baseline's launch of the same kernel. */
function baselineCard(launch, before) {
  const count = (value) => formatRate(value, "");
  const rowOf = (name, valueOf, format) => {
    const [old, now] = [valueOf(before) ?? 0, valueOf(launch) ?? 0];
    return old || now ? [[name, format(old), format(now), changeText(old, now)]] : [];
  };
  const states = Object.keys(STALLS).filter((name) => Math.max(launch.stalls[name] ?? 0, before.stalls[name] ?? 0) >= 0.05);
  return card("Against the baseline", "", table(["", "Baseline", "Now", "Change"], [
    ...rowOf("Time", (one) => one.time_ns, formatTime),
    ["Limiter", before.limiter, launch.limiter, ""],
    ...rowOf("Instructions", (one) => one.sass_warp_instructions, count),
    ...rowOf("Registers", (one) => one.registers, String),
    ...rowOf("Occupancy", (one) => one.occupancy.achieved, percent),
    ...rowOf("Sectors loaded", (one) => one.global_load_sectors, count),
    ...rowOf("Sectors stored", (one) => one.global_store_sectors, count),
    ...rowOf("Bank conflicts", (one) => one.shared_bank_conflicts, count),
    ...rowOf("DRAM traffic", (one) => one.dram_bytes, formatBytes),
    ...states.flatMap((name) => rowOf(`Time in the state ${name}`, (one) => one.stalls[name] * one.time_ns || 0, formatTime)),
  ]));
}

function launchCards(launch, others, profile, chooser) {
  const detail = profile.details?.findLast((one) => one.symbol === launch.symbol);
  const listing = listingCards(launch, detail, profile.sources);
  const counters = Object.entries(launch).filter(([, value]) => typeof value === "number" && value !== 0);
  const before = profile.baseline?.find((kernel) => operationOf(kernel.longest) === operationOf(launch));
  return [
    summaryCard(launch, profile.device, chooser),
    ...(before ? [baselineCard(launch, before.longest)] : []),
    warpsCard(detail, profile.device, listing.choose),
    ...listing.cards,
    sharesCard("Where warps spent their time", "State", launch.stalls, (name) => STALLS[name]?.[0]),
    ...Object.entries(launch.roles ?? {}).map(([role, stalls]) =>
      sharesCard(`Where ${role}s spent their time`, "State", stalls, (name) => STALLS[name]?.[0])),
    sharesCard("How busy each part was", "Part", launch.utilisation, (name) => name === launch.limiter && PALETTE[1]),
    memoryCard(launch),
    rooflineCard(launch, others, profile.device),
    ...(detail ? occupancyCards(launch, detail) : []),
    element("section", {}, element("details", {}, element("summary", {}, "Every counter"),
      table(["Name", "Value"], counters.map(([name, value]) => [name, value.toLocaleString("en")])))),
  ];
}
