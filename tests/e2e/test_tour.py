"""The illustrated tour and the other drawn pages, in a real browser."""

import re

import pytest
from browser import Browser
from harness import ROOT, line_with, report, warpglass

PUBLISHED = (ROOT / "docs/published.md").read_text()
# Every figure is drawn for each of its options, at its first, its middle and its last step.
TRY_EVERYTHING = r"""(() => {
  const faults = [];
  const look = (figure) => {
    const title = figure.querySelector("h2").textContent;
    const picture = figure.querySelector(".picture");
    const markup = figure.innerHTML.replace(/"data:[^"]*"/g, "");
    if (/NaN|undefined|Infinity(?! Cache)|\[object/.test(markup)) faults.push(`${title}: no value`);
    if (!picture.querySelector("svg, canvas")) faults.push(`${title}: empty`);
    const frame = figure.getBoundingClientRect();
    for (const text of picture.querySelectorAll("text")) {
      const { left, right } = text.getBoundingClientRect();
      if (left < frame.left || right > frame.right) faults.push(`${title}: ${text.textContent}`);
    }
  };
  for (const figure of document.querySelectorAll(".figure")) {
    const slider = figure.querySelector("[type=range]");
    for (const option of [null, ...figure.querySelectorAll("[type=radio]")]) {
      option?.click();
      look(figure);
      for (const step of slider ? [0, slider.max >> 1, slider.max] : []) {
        slider.value = step;
        slider.oninput();
        look(figure);
      }
    }
  }
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page is too wide");
  return [...new Set(faults)];
})()"""


@pytest.fixture
def browser(tmp_path):
    with Browser(tmp_path / "browser") as opened:
        yield opened
        assert opened.errors == []


def use_keyboard(browser: Browser, lesson: str) -> int:
    """Tabs through a lesson, and moves each control by an arrow key. Returns how many it moved."""
    browser.evaluate(
        f"""Object.assign(document.getElementById("{lesson}"), {{tabIndex: -1}}).focus()"""
    )
    picture = """(() => {
        const figure = document.activeElement.closest(".figure");
        const chart = Chart.getChart(figure.querySelector("canvas") ?? "");
        const series = chart?.data.datasets.map(({ data, pointRadius }) => [data, pointRadius]);
        return figure.querySelector(".picture").innerHTML + JSON.stringify(series);
    })()"""
    moved = 0
    while True:
        browser.press("Tab")
        place, kind, is_at_start = browser.evaluate("""(({ type, value }, article) =>
            [article?.id, type, value === "0"])(document.activeElement,
                                                document.activeElement.closest("article"))""")
        if place != lesson:
            return moved
        if kind in ("radio", "range"):
            before = browser.evaluate(picture)
            browser.press("ArrowRight" if kind == "radio" or is_at_start else "ArrowLeft")
            assert browser.evaluate(picture) != before, (lesson, moved)
            moved += 1


def check_published_table(figures: list[dict]):
    rows = re.findall(r"^\| (.+?) \| (.+?) \| .+? \| .+? \| ([\d.e+]+) \|", PUBLISHED, re.MULTILINE)
    listed = [(gpu, what, pytest.approx(float(value), rel=0.02)) for gpu, what, value in rows]
    measured = [(each["gpu"], each["what"], each["simulated"]) for each in figures]
    assert measured == listed, "run: warpglass demo published > docs/published.md"
    assert sum(each["met"] for each in figures) >= 95


def check_lessons(lessons: dict):
    anatomy = lessons["anatomy"]["pictures"]["machines"]
    sums = [step["values"] for step in anatomy[3]["steps"] if step["note"] == "c = a + b"]
    assert sums == [[101 * i for i in range(128)]]

    branches = {each["name"]: each for each in lessons["divergence"]["pictures"]["branches"]}
    sides = {
        (issue["note"].split(":")[0], issue["lanes"])
        for issue in branches["lane is even"]["issues"]
        if ":" in issue["note"]
    }
    assert sides == {("then", 0x5555_5555), ("else", 0xAAAA_AAAA)}
    loads = lessons["coalescing"]["pictures"]["loads"]
    assert [load["access"]["cost"] for load in loads] == [4, 5, 8, 12, 16, 32, 32]
    strides = lessons["banks"]["pictures"]["strides"]
    assert [each["access"]["cost"] for each in strides] == [1, 1, 2, 1, 4, 8, 16, 32, 1]
    for name in ("divergence", "coalescing", "banks"):
        slow, fast = lessons[name]["launches"]
        assert slow["time_ns"] > 1.3 * fast["time_ns"]
    assert "race" in [finding["kind"] for finding in lessons["race"]["findings"]]

    shared = lessons["shared"]["pictures"]
    reads = [[step for step in way if step["note"] != "use"] for way in shared["reuse"]]
    assert [sum(len(step["addresses"]) for step in way) for way in reads] == [6, 4]
    gave_up = [sum(not block["saw_flag"] for block in blocks) for blocks in shared["waits"]]
    assert gave_up[0] == 0 < gave_up[1]

    latencies = {row["what"]: row["hd6950"] for row in lessons["vliw"]["latencies"]}
    assert latencies["Texture"] < latencies["Vector load"]
    old, recent = (
        {level["name"]: level["bandwidth"] for level in gpu["levels"]}
        for gpu in lessons["caches"]["gpus"][:2]
    )
    assert recent["l2"] / old["l2"] == pytest.approx(10, rel=0.25)

    xe3 = lessons["xe3"]["pictures"]
    assert len(set(xe3["topologies"][-1]["readings"])) == 256
    at_96 = next(each for each in xe3["registers"] if each["registers"] == 96)
    assert at_96["xe2"]["cycles"] / at_96["xe3"]["cycles"] == pytest.approx(10 / 8, rel=0.05)
    assert [xe3["formats"][0]["values"][0x7E], xe3["formats"][1]["values"][0x7B]] == [448, 57344]
    assert {row[i : i + 4].count(0) for row in xe3["sparse"] for i in range(0, 32, 4)} == {2}

    leaves = lessons["stoc"]["pictures"]["tree"]["leaves"]
    assert [len(leaf) for leaf in leaves.values()] == [64, 64, 128]
    busy = [pipeline["tensor_cores_busy"] for pipeline in lessons["hopper"]["pipelines"]]
    assert 1.3 * busy[0] < busy[-1] < 1


