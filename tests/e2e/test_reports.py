"""Saved results: the HTML page in a real browser, traces, baselines, and reading them back."""

import html
import json
import re
import stat
import sys

import pytest
from harness import PROGRAMS, WARPGLASS, error_of, execute, line_with, nvcc, report, warpglass

SCALE = PROGRAMS / "scale.cu"
BROWSER = [
    "chromium",
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-background-networking",
]


def drawn(page, then=""):
    """The report's markup once its scripts, and then the script `then`, have run."""
    page.write_text(page.read_text().replace("</body>", f"<script>{then}</script></body>"))
    result = execute(
        *BROWSER,
        f"--user-data-dir={page.parent}/browser",
        "--enable-logging=stderr",
        "--dump-dom",
        page.as_uri(),
    )
    assert "CONSOLE" not in result.stderr
    markup = re.search("<main.*</main>", result.stdout, re.DOTALL).group()
    assert "cannot be drawn" not in markup
    return markup


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "saved.json"
    warpglass("profile", "--details", "--json", path, SCALE)
    return path


def test_a_comparisons_page_counts_library_calls(tmp_path):
    page = tmp_path / "page.html"
    program = sys.executable, PROGRAMS.parent.parent / "libraries/programs/sized.py", "gemm=256"
    fast, slow = report("compare", "--set", "units=132,2", "--html", page, *program)["runs"]
    assert f"{fast['gpu_time_ns'] / slow['gpu_time_ns']:.2f}×" in drawn(page)


def test_profile_page_shows_every_view_and_keeps_source_as_text(tmp_path):
    page = tmp_path / "page.html"
    warpglass("profile", "--html", page, SCALE)
    assert not re.search(r"""(src|href)=["']?http""", page.read_text())
    press = """const warps = document.querySelectorAll("canvas.lanes")[1];
               warps.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowRight"}));"""
    markup = drawn(page, press)
    for view in (
        "Timeline",
        "Roofline",
        "Memory hierarchy",
        "Occupancy against registers",
        "ld.global.f32",
    ):
        assert view in markup
    assert re.search(r"Cycles \d+ to \d+: warp 0", markup)
    assert html.escape("</script><b>&") in markup


def test_hostile_kernel_name_stays_text(saved, tmp_path):
    saved.write_text(saved.read_text().replace('"clear"', '"=1+1</script><img>"'))
    page = tmp_path / "page.html"
    rows = warpglass("report", saved, "--html", page, "--csv", "-").stdout
    assert ",'=1+1</script><img>," in rows
    assert "<img>" not in drawn(page)


def test_ten_thousand_launches_are_drawn(saved, tmp_path):
    document = json.loads(saved.read_text())
    first = document["launches"][0]
    document["launches"] = [first | {"start_ns": i * first["time_ns"]} for i in range(10_000)]
    saved.write_text(json.dumps(document))
    warpglass("report", saved, "--html", tmp_path / "page.html")
    choose_last = """const chooser = document.querySelector("input");
                     chooser.value = 10000; chooser.onchange();"""
    markup = drawn(tmp_path / "page.html", choose_last)
    assert "of 10000" in markup
    assert f"<td>{round(9999 * first['time_ns']):,}"[:-3] in markup


