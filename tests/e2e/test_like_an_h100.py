"""The APIs answer as they did on a real H100. record_h100.sh made the files in recorded/."""

import pytest
from api_programs import RECORDED, build_api_program, recorded_topics
from harness import PROGRAMS, nvcc, report, warpglass

TOPICS = recorded_topics()
# A unit in the last place, or for "tanh" the error of the GPU's approximation.
TOLERANCES = {"f64": 1e-12, "f32": 1e-6, "f16": 1e-3, "bf16": 8e-3, "tanh": 2e-5}


def build(name, *flags):
    return nvcc(PROGRAMS / name, "-arch=sm_90", *flags)


@pytest.mark.parametrize("command", ["run", "profile"])
@pytest.mark.parametrize(("program", "topic"), TOPICS)
def test_topic(program, topic, command):
    result = warpglass(command, build_api_program(program), topic, status=None)
    assert result.stdout.splitlines() == TOPICS[program, topic], result.stderr
    # A topic may provoke a fault or a refusal, but not reach what Warpglass lacks.
    assert result.returncode in (0, 1), result.stderr


@pytest.mark.parametrize("source", sorted((PROGRAMS / "api").glob("*.cu")), ids=lambda s: s.stem)
def test_every_topic_is_recorded(source):
    listed = warpglass("run", build_api_program(source.stem)).stdout.split()
    assert listed == [topic for program, topic in TOPICS if program == source.stem]


@pytest.mark.parametrize("flags", [(), ("-G",), ("-rdc=true",)], ids=str)
def test_cooperative_groups_libcudacxx_and_curand(flags):
    result = warpglass("run", build("device_libraries.cu", *flags))
    assert result.stdout == (RECORDED / "device_libraries.h100.txt").read_text()


def test_thrust_and_cub():
    assert warpglass("run", build("algorithms.cu")).stdout == "PASS\n"


def test_loop_in_a_graph():
    assert warpglass("run", build("conditional_graph.cu")).stdout == "state = 1 111\n"


def test_what_was_set_is_read_back():
    assert warpglass("run", build("round_trips.cu")).stdout == "PASS\n"


def test_cublas():
    lines = warpglass("run", build("blas_cases.cu", "-lcublas", "-lcublasLt")).stdout.splitlines()
    recorded = (RECORDED / "blas_cases.h100.txt").read_text().splitlines()
    for line, expected in zip(lines, recorded, strict=True):
        tolerance = TOLERANCES.get(expected.split()[0])
        if tolerance is None:
            assert line == expected
            continue
        values, wanted = (
            [float(word) for word in text.split("=")[1].split()] for text in (line, expected)
        )
        assert values == pytest.approx(wanted, rel=tolerance, abs=tolerance), expected


def test_profile_estimates_each_call_of_cublas():
    document = report("profile", build("blas_cases.cu", "-lcublas", "-lcublasLt"))
    assert [call["function"] for call in document["library_calls"]].count("cublasGemmEx") == 20
    assert document["not_simulated"] == {}
    assert document["launches"] == []


def test_anisotropy_is_refused_only_where_it_would_matter():
    program = build("anisotropy.cu")
    assert warpglass("run", program).stdout == "sample = 3\n"
    assert "anisotropic filtering" in warpglass("run", program, "gradients", status=2).stderr
