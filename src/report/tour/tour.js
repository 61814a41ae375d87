// Lays out one lesson, or all of them. Each script before this one has added its own to LESSONS: a
// `title`, the `machine` that it is about, an `opening`, and `figures(results, pictures)`.
"use strict";

const [tour] = JSON.parse(document.getElementById("documents").textContent);
const taught = tour.lessons ?? [tour];

function lessonArticle(results) {
  const { title, opening, source, figures } = LESSONS[results.lesson];
  const credit = `Every figure is simulated, and drawn from kernels that ran for “warpglass demo ${results.lesson}”. ${source ?? ""}`;
  return element("article", { id: results.lesson }, element("h2", {}, title), element("p", { className: "opening" }, opening),
    figures(results, results.pictures), note(credit));
}

function contents() {
  const links = taught.map(({ lesson }, index) =>
    element("li", {}, element("a", { href: `#${lesson}` }, element("small", {}, `${index + 1} · ${LESSONS[lesson].machine}`), LESSONS[lesson].title)));
  const opening = "Each picture here was drawn from a kernel that ran on a simulated GPU. Change one thing and watch what follows, " +
    "or step through the cycles: Tab goes to a control, and the arrow keys move it.";
  return element("article", {}, element("h2", {}, "From one core to the H100"), element("p", { className: "opening" }, opening),
    element("nav", {}, element("ol", {}, links)));
}

function draw(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  document.getElementById("theme").onclick = () => draw(!isDark);
  document.getElementById("report").replaceChildren(...(tour.lessons ? [contents()] : []), ...taught.map(lessonArticle));
}

document.getElementById("title").textContent = tour.lessons ? "An illustrated tour" : LESSONS[tour.lesson].machine;
document.title = `Warpglass: ${tour.lessons ? "an illustrated tour" : LESSONS[tour.lesson].title}`;
draw(matchMedia("(prefers-color-scheme: dark)").matches);
