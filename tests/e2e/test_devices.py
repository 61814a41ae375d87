"""Several GPUs in one process. What is expected is from CUDA's documentation."""

import json
import sys

import pytest
from harness import PROGRAMS, error_of, nvcc, report, warpglass

COMMANDS = ["run", "profile", "check"]
ILLEGAL_ADDRESS, ALREADY_ENABLED, NOT_ENABLED = 700, 704, 705


def on(devices, topic):
    return (
        "--devices",
        devices,
        nvcc(PROGRAMS / "devices/several.cu", "-arch=sm_90", "-lcuda"),
        topic,
    )


def answers(command, topic, **options):
    lines = warpglass(command, *on(2, topic), **options).stdout.splitlines()
    return [int(line.rsplit(" = ")[-1]) for line in lines]


def documented(command, topic, folder, *flags, **options):
    warpglass(command, "--json", folder / "report.json", *flags, *on(2, topic), **options)
    return json.loads((folder / "report.json").read_text())


def test_cuda_and_nvidia_smi_list_the_same_devices():
    query = "nvidia-smi", "--query-gpu=pci.bus_id,uuid", "--format=csv,noheader"
    rows = [row.split(", ") for row in warpglass("run", "--devices", 3, *query).stdout.splitlines()]
    listed = [f"{bus[4:]} {uuid[4:].replace('-', '')}" for bus, uuid in rows]
    assert len(set(listed)) == len({uuid for _, uuid in rows}) == 3
    assert warpglass("run", *on(3, "list")).stdout.splitlines() == listed
    choices = {"2,0": [2, 0], "1,7,0": [1], "": [], "0,0": [], rows[2][1][:12]: [2]}
    for chosen, indices in choices.items():
        result = warpglass("run", *on(3, "list"), env={"CUDA_VISIBLE_DEVICES": chosen})
        assert result.stdout.splitlines() == [listed[index] for index in indices]


@pytest.mark.parametrize("count", ["0", "65", "two"])
def test_bad_number_of_devices(count):
    assert "--devices" in error_of(warpglass("run", "--devices", count, "true", status=2))


def test_idle_devices_cost_little_memory():
    one, eight = (int(warpglass("run", *on(count, "idle")).stdout) for count in (1, 8))
    assert eight - one < 5e6


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("topic", "expected"),
    [
        ("peers", [0, ALREADY_ENABLED, 8, 0, NOT_ENABLED]),
        ("ordered", [8]),
        ("shared", [12]),
    ],
)
def test_topic(command, topic, expected):
    assert answers(command, topic) == expected


def test_each_device_has_its_own_memory_and_variables():
    taken, taken_elsewhere, holder, everywhere, after_other_reset, _ = answers("run", "separate")
    assert (taken_elsewhere, holder, everywhere, after_other_reset) == (0, 1, 2 + 3 + 2, 7)
    assert taken == pytest.approx(2 << 20, abs=4096)


def test_an_imported_pool_keeps_its_device():
    assert answers("run", "imported_pool") == [0, 3]


def test_a_kernel_needs_peer_access_and_its_fault_ends_only_its_device():
    assert answers("run", "no_access") == [ILLEGAL_ADDRESS, 0, 9]
    message = "on device 1, to which device 0 has no peer access"
    assert message in warpglass("run", *on(2, "no_access")).stderr


@pytest.mark.parametrize("topic", ["pool_access", "mapping_access"])
def test_rights_are_for_each_device(topic):
    assert answers("run", topic) == [0, ILLEGAL_ADDRESS]


@pytest.mark.parametrize(
    ("topic", "kind", "words"),
    [
        ("unordered", "race", "races with a 4-byte write on device 0"),
        ("no_access", "oob", "no peer access"),
        ("wrong_stream", "api", ""),
        ("wrong_event", "api", "cudaEventRecord was refused"),
    ],
)
def test_check_finds(topic, kind, words, tmp_path):
    findings = documented("check", topic, tmp_path, status=1)["findings"]
    assert {finding["kind"] for finding in findings} == {kind}
    assert words in findings[0]["message"]


@pytest.mark.parametrize(("topic", "overlap"), [("ordered", False), ("unordered", True)])
def test_each_device_has_its_own_clock_and_row(topic, overlap, tmp_path):
    timeline = tmp_path / "timeline.json"
    first, second = documented("profile", topic, tmp_path, "--timeline", timeline)["launches"]
    assert (first["device"], second["device"]) == (0, 1)
    assert (second["start_ns"] < first["start_ns"] + first["time_ns"] - 1) == overlap
    events = json.loads(timeline.read_text())["traceEvents"]
    rows = [event["args"]["name"] for event in events if event["name"] == "process_name"]
    assert rows == ["GPU 0, process 0", "GPU 1, process 0"]


def test_peer_copies_take_the_link_only_with_access():
    staged, direct = report("profile", *on(2, "copies"))["transfers"]
    assert (staged["direction"], direct["direction"]) == ("peer_through_host", "peer_to_peer")
    assert direct["bytes"] / direct["time_ns"] == pytest.approx(370, rel=0.05)
    assert staged["bytes"] / staged["time_ns"] < 64
    unlinked = report("profile", "--set", "peer.kind=host", *on(2, "copies"))["transfers"]
    assert [copy["direction"] for copy in unlinked] == ["peer_through_host"] * 2


def test_opencl_has_a_queue_on_each_visible_device():
    command = "--devices", 3, sys.executable, PROGRAMS / "devices/two_queues.py"
    document = report("profile", *command, env={"CUDA_VISIBLE_DEVICES": "2,1"})
    assert [launch["device"] for launch in document["launches"]] == [1, 2]
