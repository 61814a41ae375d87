// The results of `probe`, of one GPU or of several over each other.
"use strict";

const DASHES = [[], [7, 4], [2, 3], [10, 3, 2, 3], [4, 8], [14, 4]];
const LEVEL_NAMES = { l1: "L1", cluster: "Cluster cache", l2: "L2", l3: "L3", shared: "Shared memory", dram: "DRAM" };
const PROBE_WORDS = {
  ...LEVEL_NAMES,
  scalar: "Scalar path",
  vector: "Vector path",
  texture: "Texture path",
  host_to_device: "Host to device",
  one_unit: "One unit loaded",
  all_units: "All units loaded",
  fp32_fma: "FP32 multiply-add",
  fp64_fma: "FP64 multiply-add",
  fp16_fma: "FP16 multiply-add",
  int16_add: "INT16 add",
  int32_add: "INT32 add",
  int32_mul: "INT32 multiply",
  int64_add: "INT64 add",
  rcp: "Reciprocal",
  rsqrt: "Reciprocal root",
};
const FOOTPRINT_AXIS = { title: "Footprint", kind: "bytes" };
const BANDWIDTH_AXIS = { title: "Bandwidth (GB/s)", kind: "log" };

const wordsFor = (key) => (Object.hasOwn(PROBE_WORDS, key) ? PROBE_WORDS[key] : key.replace(/^level/, "Level "));
const probeName = (probe) => `${probe.gpu} (${probe.simulated ? "simulated" : "real"})`;
const valueText = (value) => (typeof value === "number" ? Number(value.toPrecision(4)).toLocaleString("en") : String(value ?? "–"));

/** The curves whose names match. One GPU's differ in colour; several GPUs' in colour and dash. */
function probeSeries(probes, pattern) {
  const names = [...new Set(probes.flatMap((probe) => Object.keys(probe.curves)))].filter((name) => pattern.test(name));
  return probes.flatMap((probe, gpu) => names.flatMap((name, kind) => {
    if (!probe.curves[name]) return [];
    const part = name.match(pattern)[1];
    const label = [probes.length > 1 || !part ? probeName(probe) : "", part ? wordsFor(part) : ""].filter(Boolean).join(", ");
    const look = probes.length > 1 ? { tone: toneOf(gpu), dash: DASHES[kind % DASHES.length] } : { tone: toneOf(kind) };
    return [{ label, points: probe.curves[name].points, ...look }];
  }));
}

function probePlateaus(probe, tone, width) {
  const { points } = probe.curves.latency_vector ?? {};
  if (!points) return [];
  const nameOf = ({ name, bytes }) => (width < NARROW || !name ? formatBytes(bytes) : `${wordsFor(name).replace(" cache", "")}, ${formatBytes(bytes)}`);
  const caches = (probe.caches ?? []).map((cache) => ({ bytes: cache.bytes, y: cache.latency, text: nameOf(cache) }));
  return plateauLabels([...caches, { bytes: Infinity, y: points.at(-1)[1], text: "DRAM" }], tone, [points[0][0], points.at(-1)[0]]);
}

function probeCards(probes) {
  const kinds = [...new Set(probes.map((probe) => (probe.simulated ? "simulated" : "real")))].join(" and ");
  const curves = (title, className, pattern, x, y, labels = () => []) => {
    // Nothing is known of the strides between those that were tried.
    const dots = pattern.test("bank_conflicts") ? { showLine: false, pointRadius: 4 } : {};
    const series = probeSeries(probes, pattern).map((each) => ({ ...each, ...dots }));
    const draw = (_, width) => ({ picture: lineChart(title, width, series, x, y, labels(width)) });
    return series.length ? [figure({ title: `${title} (${kinds})`, className, draw })] : [];
  };
  const plateaus = (width) => probes.flatMap((probe, gpu) => probePlateaus(probe, toneOf(gpu), width));
  const units = { title: "Units loaded" };
  const headings = { rate: "Results a clock, in one unit", instruction_latency: "Latency of an instruction (cycles)", latency: "Latency of a load (ns)", bandwidth: "Bandwidth of the whole chip (GB/s)", clock: "Clock (MHz)" };
  const tables = Object.entries(headings).flatMap(([group, title]) => {
    const names = [...new Set(probes.flatMap((probe) => Object.keys(probe[group] ?? {})))].filter((name) => !name.startsWith("is_"));
    const rows = names.map((name) => [wordsFor(name), ...probes.map((probe) => valueText(probe[group]?.[name]))]);
    return rows.length ? [card(title, "half", table(["", ...probes.map(probeName)], rows))] : [];
  });
  const implied = [
    ["Units", (probe) => probe.units],
    ["Caches", (probe) => probe.caches?.map((cache) => formatBytes(cache.bytes)).join(", ") || null],
    ["Scalar cache", (probe) => probe.scalar_cache && formatBytes(probe.scalar_cache.bytes)],
    ["Bytes in a line", (probe) => probe.caches?.[0]?.line],
    ["Bytes that a miss fetches", (probe) => probe.line_bytes],
    ["Banks of shared memory", (probe) => probe.banks],
  ].map(([name, valueOf]) => [name, ...probes.map((probe) => valueText(valueOf(probe)))]);
  return [
    ...curves("Latency of a load, by footprint", "", /^latency_(vector|scalar|texture)$/, FOOTPRINT_AXIS, { title: "Latency (ns)", kind: "log" }, plateaus),
    ...curves("Bandwidth of the whole chip, by footprint", "half", /^bandwidth_whole_chip$/, FOOTPRINT_AXIS, BANDWIDTH_AXIS),
    ...curves("Bandwidth of one work-group, by footprint", "half", /^bandwidth_one_group$/, FOOTPRINT_AXIS, { title: BANDWIDTH_AXIS.title }),
    ...curves("Bandwidth of each level, by units loaded", "", /^bandwidth_(\w+)_by_units$/, units, BANDWIDTH_AXIS),
    ...curves("Bank conflicts, by stride", "half", /^bank_conflicts$/, { title: "Stride (words)" }, { title: "Times slower" }),
    ...curves("Latency, by stride", "half", /^latency_by_stride$/, { title: "Stride (bytes)" }, { title: "Latency (ns)" }),
    ...curves("Clock, by units loaded", "half", /^clock$/, units, { title: "Clock (MHz)" }),
    card("What the curves imply", "half", table(["", ...probes.map(probeName)], implied)),
    ...tables,
  ];
}
