"""Holds the simulated time of a block of code to a stored one."""

from __future__ import annotations

import json
import os
import tempfile
from collections import Counter
from pathlib import Path

from warpglass.launcher import WarpglassError
from warpglass.results import Profile


def times_of(profile: Profile) -> dict[str, float]:
    """Nanoseconds by kernel, operation of PyTorch's or library function."""
    times: Counter[str] = Counter()
    for launch in profile.launches:
        times[launch.get("label") or launch.kernel] += launch.time_ns
    for call in profile.document.get("library_calls", []):
        times[call.function] += call.time_ns
    if not profile.ok:
        raise WarpglassError(f"the block's outcome is {profile.outcome}, so its time means nothing")
    if not times:
        raise WarpglassError("the block launched no kernel")
    return dict(times)


def store(profile: Profile, path: Path) -> None:
    baseline = {"schema": 1, "gpu": profile.gpu, "times_ns": times_of(profile)}
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / path.name
        draft.write_text(json.dumps(baseline, indent=2) + "\n")
        os.replace(draft, path)


def regressions(profile: Profile, path: Path, tolerance: float) -> list[str]:
    """A line for each kernel that has grown by more than the fraction, and for their sum."""
    times = times_of(profile)
    try:
        baseline = json.loads(path.read_bytes())
        gpu, stored = baseline["gpu"], {k: float(v) for k, v in baseline["times_ns"].items()}
    except FileNotFoundError:
        raise WarpglassError(f"there is no {path}; make it with --warpglass-update") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise WarpglassError(f"{path} is not a baseline: {error!r}") from None
    if gpu != profile.gpu:
        raise WarpglassError(f"{path} is for the GPU {gpu}, not {profile.gpu}")
    pairs = {name: (stored[name], time) for name, time in times.items() if name in stored}
    if times.keys() != stored.keys():
        pairs["all kernels together"] = (sum(stored.values()), sum(times.values()))
    return [
        f"{name} takes {now / 1e3:.2f} us, and its baseline {before / 1e3:.2f} us"
        for name, (before, now) in pairs.items()
        if now > before * (1 + tolerance)
    ]