def test_the_tour(browser, tmp_path):
    """One test, since the tour takes a while to make."""
    page = tmp_path / "tour.html"
    lessons = {each["lesson"]: each for each in report("demo", "--html", page)["lessons"]}
    check_lessons(lessons)
    check_published_table(lessons["published"]["figures"])
    assert not re.search(r"""(src|href)=["']?http""", page.read_text())
    browser.open(page, 375, "dark")
    assert browser.evaluate(TRY_EVERYTHING) == []
    browser.open(page, 1280, "light")
    for name in lessons:
        assert use_keyboard(browser, name) > 0 or name == "race"
    assert browser.evaluate(TRY_EVERYTHING) == []


@pytest.mark.parametrize("folder", ["page", "tour"])
def test_a_template_takes_in_every_part(folder):
    parts = ROOT / "src/report" / folder
    taken = re.findall(r"\{\{(.+?)\}\}", (parts / f"{folder}.html").read_text())
    assert {part.name for part in parts.iterdir()} - set(taken) == {f"{folder}.html"}


def test_one_lesson_is_a_page_of_its_own(browser, tmp_path):
    assert "Anatomy" in warpglass("demo", "anatomy", "--html", tmp_path / "page.html").stdout
    browser.open(tmp_path / "page.html")
    assert browser.evaluate("[...document.querySelectorAll('article')].map((a) => a.id)") == [
        "anatomy"
    ]


@pytest.mark.parametrize("width", [375, 1280])
def test_every_description_has_a_block_diagram(browser, tmp_path, width):
    warpglass("gpus", "--html", tmp_path / "page.html")
    browser.open(tmp_path / "page.html", width)
    assert browser.evaluate(TRY_EVERYTHING) == []


def test_a_diagram_keeps_a_description_s_words_as_text(browser, tmp_path):
    words = "</script><img src=x>"
    settings = [f"--set={key}={words}" for key in ("title", "unit.name", "dram.kind")]
    warpglass("gpus", "t4", *settings, "--set=units=1000", "--html", tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    assert f"One {words}" in browser.evaluate("document.querySelector('svg').textContent")
    assert browser.evaluate("document.images.length") == 0


@pytest.mark.parametrize(
    ("options", "change", "value"),
    [
        (["--registers", "70"], "registers", 64),
        (["--registers", "32", "--shared", "48KiB"], "shared", 45568),
        (["--registers", "32", "--block", "32"], "block", 64),
    ],
)
def test_occupancy_gives_the_next_step_up(browser, tmp_path, options, change, value):
    now = report("occupancy", "--block", "256", *options, "--html", tmp_path / "page.html")
    step = next(step for step in now["next_steps"] if step["change"] == change)
    assert step["to"] == value
    better = report("occupancy", "--block", "256", *options, f"--{change}", value)
    assert better["occupancy"] == step["occupancy"] > now["occupancy"]
    browser.open(tmp_path / "page.html")
    assert browser.evaluate(TRY_EVERYTHING) == []


def test_a_profile_draws_the_banks_and_the_sectors_of_a_line(browser, tmp_path):
    source, page = ROOT / "lessons/banks.cu", tmp_path / "page.html"
    warpglass("profile", "--launch-count", "1", "--advice", "estimated", "--html", page, source)
    browser.open(page)
    line = line_with(source, "= tile[x][y]")
    browser.evaluate(f"document.querySelectorAll('.listing .line')[{line - 1}].click()")
    captions = browser.evaluate("""new Promise((done) => setTimeout(done, 300)).then(() =>
        [...document.querySelectorAll(".figure [type=radio]")].map((option) => {
          option.click();
          return document.querySelector(".figure .caption").textContent;
        }).join())""")
    for words in ("needs 32 passes", "in 4 sectors: 100%", "32 of 32 lanes"):
        assert words in captions