PEAK_MEMORY = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss << 10)"""


def test_memory_hardly_grows_with_the_number_of_launches(tmp_path):
    program = nvcc(
        PROGRAMS / "refusals.cu", "-arch=sm_90", "-g", "-lineinfo", "-O2", "-lcuda", "-lOpenCL"
    )
    files = [
        word for kind in ("csv", "html", "timeline") for word in (f"--{kind}", tmp_path / kind)
    ]
    saved = tmp_path / "saved.json"

    def peaks(launches):
        commands = [
            ["profile", "--json", saved, *files, program, "none", launches],
            ["report", saved, *files],
            ["profile", "--baseline", saved, program, "none"],
            ["compare", "--json", "-", program, "none", launches],
        ]
        # The native tier's compiler would be loaded somewhere between the two counts.
        measure = [
            "env",
            "WARPGLASS_ENGINE=interpreter",
            sys.executable,
            "-c",
            PEAK_MEMORY,
            WARPGLASS,
        ]
        return [int(execute(*measure, *command).stdout) for command in commands]

    for few, many in zip(peaks(5_000), peaks(15_000), strict=True):
        assert (many - few) / 10_000 < 1000
    assert len((tmp_path / "csv").read_text().splitlines()) == 15_001


@pytest.mark.parametrize("option", ["--json", "--memory-trace"])
def test_a_rewritten_file_keeps_its_mode_and_link(option, tmp_path):
    private, link = tmp_path / "private", tmp_path / "link"
    private.touch(0o600)
    link.symlink_to(private)
    warpglass("profile", option, link, SCALE, "8")
    assert link.is_symlink()
    assert (stat.S_IMODE(private.stat().st_mode), "launch" in private.read_text()) == (0o600, True)


def test_comparison_page_opens_a_run(tmp_path):
    page = tmp_path / "page.html"
    warpglass("compare", "--set", "units=2,4", "--html", page, SCALE, "8")
    markup = drawn(page, """document.querySelectorAll("td button")[1].click();""")
    assert "Kernel time" in markup
    assert "Where warps spent their time" in markup


def test_probes_are_drawn_over_each_other(tmp_path):
    simulated, real, page = (tmp_path / name for name in ("a.json", "b.json", "page.html"))
    probe = report("probe", "--gpu", "t4", "--set", "units=2", "--only", "clock", "--html", page)
    assert "One unit loaded" in drawn(page)
    simulated.write_text(json.dumps(probe))
    real.write_text(json.dumps(probe | {"simulated": False}))
    warpglass("report", simulated, real, "--html", page)
    list_curves = """document.querySelector("main").append(
        probeSeries(documents, /^clock$/).map((curve) => curve.label).join("|"));"""
    assert "t4 (simulated)|t4 (real)" in drawn(page, list_curves)


def test_a_format_for_another_command_is_refused(saved):
    assert "what check saved" in error_of(warpglass("report", saved, "--sarif", "-", status=2))


def test_timeline_has_an_event_for_each_launch_and_copy():
    events = json.loads(warpglass("profile", "--timeline", "-", SCALE).stdout)["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    assert [span["name"] for span in spans] == ["scale", "scale", "clear", "device_to_host"]
    assert spans[1]["ts"] == pytest.approx(spans[0]["ts"] + spans[0]["dur"])


def test_memory_trace_holds_every_sector(tmp_path):
    trace = tmp_path / "trace.csv"
    warpglass("profile", "--memory-trace", trace, "--launch-count", "1", SCALE, "4")
    rows = [line.split(",") for line in trace.read_text().splitlines()[1:]]
    assert sum(int(row[5], 16).bit_count() for row in rows if row[3] == "read") == 4 * 256 * 4 // 32


def test_baseline_names_what_got_slower(saved):
    guard = ["--baseline", saved, "--fail-above", "5%"]
    assert report("profile", *guard, SCALE)["regressions"] == []
    slower = warpglass("profile", *guard, "--nvcc-flags", "-DSTRIDE=16", SCALE, status=1)
    verdict = slower.stderr.split("slower than in the baseline")[1]
    assert f"scale.cu:{line_with(SCALE, '*= 2')}" in verdict
    assert "clear" not in verdict


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", " \r\n"),
        lambda text: re.sub(r'"(\w+)":', lambda key: f'" {key[1].upper()} " :', text),
    ],
    ids=["bom and crlf", "case and spaces"],
)
def test_resaved_results_read_like_clean_ones(saved, resave):
    clean = warpglass("report", saved).stdout
    saved.write_bytes(resave(saved.read_text()).encode())
    assert warpglass("report", saved).stdout == clean


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[: len(text) // 2], "is not JSON"),
        (lambda text: "[]", 'no "schema"'),
        (lambda text: text.replace('"schema": 1', '"schema": 9'), "has schema 9"),
        (lambda text: text.replace('"time_ns"', '"gone"'), "time_ns"),
        (lambda text: "[" * 100_000 + "]" * 100_000, "nests too deeply"),
        (lambda text: '{"a":' * 100_000 + "1" + "}" * 100_000, "nests too deeply"),
        (lambda text: text.replace('"time_ns": ', '"time_ns": -'), "time_ns"),
        (lambda text: text.replace('"registers": ', '"registers": 99999999999'), "registers"),
    ],
    ids=["cut", "array", "schema", "key", "deep", "deep objects", "negative", "huge"],
)
def test_damaged_results_are_refused(saved, damage, words):
    saved.write_text(damage(saved.read_text()))
    assert words in error_of(warpglass("report", saved, status=2))
    assert words in error_of(warpglass("profile", "--baseline", saved, SCALE, status=2))


def test_failed_write_leaves_the_earlier_file(saved):
    before = saved.read_text()
    limited = ["sh", "-c", 'trap "" XFSZ; ulimit -f 1; exec "$@"', "-", WARPGLASS]
    assert "cannot write" in error_of(execute(*limited, "report", saved, "--html", saved, status=2))
    assert saved.read_text() == before
