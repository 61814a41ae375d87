"""Times and checks parts of its own run, and prints what it was told as JSON."""

import json

import warpglass
from kernels import launch, numbers

data = numbers()
launch("reverse", data, 1)
with warpglass.profile() as outer:
    launch("spin", data, 10)
    with warpglass.profile() as inner:
        launch("spin", data, 2000)
launch("reverse", data, 0)
with warpglass.check() as clean:
    launch("reverse", data, 1)
races = []
for _ in range(2):
    with warpglass.check() as racy:
        launch("reverse", data, 0)
    races.append([finding.kind for finding in racy.findings])
with warpglass.profile() as again:
    launch("spin", data, 10)
try:
    with warpglass.profile(), warpglass.check():
        refusal = ""
except warpglass.WarpglassError as error:
    refusal = str(error)
answers = {
    "outer": [row["time_ns"] for row in outer.rows()],
    "inner": [launch["time_ns"] for launch in inner.launches],
    "total": outer.gpu_time_ns,
    "again": again.gpu_time_ns,
    "clean": [clean.ok, clean.launches_checked],
    "races": races,
    "refusal": refusal,
}
print(json.dumps(answers))
