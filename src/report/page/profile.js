// A whole profile: its kernels and its timeline, and below them the launch that is chosen.
"use strict";

const COPY_COLOUR = "#8c95a3";

const timedWork = (profile) => [...profile.launches, ...(profile.library_calls ?? [])];
const gpuTime = (profile) => profile.kernel_time_ns + (profile.library_time_ns ?? 0);
/** What tells one row of the kernels from another, and what a baseline is matched by. */
const instanceOf = (work) => work.function ?? (work.label || work.symbol);
const operationOf = (work) => work.function ?? (work.label || work.kernel);

/** The costliest first. */
function totalsBy(work, nameOf) {
  return [...groupBy(work, nameOf)]
    .map(([name, own]) => ({ name, count: own.length, time_ns: sum(own.map((one) => one.time_ns)) }))
    .sort((a, b) => b.time_ns - a.time_ns);
}

function kernelsByTime(launches) {
  const kernels = [...groupBy(launches, instanceOf).values()].map((launches) => ({
    launches,
    time: sum(launches.map((launch) => launch.time_ns)),
    longest: launches.reduce((best, launch) => (launch.time_ns > best.time_ns ? launch : best)),
  }));
  return kernels.sort((a, b) => b.time - a.time);
}

/** With its template arguments, which tell instances apart, but without its parameters. */
function kernelTitle({ kernel, name, label }) {
  if (label) return label;
  const [start, end] = [name.indexOf(`${kernel}<`), name.lastIndexOf(">(")];
  const title = start >= 0 && end > start ? name.slice(start, end + 1) : kernel;
  return title.length > 60 ? `${title.slice(0, 59)}…` : title;
}

function timelineCard(profile, colours, choose) {
  const work = [...timedWork(profile), ...profile.transfers];
  const hasChildren = work.some((entry) => entry.process > 0);
  const hasDevices = work.some((entry) => entry.device > 0);
  const spans = work.map((entry) => ({
    entry,
    start: entry.start_ns,
    end: entry.start_ns + entry.time_ns,
    colour: colours.get(instanceOf(entry)) ?? COPY_COLOUR,
    label: `${hasDevices ? `GPU ${entry.device}: ` : hasChildren ? `${entry.process}: ` : ""}${entry.kernel ? "kernels" : entry.function ? "libraries" : "copies"}${entry.stream ? `, s${entry.stream}` : ""}`,
  }));
  spans.sort((a, b) => a.start - b.start);
  const lanes = new Lanes({
    description: "Timeline of kernels and copies",
    rows: [...groupBy(spans, (span) => span.label)].map(([label, spans]) => ({ label, spans })),
    rowHeight: 24,
    format: (time, tick) => (tick >= 1e6 ? `${time / 1e6} ms` : `${time / 1e3} µs`),
    describe: ({ entry }) =>
      `${entry.label || entry.kernel || (entry.function ? `${entry.function} ${entry.shape}, estimated` : null) || `${formatBytes(entry.bytes)} ${entry.direction.replaceAll("_", " ")}`}: ` +
      `${formatTime(entry.time_ns)}, from ${formatTime(entry.start_ns)}` +
      (entry.wait_ns ? `, after waiting ${formatTime(entry.wait_ns)} for other ranks` : ""),
    choose: ({ entry }) => entry.kernel && choose(entry),
  });
  return card("Timeline", "half", lanes.node());
}

function baselineKernelsCard(profile) {
  const now = new Map(totalsBy(timedWork(profile), operationOf).map(({ name, time_ns }) => [name, time_ns]));
  const old = new Map(profile.baseline.map((kernel) => [operationOf(kernel.longest), kernel.time_ns]));
  const timeText = (time) => (time ? formatTime(time) : "");
  const rows = [...new Set([...now.keys(), ...old.keys()])].map((name) =>
    [name, timeText(old.get(name)), timeText(now.get(name)), now.has(name) ? changeText(old.get(name), now.get(name)) : "gone"]);
  return card("Kernels against the baseline", "", table(["Kernel", "Baseline", "Now", "Change"], rows));
}

/** Time by range, operator, line of Python and library call, for those that the program has. */
function totalsCards(profile) {
  const byShape = totalsBy(profile.library_calls ?? [], (call) => `${call.function} ${call.shape}`);
  const hasRanges = timedWork(profile).some((entry) => entry.nvtx_ranges);
  const kinds = [
    ["Ranges", hasRanges ? profile.ranges : []],
    ["Operators", profile.operators],
    ["Lines of Python", profile.python_lines],
    ["Library calls, estimated", byShape],
  ];
  return kinds.filter(([, totals]) => totals?.length).map(([title, totals]) => {
    const rows = totals.map(({ name, count, time_ns }) =>
      [name, String(count), formatTime(time_ns), bar(time_ns / totals[0].time_ns, COPY_COLOUR)]);
    return card(title, "half totals", table(["Name", "Launches", "Time", ""], rows));
  });
}

function profileCards(profile) {
  const { device, launches } = profile;
  const kernels = kernelsByTime(launches);
  const colours = new Map(kernels.map((kernel, index) => [instanceOf(kernel.longest), paletteColour(index)]));
  const chosen = element("div", { className: "cards" });

  const choose = (launch) => {
    const kernel = kernels.find((one) => instanceOf(one.longest) === instanceOf(launch));
    const count = kernel.launches.length;
    const input = element("input", { type: "number", min: 1, max: count, value: kernel.launches.indexOf(launch) + 1 });
    input.onchange = () => {
      choose(kernel.launches[input.value - 1] ?? launch);
      chosen.querySelector("input").focus();
    };
    const chooser = count > 1 ? element("label", {}, "Launch ", input, ` of ${count}`) : null;
    const others = kernels.filter((one) => one !== kernel).map((one) => one.longest);
    chosen.replaceChildren(...launchCards(launch, others, profile, chooser));
  };

  const left = Object.entries(profile.not_simulated).map(([name, calls]) => `${name} (${calls})`);
  const overview = card(
    device.title,
    "",
    figures([
      ...(profile.library_calls?.length ? [["GPU time", formatTime(gpuTime(profile))]] : []),
      [`Kernels (${launches.length})`, formatTime(profile.kernel_time_ns)],
      ...(profile.library_calls?.length ? [[`Library calls (${profile.library_calls.length})`, formatTime(profile.library_time_ns)]] : []),
      ...(profile.peak_memory?.bytes ? [["Peak memory", formatBytes(profile.peak_memory.bytes)]] : []),
      [`Copies (${profile.transfers.length})`, formatTime(profile.transfer_time_ns)],
      ["Outcome", profile.outcome],
      ["The GPU's figures", device.confidence],
    ]),
    note(`Every figure is simulated. ${device.note}`),
    left.length ? note(`Not simulated, so left out: ${left.join(", ")}.`) : null,
  );
  const against = profile.baseline ? [baselineKernelsCard(profile)] : [];
  const summary = [overview, ...against, ...totalsCards(profile)];
  if (!kernels.length) return [...summary, profile.library_calls?.length ? timelineCard(profile, colours, choose) : card("No kernel was timed", "")];
  choose(kernels[0].longest);
  const rows = kernels.map(({ launches, time, longest }) => [
    element("button", { type: "button", onclick: () => choose(longest) }, kernelTitle(longest)),
    String(launches.length),
    formatTime(time),
    longest.limiter,
    bar(time / kernels[0].time, colours.get(instanceOf(longest))),
  ]);
  const list = card("Kernels", "half totals", table(["Kernel", "Launches", "Time", "Limiter", ""], rows));
  return [...summary, list, timelineCard(profile, colours, choose), chosen];
}
