// Draws each document according to what it holds.
"use strict";

const MOST_BARS = 60;

function comparisonCards({ runs }) {
  const keys = Object.keys(runs[0].set);
  const labelOf = (run) => [run.gpu, ...keys.map((key) => `${key}=${run.set[key]}`)].join(" ");
  const good = runs.filter((run) => run.outcome === "ok");
  const longest = largest(good.map(gpuTime));
  const chosen = element("div", { className: "cards" });
  const rows = runs.map((run) => {
    const settings = keys.map((key) => run.set[key]);
    if (run.outcome !== "ok") return [run.gpu, ...settings, run.outcome, element("pre", {}, run.error ?? "")];
    const onclick = () => chosen.replaceChildren(...profileCards(run));
    const time = gpuTime(run);
    return [
      element("button", { type: "button", onclick, title: "Show this run's profile" }, run.gpu),
      ...settings,
      formatTime(time),
      `${(gpuTime(good[0]) / time).toFixed(2)}×`,
      formatTime(run.transfer_time_ns),
      totalsBy(timedWork(run), (work) => work.limiter)[0]?.name ?? "",
      run.device.confidence,
      bar(time / longest),
    ];
  });

  const shown = good.slice(0, MOST_BARS);
  const kernels = groupBy(shown.flatMap(timedWork), instanceOf);
  const datasets = [...kernels].map(([instance, [first]], index) => ({
    label: first.function ? `${first.function}, estimated` : kernelTitle(first),
    backgroundColor: paletteColour(index),
    data: shown.map((run) => sum(timedWork(run).filter((work) => instanceOf(work) === instance).map((work) => work.time_ns))),
  }));
  const scales = { x: { ...axis("kernel time", "linear", formatTime), stacked: true }, y: { stacked: true, ticks: { autoSkip: false } } };
  const bars = chart("Kernel time of each run", "bar", { labels: shown.map(labelOf), datasets }, { indexAxis: "y", scales });
  bars.style.height = `${110 + 22 * shown.length}px`;
  return [
    card(good.length > MOST_BARS ? `Kernel time of the first ${MOST_BARS} runs` : "Kernel time", "", bars),
    card("Runs", "", table(["GPU", ...keys, "Kernels", "Speed", "Copies", "Limiter", "Confidence", ""], rows)),
    chosen,
  ];
}

function nameOf(one) {
  if (one.curves) return probeName(one);
  if (one.gpus) return one.gpus.length === 1 ? one.gpus[0].name : "GPUs";
  return one.gpu ?? one.device?.title ?? one.device;
}

function plainCards(one) {
  const isImage = (value) => String(value).startsWith("data:image/png");
  const plain = Object.entries(one).filter(([name, value]) => typeof value !== "object" && name !== "schema");
  const rows = plain.filter(([, value]) => !isImage(value)).map(([name, value]) => [name.replaceAll("_", " "), value.toLocaleString("en")]);
  const images = plain.filter(([, value]) => isImage(value)).map(([name, src]) => card(name, "half", element("img", { src, alt: name })));
  return [card("Results", images.length ? "half" : "", table(["Name", "Value"], rows)), ...images];
}

function cardsOf(one) {
  const messages = [...(one.problems ?? []), ...(one.warnings ?? [])];
  const problems = messages.map(({ outcome, message }) => card(outcome ?? "warning", "", element("pre", {}, message)));
  if (one.modes) return tracingCards(one);
  if (one.gpus?.[0]?.structure) return gpuCards(one);
  if (one.next_steps) return occupancyPageCards(one);
  if (one.runs) return comparisonCards(one);
  if (one.findings) return [...checkCards(one), ...problems];
  return [...problems, ...(Array.isArray(one.launches) ? profileCards(one) : plainCards(one))];
}

/** Far into a long list, a launch has only what differs from its kernel's launch before. */
function completeLaunches({ launches }) {
  if (!Array.isArray(launches)) return;
  const latest = new Map();
  for (const [index, launch] of launches.entries()) {
    launches[index] = { ...latest.get(launch.symbol), ...launch };
    latest.set(launch.symbol, launches[index]);
  }
}

const documents = JSON.parse(document.getElementById("documents").textContent);
documents.flatMap((one) => one.runs ?? one).forEach(completeLaunches);

function draw(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  document.getElementById("theme").onclick = () => draw(!isDark);
  const probes = documents.filter((one) => one.curves);
  const report = document.getElementById("report");
  try {
    report.replaceChildren(...(probes.length ? probeCards(probes) : []), ...documents.filter((one) => !one.curves).flatMap(cardsOf));
  } catch (error) {
    report.replaceChildren(card("These results cannot be drawn", "", note(`They may be damaged: ${error.message}`)));
  }
}

const title = documents.map((one) => one.command?.join(" ") ?? nameOf(one)).join(", ");
document.getElementById("title").textContent = title;
document.title = `Warpglass: ${title}`;
draw(matchMedia("(prefers-color-scheme: dark)").matches);
