"""Real programs give no finding, until a mistake is put into them."""

import pytest
from harness import PROGRAMS, ROOT, nvcc, report

WORKLOADS = ROOT / "workloads/reference"
# The others are like these, or take minutes.
QUICK = ["bfs", "conv2d", "histogram", "scan", "softmax_layernorm", "transpose"]
# A mutant has a finding at nearly every access, so it gets a smaller input, still of many blocks.
SMALLER = {
    "conv2d": ("width = 2048, height = 2048", "width = 256, height = 128"),
    "histogram": ("nShared = 1 << 24", "nShared = 1 << 20"),
    "scan": ("n = 6 << 20", "n = 6 << 16"),
    "transpose": ("rows = 2048, cols = 3072", "rows = 128, cols = 192"),
}

MUTATIONS = [
    ("conv2d", "__syncthreads();", "", "race"),
    ("transpose", "__syncthreads();", "", "race"),
    ("scan", "__syncthreads();", "", "race"),
    ("histogram", "atomicAdd(&local[in[i]], 1u);", "local[in[i]] += 1;", "race"),
    ("histogram", "atomicAdd(&bins[b], local[b]);", "bins[b] += local[b];", "race"),
    (
        "histogram",
        "b < BINS; b += blockDim.x) atomicAdd",
        "b <= BINS; b += blockDim.x) atomicAdd",
        "oob",
    ),
]


@pytest.mark.parametrize("name", QUICK)
def test_workload_is_clean(name):
    document = report("check", WORKLOADS / f"{name}.cu")
    assert document["findings"] == []
    assert document["launches_checked"] > 0


@pytest.mark.parametrize("name", ["algorithms", "device_libraries"])
def test_nvidias_libraries_are_clean(name):
    document = report("check", nvcc(PROGRAMS / f"{name}.cu", "-arch=sm_90"), status=None)
    assert document["exit_status"] == 0
    # The merge sort of CUDA 13.0 does read too early, as its makers' pull request 5456 says.
    known = ("DeviceMergeSortMergeKernel", "call cudaGridDependencySynchronize() first")
    assert {(one["kernel"], one["advice"]) for one in document["findings"]} <= {known}


@pytest.mark.parametrize(("name", "correct", "mistaken", "kind"), MUTATIONS)
def test_mutation_is_caught(tmp_path, name, correct, mistaken, kind):
    text = (WORKLOADS / f"{name}.cu").read_text()
    large, small = SMALLER[name]
    assert correct in text and large in text
    mutant = tmp_path / f"{name}.cu"
    mutant.write_text(text.replace(large, small).replace(correct, mistaken, 1))
    document = report("check", f"--nvcc-flags=-I{WORKLOADS}", mutant, status=1)
    assert kind in {finding["kind"] for finding in document["findings"]}
