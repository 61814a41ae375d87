"""What the OpenCL specification promises, through PyOpenCL, against NumPy's answers."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pytest

RANDOM = np.random.default_rng(1)
COMPLETE = cl.command_execution_status.COMPLETE


def build(queue, source, options=""):
    return cl.Program(queue.context, source).build(options, cache_dir=False)


def apply(queue, program, output, *inputs, local=None):
    """Runs the kernel `k(output, inputs...)` with a work-item for each element of the output."""
    arrays = [cl_array.to_device(queue, each) for each in (output, *inputs)]
    program.k(queue, output.shape, local, *(array.data for array in arrays))
    return arrays[0].get()


def test_the_library_of_pyopencl_reduces_and_scans(queue):
    values = RANDOM.integers(-99, 99, 100_000, dtype=np.int32)
    array = cl_array.to_device(queue, values)
    assert cl_array.sum(array * 3 + 1).get() == (values * 3 + 1).sum()
    assert np.array_equal(cl_array.cumsum(array).get(), values.cumsum())


def test_a_sub_buffer_is_a_view_of_its_parent(queue):
    whole = cl_array.zeros(queue, 256, np.int32)
    part = whole.data.get_sub_region(512, 64)
    build(queue, "kernel void k(global int* a) { a[get_global_id(0)] = 7; }").k(
        queue, (16,), None, part
    )
    assert np.array_equal(np.flatnonzero(whole.get()), np.arange(128, 144))


def test_a_rectangle_is_copied_with_its_pitches(queue):
    source = RANDOM.integers(0, 255, (8, 16), dtype=np.uint8)
    target = np.zeros((3, 5), np.uint8)
    cl.enqueue_copy(
        queue,
        target,
        cl_array.to_device(queue, source).data,
        buffer_origin=(2, 4),
        host_origin=(0, 0),
        region=(5, 3),
        buffer_pitches=(16,),
        host_pitches=(5,),
    )
    assert np.array_equal(target, source[4:7, 2:7])


def test_a_mapped_write_reaches_the_kernel(queue):
    array = cl_array.zeros(queue, 32, np.int32)
    view, _ = cl.enqueue_map_buffer(queue, array.data, cl.map_flags.WRITE, 0, (32,), np.int32)
    view[:] = np.arange(32)
    view.base.release(queue)
    assert np.array_equal((array + 1).get(), np.arange(1, 33))


def test_a_user_event_holds_back_what_waits_for_it(queue):
    gate = cl.UserEvent(queue.context)
    array = cl_array.zeros(queue, 4, np.int32)
    filled = cl.enqueue_fill_buffer(queue, array.data, np.int32(5), 0, 16, wait_for=[gate])
    queue.flush()
    assert filled.command_execution_status != COMPLETE
    gate.set_status(COMPLETE)
    filled.wait()
    assert list(array.get()) == [5] * 4
    times = filled.profile
    assert times.queued <= times.submit <= times.start <= times.end


def test_a_linear_sampler_blends_and_clamps(queue):
    texels = np.array([[0, 1, 2, 3]], np.float32)
    image = cl.image_from_array(queue.context, texels, 1)
    sampler = cl.Sampler(
        queue.context, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.LINEAR
    )
    out = cl_array.zeros(queue, 6, np.float32)
    source = """kernel void k(global float* out, read_only image2d_t image, sampler_t sampler) {
      int i = get_global_id(0);
      out[i] = read_imagef(image, sampler, (float2)(i, 0.5f)).x;
    }"""
    build(queue, source).k(queue, (6,), None, out.data, image, sampler)
    assert list(out.get()) == [0, 0.5, 1.5, 2.5, 3, 3]


def test_a_binary_builds_again(queue):
    first = build(queue, "kernel void k(global int* a) { a[get_global_id(0)] = N; }", "-DN=9")
    again = cl.Program(queue.context, [queue.device], first.binaries).build()
    assert list(apply(queue, again, np.zeros(2, np.int32))) == [9, 9]


def test_programs_compile_apart_and_link(queue):
    sources = (
        "int twice(int x) { return 2 * x; }",
        "int twice(int); kernel void k(global int* a) { a[0] = twice(21); }",
    )
    objects = [cl.Program(queue.context, source).compile() for source in sources]
    linked = cl.link_program(queue.context, objects)
    assert apply(queue, linked, np.zeros(1, np.int32))[0] == 42


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("kernel void k() {\n  int x = y;\n}", r":2:\d+: error: .*'y'"),
        ("int missing(int); kernel void k(global int* a) { *a = missing(1); }", "missing"),
    ],
)
def test_the_build_log_names_the_fault(queue, source, words):
    with pytest.raises(cl.RuntimeError, match=words) as failure:
        build(queue, source)
    assert failure.value.code == cl.status_code.BUILD_PROGRAM_FAILURE


def test_printf_prints_vectors_and_strings(queue, capfd):
    source = 'kernel void k() { printf("%s %v2hld %.2f\\n", "at", (int2)(3, -4), 0.125f); }'
    build(queue, source).k(queue, (1,), None)
    queue.finish()
    assert capfd.readouterr().out == "at 3,-4 0.12\n"


def test_sub_groups_scan_and_broadcast(queue):
    source = """kernel void k(global int* out, global int* in) {
      int x = in[get_global_id(0)];
      out[get_global_id(0)] = sub_group_scan_inclusive_add(x) + sub_group_broadcast(x, 3);
    }"""
    values = RANDOM.integers(0, 99, 64, dtype=np.int32)
    groups = values.reshape(2, 32)
    program = build(queue, source, "-cl-std=CL3.0")
    result = apply(queue, program, np.zeros_like(values), values, local=(64,))
    assert np.array_equal(result, (groups.cumsum(axis=1) + groups[:, 3:4]).ravel())


@pytest.mark.parametrize(("name", "kind"), [("half", np.float16), ("double", np.float64)])
def test_halves_and_doubles_round_as_ieee_says(queue, name, kind):
    source = f"""#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void k(global {name}* out, global {name}* a, global {name}* b) {{
      int i = get_global_id(0);
      out[i] = a[i] * b[i];
    }}"""
    a, b = RANDOM.normal(size=(2, 256)).astype(kind)
    assert np.array_equal(apply(queue, build(queue, source), np.zeros_like(a), a, b), a * b)


def test_atomics_of_64_bits_carry(queue):
    source = """#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
    kernel void k(global ulong* sum) { atom_add(sum, 0xffffffffUL); }"""
    assert apply(queue, build(queue, source), np.zeros(512, np.uint64))[0] == 512 * 0xFFFFFFFF


# The specification's bounds, in units in the last place.
@pytest.mark.parametrize(
    ("function", "reference", "ulps"),
    [
        ("sin(x)", np.sin, 4),
        ("exp(x)", np.exp, 3),
        ("log(x)", np.log, 3),
        ("rsqrt(x)", lambda x: x**-0.5, 2),
        ("pow(x, 2.5f)", lambda x: x**2.5, 16),
        ("atan(x)", np.arctan, 5),
    ],
)
def test_built_in_functions_keep_their_bounds(queue, function, reference, ulps):
    source = f"""kernel void k(global float* out, global float* in) {{
      float x = in[get_global_id(0)];
      out[get_global_id(0)] = {function};
    }}"""
    values = RANDOM.uniform(0.01, 50, 4096).astype(np.float32)
    exact = reference(values.astype(np.float64))
    result = apply(queue, build(queue, source), np.zeros_like(values), values)
    assert np.all(np.abs(result - exact) <= ulps * np.spacing(np.abs(exact).astype(np.float32)))


@pytest.mark.parametrize(
    ("name", "dtype"), [("uchar", np.uint8), ("half", np.float16), ("double", np.float64)]
)
def test_vectors_of_three_are_copied_as_vectors_of_four(queue, name, dtype):
    source = f"""
    #pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void k(global {name}3* out, global const {name}3* in) {{
      local {name}3 tile[8];
      prefetch(in, 16);
      event_t done = async_work_group_strided_copy(tile, in, 8, 2, 0);
      wait_group_events(1, &done);
      done = async_work_group_copy(out, tile, 8, 0);
      wait_group_events(1, &done);
    }}"""
    values = np.arange(64).astype(dtype)
    found = apply(queue, build(queue, source), np.zeros(32, dtype), values, local=(32,))
    assert np.array_equal(found.reshape(8, 4)[:, :3], values.reshape(16, 4)[::2, :3])


def test_smoothstep_takes_scalar_edges_for_doubles(queue):
    source = """kernel void k(global double* out, global const double4* in) {
      out[get_global_id(0)] = smoothstep(1.0, 3.0, *in)[get_global_id(0)];
    }"""
    found = apply(queue, build(queue, source), np.zeros(4), np.array([0, 1.5, 2, 4]))
    assert list(found) == [0, 0.15625, 0.5, 1]


def test_a_kernel_counts_its_sub_groups(queue):
    kernel = build(queue, "kernel void k() {}").k
    query = cl.kernel_sub_group_info.SUB_GROUP_COUNT_FOR_NDRANGE
    assert kernel.get_sub_group_info(queue.device, query, (33, 2)) == 3
