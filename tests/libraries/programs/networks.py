"""cuDNN."""

import ctypes

import numpy as np
from calls import Device, Library, integers, main, numbers, show, topic, workspace, zeros

dnn = Library("libcudnn.so.9", "cudnn")
DATA = {np.float32: 0, np.float64: 1, np.float16: 2}
FMA_MATH = 3


def tensor(shape, dtype, seed=0, channels_last=False):
    values = numbers(shape, dtype, seed, order="C")
    return Device(
        np.moveaxis(np.moveaxis(values, 1, -1).copy(), -1, 1) if channels_last else values
    )


def steps_of(array):
    return [stride // array.like.itemsize for stride in array.like.strides]


def layout(array):
    made, like = dnn.create("CreateTensorDescriptor"), array.like
    dnn(
        "SetTensorNdDescriptor",
        made,
        DATA[like.dtype.type],
        like.ndim,
        integers(*like.shape),
        integers(*steps_of(array)),
    )
    return made


def given(array):
    return layout(array), array


def factors(dtype, *values):
    return [(np.float64 if dtype is np.float64 else np.float32)(value) for value in values]


@topic
def descriptors():
    handle, made, w = (
        dnn.create("Create"),
        dnn.create("CreateTensorDescriptor"),
        dnn.create("CreateFilterDescriptor"),
    )
    dnn("SetStream", handle, 0)
    dnn("OpsVersionCheck")
    show(
        "settings",
        [
            dnn.ask("GetStream", handle),
            dnn.ask("GetProperty", 0),
            dnn.status("GetVersion") // 10000,
            dnn.status("GetCudartVersion") // 1000,
        ],
    )
    for name, arguments in {
        "4dDescriptorEx": (2, 2, 3, 4, 5, 100, 30, 6, 1),
        "NdDescriptorEx": (0, 1, 4, integers(2, 3, 4, 5)),
        "4dDescriptor": (1, 0, 2, 4, 9, 8),
    }.items():
        dnn("SetTensor" + name, made, *arguments)
        found = np.zeros(10, np.int32)
        dnn("GetTensorNdDescriptor", made, 4, found[:1], found[1:], found[2:], found[6:])
        show(name, found)
    dnn("SetFilter4dDescriptor", w, 0, 1, 6, 4, 3, 2)
    dnn("GetFilterNdDescriptor", w, 4, found[:1], found[1:], found[2:], found[3:])
    show("filter", found[:7])
    settings = dnn.create("CreateConvolutionDescriptor")
    dnn("SetConvolution2dDescriptor", settings, 1, 0, 2, 1, 1, 3, 1, 0)
    dnn(
        "GetConvolution2dForwardOutputDim",
        settings,
        made,
        w,
        found[:1],
        found[1:],
        found[2:],
        found[3:],
    )
    dnn("GetConvolutionNdForwardOutputDim", settings, made, w, 4, found[4:])
    show("output", found[:8])
    dnn.refuses("with no rows", "SetTensor4dDescriptor", made, 0, 0, 2, 3, 0, 5)
    dnn.refuses("with no stride", "SetConvolution2dDescriptor", settings, 1, 0, 0, 1, 1, 1, 1, 0)
    words = ctypes.CDLL(dnn.file).cudnnGetErrorString
    words.restype = ctypes.c_char_p
    print(words(2000).decode(), "[0] =")
    dnn.status("GetLastErrorString", np.zeros(256, np.uint8), 256)
    x, bias, (alpha, beta) = (
        tensor((2, 3, 4, 5), np.float32),
        tensor((1, 3, 1, 1), np.float32, 1),
        factors(np.float32, 2, 0.5),
    )
    dnn("AddTensor", handle, alpha, *given(bias), beta, *given(x))
    dnn("ConvolutionBackwardBias", handle, alpha, *given(x), beta, *given(bias))
    show("with bias", x)
    show("bias's gradient", bias)
    dnn("DestroyConvolutionDescriptor", settings)
    dnn("DestroyTensorDescriptor", made)
    dnn("Destroy", handle)


# The shapes of x and w, then the padding, strides and dilations, and whether it is a correlation.
CONVOLUTIONS = [
    ((2, 8, 7, 6), (8, 8, 3, 3), (1, 1), (1, 1), (1, 1), 1),
    ((2, 4, 9, 8), (6, 2, 3, 2), (2, 0), (2, 3), (2, 1), 1),
    ((1, 3, 6, 6), (4, 3, 2, 3), (0, 1), (1, 2), (1, 1), 0),
    ((1, 2, 4, 5, 6), (4, 2, 2, 3, 2), (1, 0, 1), (2, 1, 1), (1, 1, 2), 1),
]


def operands(case, dtype, channels_last=False):
    x, w, padding, strides, dilations, _ = case
    sides = zip(x[2:], w[2:], padding, strides, dilations, strict=True)
    y = (
        x[0],
        w[0],
        *(
            (size + 2 * pad - (taps - 1) * gap - 1) // step + 1
            for size, taps, pad, step, gap in sides
        ),
    )
    return [tensor(shape, dtype, seed, channels_last) for seed, shape in enumerate([x, w, y])]


@topic
def convolutions():
    handle = dnn.create("Create")
    for number, case in enumerate(CONVOLUTIONS):
        for dtype in (np.float32, np.float64):
            settings, (alpha, beta) = (
                dnn.create("CreateConvolutionDescriptor"),
                factors(dtype, 0.5, 2),
            )
            dnn(
                "SetConvolutionNdDescriptor",
                settings,
                len(case[2]),
                *(integers(*part) for part in case[2:5]),
                case[5],
                DATA[dtype],
            )
            dnn("SetConvolutionGroupCount", settings, case[0][1] // case[1][1])
            dnn("SetConvolutionMathType", settings, FMA_MATH)
            for name, order in {
                "Forward": (0, 1, 2),
                "BackwardData": (1, 2, 0),
                "BackwardFilter": (0, 2, 1),
            }.items():
                arrays, w = operands(case, dtype), dnn.create("CreateFilterDescriptor")
                dnn("SetFilterNdDescriptor", w, DATA[dtype], 0, len(case[1]), integers(*case[1]))
                a, b, c = (
                    (w if place == 1 else layout(arrays[place]), arrays[place]) for place in order
                )
                count, best = integers(0), np.zeros(12, np.int32)
                dnn(
                    f"GetConvolution{name}Algorithm_v7",
                    handle,
                    a[0],
                    b[0],
                    settings,
                    c[0],
                    1,
                    count,
                    best,
                )
                if number == 0 and dtype is np.float64:
                    dnn(
                        f"FindConvolution{name}AlgorithmEx",
                        handle,
                        *a,
                        *b,
                        settings,
                        c[0],
                        Device(c[1].like),
                        1,
                        count,
                        best,
                        workspace(1 << 20),
                        1 << 20,
                    )
                size = dnn.ask(
                    f"GetConvolution{name}WorkspaceSize",
                    handle,
                    a[0],
                    b[0],
                    settings,
                    c[0],
                    int(best[0]),
                )
                dnn(
                    "Convolution" + name,
                    handle,
                    alpha,
                    *a,
                    *b,
                    settings,
                    int(best[0]),
                    workspace(size),
                    size,
                    beta,
                    *c,
                )
                show(f"{name} {number} {dtype.__name__}", c[1])
    dnn.refuses(
        "of unlike sizes",
        "ConvolutionForward",
        handle,
        alpha,
        *a,
        *c,
        settings,
        0,
        None,
        0,
        beta,
        *a,
    )


def node(kind, attributes):
    """Each attribute is its type and its values."""
    made = dnn.ask("BackendCreateDescriptor", kind)
    for name, (value_type, *values) in attributes.items():
        dtype = {2: np.bool_, 4: np.float32, 5: np.float64}.get(
            value_type, np.int64 if value_type in (0, 3, 6, 15) else np.int32
        )
        dnn("BackendSetAttribute", made, name, value_type, len(values), np.array(values, dtype))
    dnn("BackendFinalize", made)
    return made


def tensor_node(array, number, is_virtual=False):
    return node(
        17,
        {
            900: (3, 16),
            901: (1, DATA[array.like.dtype.type]),
            902: (3, *array.like.shape),
            903: (3, *steps_of(array)),
            906: (3, number),
            907: (2, is_virtual),
        },
    )


def run_graph(handle, operations, arrays, allows_tensor_cores=True):
    """By the first engine that will take it, as PyTorch does."""
    graph = node(15, {800: (0, handle), 801: (15, *operations)})
    for mode in (0, 2):
        choices, count = (
            np.array([dnn.ask("BackendCreateDescriptor", 3) for _ in range(40)]),
            np.zeros(1, np.int64),
        )
        dnn(
            "BackendGetAttribute",
            node(4, {200: (8, mode), 201: (15, graph)}),
            202,
            15,
            40,
            count,
            choices,
        )
        for choice in choices[: min(count[0], 40)]:
            engine, notes = (
                np.array([dnn.ask("BackendCreateDescriptor", 2)]),
                np.full(10, -1, np.int32),
            )
            dnn("BackendGetAttribute", int(choice), 300, 15, 1, count, engine)
            dnn("BackendGetAttribute", int(engine[0]), 1303, 11, 10, count, notes)
            plan = dnn.ask("BackendCreateDescriptor", 5)
            dnn("BackendSetAttribute", plan, 400, 0, 1, np.int64(handle))
            dnn("BackendSetAttribute", plan, 401, 15, 1, choice)
            if (
                1 in notes
                or (0 in notes and not allows_tensor_cores)
                or dnn.status("BackendFinalize", plan)
            ):
                continue
            room = workspace(dnn.ask("BackendGetAttribute", plan, 402, 3, 1, count))
            pack = node(
                16,
                {
                    1000: (3, *arrays),
                    1001: (6, *(array.address for array in arrays.values())),
                    1003: (6, room.address),
                },
            )
            dnn("BackendExecute", handle, plan, pack)
            dnn("BackendDestroyDescriptor", pack)
            return
    print("no engine [0] =")


def convolution_node(kind, case, x, w, y):
    _, _, padding, strides, dilations, mode = case
    settings = node(
        1,
        {
            100: (1, 0),
            101: (7, mode),
            102: (3, *dilations),
            103: (3, *strides),
            104: (3, *padding),
            105: (3, *padding),
            106: (3, len(padding)),
        },
    )
    first, names = {
        10: (700, (704, 703, 705)),
        12: (706, (710, 709, 711)),
        11: (712, (716, 715, 717)),
    }[kind]
    tensors = {name: (15, part) for name, part in zip(names, (x, w, y), strict=True)}
    return node(kind, {first: (4, 1), first + 1: (4, 0), first + 2: (15, settings)} | tensors)


@topic
def graphs():
    handle = dnn.create("Create")
    for number, case in enumerate(CONVOLUTIONS):
        for dtype, channels_last in [(np.float32, False), (np.float16, True)]:
            for kind, result in {10: 2, 12: 0, 11: 1}.items():
                arrays = dict(enumerate(operands(case, dtype, channels_last)))
                run_graph(
                    handle,
                    [
                        convolution_node(
                            kind, case, *(tensor_node(array, i) for i, array in arrays.items())
                        )
                    ],
                    arrays,
                )
                show(f"{kind} {number} {dtype.__name__}", arrays[result])
    x, w, y = operands(CONVOLUTIONS[0], np.float32)
    arrays = dict(
        enumerate(
            [x, w, y, tensor(y.like.shape, np.float32, 5), tensor((1, 8, 1, 1), np.float32, 6)]
        )
    )
    real = [tensor_node(array, i) for i, array in arrays.items()]
    between = [tensor_node(y, i, is_virtual=True) for i in (10, 11, 12)]
    add, relu = (node(0, {0: (14, mode), 1: (1, 0)}) for mode in (0, 100))
    run_graph(
        handle,
        [
            convolution_node(10, CONVOLUTIONS[0], real[0], real[1], between[0]),
            node(
                13,
                {
                    750: (15, add),
                    751: (15, between[0]),
                    752: (15, real[3]),
                    753: (15, between[1]),
                    754: (4, 1),
                    755: (4, 0.5),
                },
            ),
            node(
                13,
                {750: (15, add), 751: (15, between[1]), 752: (15, real[4]), 753: (15, between[2])},
            ),
            node(13, {750: (15, relu), 751: (15, between[2]), 753: (15, real[2])}),
        ],
        arrays,
    )
    show("with a sum, a bias and ReLU", y)


@topic
def tf32():
    """What TF32 makes of a little more than 1 tells whether it was used, and how it rounds."""
    handle = dnn.create("Create")
    shapes = [
        ((n, c, s, s), (k, c // g, r, r))
        for n, c, s, k, r, g in [
            (1, 1, 8, 2, 3, 1),
            (2, 3, 8, 4, 3, 1),
            (2, 4, 8, 4, 3, 1),
            (2, 8, 8, 8, 3, 1),
            (2, 16, 8, 16, 3, 1),
            (2, 16, 8, 16, 1, 1),
            (2, 32, 8, 32, 3, 1),
            (8, 3, 64, 64, 7, 1),
            (8, 64, 32, 64, 3, 1),
            (8, 64, 32, 64, 1, 1),
            (8, 32, 16, 32, 3, 32),
        ]
    ]
    cases = (
        [(shape, 0.25, True) for shape in shapes]
        + [(shapes[8], part, True) for part in (0.5, 0.75, 1.5)]
        + [(shapes[8], 0.25, False)]
    )
    for shape, part, allows in cases:
        case = (*shape, (0, 0), (1, 1), (1, 1), 1)
        x, w, y = (array.like * 0 for array in operands(case, np.float32))
        w[:, 0, 0, 0] = 1
        arrays = dict(enumerate([Device(x + 1 + part / 1024), Device(w), Device(y)]))
        run_graph(
            handle,
            [convolution_node(10, case, *(tensor_node(array, i) for i, array in arrays.items()))],
            arrays,
            allows,
        )
        show(f"{shape} {part} {allows}", (arrays[2].get().flat[0] - 1) * 1024, 0.01)


@topic
def normalisation():
    handle = dnn.create("Create")
    for dtype, mode, channels_last, extended in [
        (np.float32, 1, False, False),
        (np.float16, 1, True, True),
        (np.float64, 0, False, True),
    ]:
        wide, label = np.float64 if dtype is np.float64 else np.float32, dtype.__name__
        x, y, dy, dx = (tensor((3, 4, 2, 5), dtype, seed, channels_last) for seed in range(4))
        shape, parameters = (
            (1, 4, 1, 1) if mode else (1, 4, 2, 5),
            dnn.create("CreateTensorDescriptor"),
        )
        dnn("DeriveBNTensorDescriptor", parameters, layout(x), mode)
        scale, bias, mean, saved_mean, inverse, d_scale, d_bias = (
            tensor(shape, wide, seed) for seed in range(7)
        )
        variance, blend = Device(np.ones(shape, wide)), factors(dtype, 1, 0)
        rest = parameters, scale, bias, 0.25, mean, variance, 1e-3, saved_mean, inverse
        if extended:
            same = layout(x)
            size = max(
                dnn.ask(
                    "GetBatchNormalizationForwardTrainingExWorkspaceSize",
                    handle,
                    mode,
                    0,
                    same,
                    None,
                    same,
                    parameters,
                    None,
                ),
                dnn.ask(
                    "GetBatchNormalizationBackwardExWorkspaceSize",
                    handle,
                    mode,
                    0,
                    same,
                    same,
                    same,
                    None,
                    same,
                    parameters,
                    None,
                ),
            )
            kept = dnn.ask(
                "GetBatchNormalizationTrainingExReserveSpaceSize", handle, mode, 0, None, same
            )
            rooms = None, workspace(size), size, workspace(kept), kept
            dnn(
                "BatchNormalizationForwardTrainingEx",
                handle,
                mode,
                0,
                *blend,
                *given(x),
                None,
                None,
                *given(y),
                *rest,
                *rooms,
            )
            dnn(
                "BatchNormalizationBackwardEx",
                handle,
                mode,
                0,
                *blend,
                *blend,
                *given(x),
                None,
                None,
                *given(dy),
                None,
                None,
                *given(dx),
                parameters,
                scale,
                None,
                d_scale,
                d_bias,
                1e-3,
                saved_mean,
                inverse,
                *rooms,
            )
        else:
            dnn(
                "BatchNormalizationForwardTraining",
                handle,
                mode,
                *blend,
                *given(x),
                *given(y),
                *rest,
            )
            dnn(
                "BatchNormalizationBackward",
                handle,
                mode,
                *blend,
                *factors(dtype, 2, 1),
                *given(x),
                *given(dy),
                *given(dx),
                parameters,
                scale,
                d_scale,
                d_bias,
                1e-3,
                None,
                None,
            )
        results = {
            "y": y,
            "mean": mean,
            "variance": variance,
            "saved": saved_mean,
            "inverse": inverse,
            "dx": dx,
            "d_scale": d_scale,
            "d_bias": d_bias,
        }
        for name, result in results.items():
            show(f"{label} {name}", result)
        dnn(
            "BatchNormalizationForwardInference",
            handle,
            mode,
            *factors(dtype, 2, 1),
            *given(x),
            *given(y),
            parameters,
            scale,
            bias,
            mean,
            variance,
            1e-3,
        )
        show(f"{label} inferred", y)


@topic
def sampler():
    handle, settings = dnn.create("Create"), dnn.create("CreateSpatialTransformerDescriptor")
    dnn("SetSpatialTransformerNdDescriptor", settings, 0, 0, 4, integers(2, 3, 3, 4))
    x, dx, y, dy = (
        tensor(shape, np.float32, seed)
        for seed, shape in enumerate([(2, 3, 4, 6)] * 2 + [(2, 3, 3, 4)] * 2)
    )
    grid, d_grid = (
        Device(numbers(48, np.float32) * np.float32(0.67) + np.float32(0.01)),
        zeros(48, np.float32),
    )
    one, zero = factors(np.float32, 1, 0)
    dnn("SpatialTfSamplerForward", handle, settings, one, *given(x), grid, zero, *given(y))
    dnn(
        "SpatialTfSamplerBackward",
        handle,
        settings,
        one,
        *given(x),
        zero,
        *given(dx),
        one,
        *given(dy),
        grid,
        zero,
        d_grid,
    )
    for name, result in {"y": y, "dx": dx, "d_grid": d_grid}.items():
        show(name, result)
    dnn("DestroySpatialTransformerDescriptor", settings)


@topic
def ctc():
    handle, settings, x = (
        dnn.create("Create"),
        dnn.create("CreateCTCLossDescriptor"),
        tensor((6, 2, 4), np.float32),
    )
    lists = integers(1, 1, 3, 2, 3), integers(3, 2), integers(6, 6)
    costs, dx = zeros(2, np.float32), Device(x.like)
    dnn("SetCTCLossDescriptorEx", settings, 0, 1, 1)
    size = dnn.ask("GetCTCLossWorkspaceSize", handle, layout(x), layout(x), *lists, 0, settings)
    dnn("CTCLoss", handle, *given(x), *lists, costs, *given(dx), 0, settings, workspace(size), size)
    show("labels on the host", np.append(dx.get(), costs.get()))
    dnn("SetCTCLossDescriptor_v9", settings, 0, 1, 0, 255)
    size = dnn.ask("GetCTCLossWorkspaceSize_v8", handle, 0, settings, layout(x), layout(x))
    dnn(
        "CTCLoss_v8",
        handle,
        0,
        settings,
        *given(x),
        *map(Device, lists),
        costs,
        *given(dx),
        size,
        workspace(size),
    )
    show("labels on the device", np.append(dx.get(), costs.get()))
    dnn("DestroyCTCLossDescriptor", settings)


@topic
def recurrent():
    handle, dropout, real = dnn.create("Create"), dnn.create("CreateDropoutDescriptor"), np.float64
    size = dnn.ask("DropoutGetStatesSize", handle)
    dnn(
        "SetDropoutDescriptor",
        dropout,
        handle,
        ctypes.c_float(0),
        state := workspace(size),
        size,
        1,
    )
    dnn("RestoreDropoutDescriptor", dropout, handle, ctypes.c_float(0), state, size, 1)
    for cell, directions, outputs, order in [
        (0, 1, 4, 0),
        (1, 2, 4, 2),
        (2, 2, 4, 1),
        (2, 1, 3, 0),
        (3, 2, 4, 1),
    ]:
        label, settings, lengths = (
            f"{cell} {directions} {outputs}",
            dnn.create("CreateRNNDescriptor"),
            integers(3, 3, 1),
        )
        dnn(
            "SetRNNDescriptor_v8",
            settings,
            0,
            cell,
            2,
            directions - 1,
            0,
            1,
            1,
            0,
            5,
            4,
            outputs,
            2,
            dropout,
            int(order != 1),
        )
        x_layout, y_layout = (
            dnn.create("CreateRNNDataDescriptor"),
            dnn.create("CreateRNNDataDescriptor"),
        )
        for made, width in [(x_layout, 5), (y_layout, directions * outputs)]:
            dnn("SetRNNDataDescriptor", made, 1, order, 3, 3, width, lengths, real(0))
        count = 7 if order == 1 else 9
        x, dx, y, dy = (
            Device(numbers(count * width, real, seed) * (seed != 1))
            for seed, width in enumerate([5, 5] + [directions * outputs] * 2)
        )
        hx, hy, dhy, dhx = (tensor((2 * directions, 3, outputs), real, seed) for seed in range(4))
        cx, cy, dcy, dcx = (tensor((2 * directions, 3, 4), real, seed) for seed in range(4, 8))
        size = dnn.ask("GetRNNWeightSpaceSize", handle, settings)
        w, dw, sizes = (
            Device(numbers(size // 8, real) / 4),
            zeros(size // 8, real),
            np.zeros(2, np.int64),
        )
        places = []
        for number in range([2, 2, 8 + (outputs != 4), 6][cell]):
            dnn(
                "GetRNNWeightParams",
                handle,
                settings,
                1,
                size,
                w,
                number,
                layout(hx),
                sizes[:1],
                layout(hx),
                sizes[1:],
            )
            places += [max(int(address) - w.address, -1) for address in sizes]
        show(label + " weights", [size, *places])
        dnn("GetRNNTempSpaceSizes", handle, settings, 1, x_layout, sizes[:1], sizes[1:])
        rooms = int(sizes[0]), workspace(int(sizes[0])), int(sizes[1]), workspace(int(sizes[1]))
        on_device = Device(lengths)
        dnn(
            "RNNForward",
            handle,
            settings,
            1,
            on_device,
            x_layout,
            x,
            y_layout,
            y,
            *given(hx),
            hy,
            *given(cx),
            cy,
            size,
            w,
            *rooms,
        )
        dnn(
            "RNNBackwardData_v8",
            handle,
            settings,
            on_device,
            y_layout,
            y,
            dy,
            x_layout,
            dx,
            *given(hx),
            dhy,
            dhx,
            *given(cx),
            dcy,
            dcx,
            size,
            w,
            *rooms,
        )
        dnn(
            "RNNBackwardWeights_v8",
            handle,
            settings,
            0,
            on_device,
            x_layout,
            x,
            *given(hx),
            y_layout,
            y,
            size,
            dw,
            *rooms,
        )
        for name, result in {
            "y": y,
            "hy": hy,
            "cy": cy,
            "dx": dx,
            "dhx": dhx,
            "dcx": dcx,
            "dw": dw,
        }.items():
            show(f"{label} {name}", result)
        dnn("DestroyRNNDataDescriptor", x_layout)
        dnn("DestroyRNNDescriptor", settings)
    dnn("DestroyDropoutDescriptor", dropout)


main()
