"""Runs cases through the CUDA driver API, which is a real GPU's or Warpglass's."""

import ctypes
import random
import struct
from collections.abc import Sequence
from ctypes import byref, c_size_t, c_uint64, c_void_p

from case import SCRATCH_BYTES, Case
from image import ADDRESS_MODES, FORMATS, Image
from tensor import ELEMENTS, INTERLEAVES, SWIZZLES, Tensor

BUFFER_BYTES = 1 << 20
PITCH = 512
TENSOR_MAP_BYTES = 128
BORDER_COLOUR = (0.25, 0.5, -0.75, 1.0)
HOST, ARRAY = 1, 3  # CUmemorytype
LAYERED, SURFACE, CUBEMAP = 1, 2, 4  # CUDA_ARRAY3D_*
AS_INTEGER, NORMALIZED, SRGB, SEAMLESS = 1, 2, 16, 64  # CU_TRSF_*
RESOURCE_TYPES = {"array": 0, "surface": 0, "mipmap": 1, "linear": 2, "pitch": 3}


class DriverError(Exception):
    pass


def record(layout: str, *fields: float) -> bytes:
    """A C structure, followed by zeros for its reserved members."""
    return struct.pack(layout, *fields) + bytes(160)


class Gpu:
    def __init__(self) -> None:
        self.library = ctypes.CDLL("libcuda.so.1")
        self.call("cuInit", 0)
        self.call("cuCtxSetCurrent", self.create("cuDevicePrimaryCtxRetain", 0))
        self.inputs, self.outputs, self.scratch, self.texels = (
            self.create("cuMemAlloc_v2", c_size_t(BUFFER_BYTES)) for _ in range(4)
        )
        self.scratch_contents = random.Random(0).randbytes(SCRATCH_BYTES)

    def call(self, function: str, *arguments: object) -> None:
        if status := getattr(self.library, function)(*arguments):
            raise DriverError(f"{function} returned {status}")

    def create(self, function: str, *arguments: object) -> c_uint64:
        handle = c_uint64()
        self.call(function, byref(handle), *arguments)
        return handle

    def load(self, code: bytes) -> c_uint64:
        return self.create("cuModuleLoadData", code)

    def has_faulted(self) -> bool:
        return bool(self.library.cuCtxSynchronize())

    def upload(self, address: c_uint64, contents: bytes) -> None:
        if contents:
            self.call("cuMemcpyHtoD_v2", address, contents, c_size_t(len(contents)))

    def download(self, address: c_uint64, size: int) -> bytes:
        contents = ctypes.create_string_buffer(size)
        if size:
            self.call("cuMemcpyDtoH_v2", contents, address, c_size_t(size))
        return contents.raw

    def copy_array(
        self, image: Image, level: int, array: c_uint64, download: bool = False
    ) -> bytes:
        texels = image.texels(level)
        host = ctypes.create_string_buffer(texels, len(texels))
        width, height, depth = image.extent(level)
        row = width * image.texel_bytes
        ends = [
            struct.pack("<11Q", 0, 0, 0, 0, HOST, ctypes.addressof(host), 0, 0, 0, row, height),
            struct.pack("<11Q", 0, 0, 0, 0, ARRAY, 0, 0, array.value, 0, 0, 0),
        ]
        source, destination = reversed(ends) if download else ends
        self.call(
            "cuMemcpy3D_v2",
            source + destination + struct.pack("<3Q", row, height, depth),
        )
        return host.raw

    def make_storage(self, image: Image) -> tuple[c_uint64, bytes]:
        """The handle or address of the filled image, and its CUDA_RESOURCE_DESC."""
        kind, texel = (
            RESOURCE_TYPES[image.storage],
            (FORMATS[image.element], image.channels),
        )
        width, height, _ = image.extent(0)
        row = width * image.texel_bytes
        if image.storage in ("linear", "pitch"):
            texels = image.texels(0)
            self.upload(
                self.texels,
                b"".join(texels[y * row :][:row].ljust(PITCH) for y in range(height)),
            )
            extent = (row, 0, 0) if image.storage == "linear" else (width, height, PITCH)
            return self.texels, record("<2Q2I3Q", kind, self.texels.value, *texel, *extent)
        flags = (
            LAYERED * image.geometry.startswith("a")
            | CUBEMAP * ("cube" in image.geometry)
            | SURFACE * (image.storage == "surface")
        )
        shape = record("<3Q3I", *image.size, *texel, flags)
        if image.storage == "mipmap":
            handle = self.create("cuMipmappedArrayCreate", shape, image.levels)
            for level in range(image.levels):
                self.copy_array(
                    image, level, self.create("cuMipmappedArrayGetLevel", handle, level)
                )
        else:
            handle = self.create("cuArray3DCreate_v2", shape)
            self.copy_array(image, 0, handle)
        return handle, record("<2Q", kind, handle.value)

    def make_object(self, image: Image, resource: bytes) -> c_uint64:
        if image.storage == "surface":
            return self.create("cuSurfObjectCreate", resource)
        flags = (
            AS_INTEGER * image.as_integer
            | NORMALIZED * image.normalized
            | SRGB * image.srgb
            | SEAMLESS * image.seamless
        )
        sampler = record(
            "<7I7f", *[ADDRESS_MODES.index(image.address)] * 3, image.linear, flags, 0,
            image.linear_levels, image.level_bias, *image.level_range, *BORDER_COLOUR,
        )  # fmt: skip
        return self.create("cuTexObjectCreate", resource, sampler, None)

    def make_tensor_map(self, tensor: Tensor) -> c_uint64:
        """Each gets a new address, since a GPU keeps the maps that it has read."""

        def array(code: str, numbers: Sequence[int]) -> bytes:
            return struct.pack(f"<{len(numbers)}{code}", *numbers)

        room = ctypes.create_string_buffer(2 * TENSOR_MAP_BYTES)
        padding = -ctypes.addressof(room) % TENSOR_MAP_BYTES
        box: list[object] = [array("I", tensor.box)]
        if tensor.corners:
            box = [*(array("i", corner) for corner in tensor.corners), *tensor.box]
        self.call(
            "cuTensorMapEncodeIm2col" if tensor.corners else "cuTensorMapEncodeTiled",
            byref(room, padding), list(ELEMENTS).index(tensor.element), len(tensor.sizes),
            self.scratch, array("Q", tensor.sizes), array("Q", tensor.strides()), *box,
            array("I", tensor.steps), INTERLEAVES.index(tensor.interleave),
            SWIZZLES.index(tensor.swizzle), 0, int(tensor.fills_with_nan),
        )  # fmt: skip
        address = self.create("cuMemAlloc_v2", c_size_t(TENSOR_MAP_BYTES))
        self.upload(address, room.raw[padding:][:TENSOR_MAP_BYTES])
        return address

    def run(self, module: c_uint64, index: int, case: Case) -> bytes:
        """Everything that the case wrote: its outputs, then any scratch memory or surface."""
        function = self.create("cuModuleGetFunction", module, f"k{index}".encode())
        self.upload(self.inputs, case.input_bytes())
        if "scratch" in case.body or case.tensor:
            self.upload(self.scratch, self.scratch_contents)
        storage = image = c_uint64()
        if case.image:
            storage, resource = self.make_storage(case.image)
            image = self.make_object(case.image, resource)
        if case.tensor:
            image = self.make_tensor_map(case.tensor)
        arguments = (self.inputs, self.outputs, self.scratch, image)
        pointers = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        self.call(
            "cuLaunchKernel",
            function,
            case.threads // case.block,
            1,
            1,
            case.block,
            1,
            1,
            0,
            None,
            pointers,
            None,
        )
        self.call("cuCtxSynchronize")
        written = self.download(self.outputs, case.output_size())
        if case.keeps_scratch:
            written += self.download(self.scratch, SCRATCH_BYTES)
        if case.image and not case.outputs:
            written += self.copy_array(case.image, 0, storage, download=True)
        return written
