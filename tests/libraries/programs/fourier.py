"""cuFFT."""

import numpy as np
from calls import Device, Library, integers, main, numbers, show, topic, zeros

fft = Library("libcufft.so.12", "cufft")
KINDS = {
    "C2C": (0x29, np.complex64, np.complex64),
    "R2C": (0x2A, np.float32, np.complex64),
    "C2R": (0x2C, np.complex64, np.float32),
    "Z2Z": (0x69, np.complex128, np.complex128),
    "D2Z": (0x6A, np.float64, np.complex128),
    "Z2D": (0x6C, np.complex128, np.float64),
}


def longs(*values):
    return np.array(values, np.int64)


@topic
def packed():
    for name, (kind, source, target) in KINDS.items():
        for shape in [(1,), (8,), (15,), (67,), (4, 6), (3, 2, 5)]:
            batch = (2,) if len(shape) == 1 else ()
            axes = tuple(range(-len(shape), 0))
            values = numbers(batch + shape, source, order="C")
            halved = (*batch, *shape[:-1], shape[-1] // 2 + 1)
            if name[-1] in "RD":
                values = np.ascontiguousarray(np.fft.rfftn(values.real, axes=axes), source)
            result = zeros(halved if name[0] in "RD" else batch + shape, target, "C")
            plan = fft.create(f"Plan{len(shape)}d", *shape, kind, *batch)
            fft("Exec" + name, plan, Device(values), result, 1 if len(shape) == 2 else -1)
            show(f"{name} {shape}", result, 1e-4 if kind < 0x60 else 1e-9)
            fft("Destroy", plan)


@topic
def layouts():
    size = np.zeros(1, np.int64)
    data = Device(numbers((2, 4, 8), np.float32, order="C"))
    plan = fft.create("PlanMany", 2, integers(4, 6), None, 1, 0, None, 1, 0, 0x2A, 2)
    fft("ExecR2C", plan, data, data)
    show("in place", data)
    makers = {
        "MakePlanMany": (2, integers(3, 4), integers(3, 5), 2, 1, integers(3, 4), 1, 13, 0x29, 2),
        "MakePlanMany64": (1, longs(6), longs(6), 3, 1, longs(6), 1, 7, 0x29, 3),
        "XtMakePlanMany": (1, longs(6), longs(6), 1, 8, 4, longs(6), 4, 1, 4, 2),
        "MakePlan1d": (5, 0x29, 2),
        "MakePlan2d": (2, 3, 0x29),
        "MakePlan3d": (2, 3, 2, 0x29),
    }
    for name, arguments in makers.items():
        plan, result = fft.create("Create"), zeros(32, np.complex64)
        fft(name, plan, *arguments, size, 4)
        fft("SetStream", plan, 0)
        fft("GetSize", plan, size)
        fft("XtExec", plan, Device(numbers(32, np.complex64)), result, 1)
        show(name, result)
    plan, halves = fft.create("Create"), zeros(16, np.float16)
    fft("SetAutoAllocation", plan, 1)
    fft("XtMakePlanMany", plan, 1, longs(8), None, 1, 0, 6, None, 1, 0, 6, 1, size, 6)
    fft("XtExec", plan, Device(numbers(16, np.float16)), halves, -1)
    show("halves", halves, 1e-2)


@topic
def mistakes():
    plan = integers(0)
    fft.refuses("of no points", "Plan1d", plan, 0, 0x29, 1)
    fft.refuses("of an unknown type", "Plan1d", plan, 8, 7, 1)
    fft.refuses("of no plan", "Destroy", 12345)
    fft.refuses("with no data", "ExecC2C", fft.create("Plan1d", 8, 0x29, 1), None, None, -1)
    fft.refuses(
        "of six halves",
        "XtMakePlanMany",
        fft.create("Create"),
        1,
        longs(6),
        None,
        1,
        0,
        6,
        None,
        1,
        0,
        6,
        1,
        longs(0),
        6,
    )
    show("major", [fft.ask("GetProperty", 0), fft.ask("GetVersion") // 1000])


main()
