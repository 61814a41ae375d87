"""For the programs here, which call NVIDIA's libraries through ctypes and print what they answer.

A line is `label [tolerance] = numbers`. `python NAME.py` runs every topic, `NAME.py --list` names
them, and `NAME.py TOPIC` runs one.
"""

import ctypes
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

TYPES = {"S": np.float32, "D": np.float64, "C": np.complex64, "Z": np.complex128}
DATA_TYPES = {np.float32: 0, np.float64: 1, np.float16: 2, np.complex64: 4, np.complex128: 5}
TOPICS: dict[str, Callable[[], None]] = {}
KEPT: list[object] = []


def topic(function: Callable[[], None]) -> Callable[[], None]:
    TOPICS[function.__name__] = function
    return function


def as_argument(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = np.array([value])
    if isinstance(value, np.ndarray):
        KEPT.append(value)
        return ctypes.c_void_p(value.ctypes.data)
    if isinstance(value, Device):
        return ctypes.c_void_p(value.address)
    if isinstance(value, float):
        return ctypes.c_double(value)
    return ctypes.c_int64(value) if isinstance(value, int) else value


class Library:
    """Arrays and NumPy's scalars are passed by address. A failure is printed."""

    def __init__(self, file: str, prefix: str) -> None:
        self.file, self.prefix = file, prefix

    def status(self, name: str, *arguments: Any) -> int:
        return int(
            getattr(ctypes.CDLL(self.file), self.prefix + name)(*map(as_argument, arguments))
        )

    def __call__(self, name: str, *arguments: Any) -> None:
        if status := self.status(name, *arguments):
            print(f"{name} failed [0] = {status}")

    def refuses(self, why: str, name: str, *arguments: Any) -> None:
        print(f"{name} {why} [0] = {self.status(name, *arguments)}")

    def create(self, name: str, *arguments: Any) -> int:
        handle = np.zeros(1, np.int64)
        self(name, handle, *arguments)
        return int(handle[0])

    def ask(self, name: str, *arguments: Any) -> int:
        """For a function whose last argument receives a number."""
        result = np.zeros(1, np.int64)
        self(name, *arguments, result)
        return int(result[0])


driver = Library("libcuda.so.1", "cu")


class Device:
    """A copy of an array in device memory, in the order that it has on the host."""

    def __init__(self, values: Any) -> None:
        self.like = np.array(values, order="K")
        self.address = driver.create("MemAlloc_v2", max(self.like.nbytes, 16))
        driver("MemcpyHtoD_v2", self.address, self.like, self.like.nbytes)

    def get(self) -> np.ndarray:
        driver("CtxSynchronize")
        values = np.empty_like(self.like)
        driver("MemcpyDtoH_v2", values, self.address, values.nbytes)
        return values


def zeros(shape: Any, dtype: Any, order: Any = "F") -> Device:
    return Device(np.zeros(shape, dtype, order))


def workspace(size: int) -> Device:
    return zeros(size + 256, np.uint8)


def pointers(*arrays: Device) -> Device:
    return Device(np.array([array.address for array in arrays], np.int64))


def integers(*values: int) -> np.ndarray:
    return np.array(values, np.int32)


def numbers(shape: Any, dtype: Any, seed: int = 0, order: Any = "F") -> np.ndarray:
    """Eighths between -2 and 2, which every type holds exactly."""

    def part(start: int) -> np.ndarray:
        place = np.arange(np.prod(shape)) + 101 * start
        return ((place * place * 7 + place * 13 + place // 5) % 31 - 15).reshape(shape) / 8

    values = part(seed) + 1j * part(seed + 50) if np.dtype(dtype).kind == "c" else part(seed)
    return np.array(values, dtype, order=order)


def show(label: str, values: Any, tolerance: float | None = None) -> None:
    """Of a long array, it prints some elements and a weighted mean of all."""
    flat = np.ravel(values.get() if isinstance(values, Device) else values)
    if tolerance is None:
        is_exact = flat.dtype.kind in "iub"
        tolerance = 0 if is_exact else {2: 2e-3, 4: 2e-5, 8: 1e-9}[flat.real.dtype.itemsize]
    flat = np.concatenate([flat.real, flat.imag]) if flat.dtype.kind == "c" else flat
    if flat.size > 12:
        weights = np.cos(np.arange(flat.size))
        mean = flat.astype(float) @ weights / np.sqrt(flat.size)
        flat = np.append(
            flat[np.linspace(0, flat.size - 1, 8).astype(int)],
            round(mean) if tolerance == 0 else mean,
        )
    digits = 7 if tolerance > 1e-6 else 11
    print(f"{label} [{tolerance:g}] =", *(f"{float(value):.{digits}g}" for value in flat))


def main() -> None:
    if sys.argv[1:] == ["--list"]:
        print(*TOPICS)
        return
    driver("Init", 0)
    driver("CtxSetCurrent", driver.create("DevicePrimaryCtxRetain", 0))
    for name in sys.argv[1:] or TOPICS:
        print("#", name)
        TOPICS[name]()
