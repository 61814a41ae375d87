"""cuRAND's host API."""

import ctypes

import numpy as np
from calls import Library, main, show, topic, zeros

rand = Library("libcurand.so.10", "curand")
CALLS = {
    "i": ("Generate", np.uint32, ()),
    "u": ("GenerateUniform", np.float32, ()),
    "d": ("GenerateUniformDouble", np.float64, ()),
    "n": ("GenerateNormal", np.float32, (ctypes.c_float(1), ctypes.c_float(2))),
    "N": ("GenerateNormalDouble", np.float64, (1.0, 2.0)),
    "l": ("GenerateLogNormal", np.float32, (ctypes.c_float(0), ctypes.c_float(0.5))),
    "L": ("GenerateLogNormalDouble", np.float64, (0.0, 0.5)),
}
# A letter generates that many numbers, "o" sets the offset, and "s" the seed.
PROGRAMS = [
    *(f"{letter}6 {letter}6 {letter}300000 {letter}6" for letter in CALLS),
    *(
        f"o{offset} {letter}6 {letter}9000"
        for letter in "idnN"
        for offset in (6, 4097, 300002, 2**40 + 2)
    ),
    "i6 n6 d6 N6 u6",
    "u5000 n9000 i6 d5000 i6 N10000 i6",
    "n600000 i6 d300000 n6",
    "i5 i5 u1 u2",
    "i5 n6 i3 N6",
    "i6 s7 i6",
    "i5000 s8 i6",
    "n9000 s8 n6",
    "i6 o0 i6",
    "s81985529216486895 i6",
]


def sequences(kind):
    for program in PROGRAMS:
        generator = rand.create("CreateGenerator", kind)
        rand("SetPseudoRandomGeneratorSeed", generator, 7)
        for place, word in enumerate(program.split()):
            letter, count = word[0], int(word[1:])
            if letter in "os":
                rand(
                    "SetGeneratorOffset" if letter == "o" else "SetPseudoRandomGeneratorSeed",
                    generator,
                    count,
                )
                continue
            name, dtype, parameters = CALLS[letter]
            rand(name, generator, results := zeros(count, dtype), count, *parameters)
            show(f"{program}: {place}", results, 1e-4 if letter in "nl" else None)
        rand("DestroyGenerator", generator)
    generator = rand.create("CreateGeneratorHost", kind)
    rand("SetGeneratorOrdering", generator, 101)
    rand("GenerateSeeds", generator)
    rand("GenerateUniform", generator, on_host := np.zeros(6, np.float32), 6)
    show("on the host, with no seed", on_host)
    generator = rand.create("CreateGenerator", kind)
    rand("SetStream", generator, 0)
    rand.refuses(
        "of an odd length", "GenerateNormalDouble", generator, zeros(4, np.float64), 3, 0.0, 1.0
    )


@topic
def xorwow():
    sequences(100)
    show("major", [rand.ask("GetProperty", 0), rand.ask("GetVersion") // 1000])


@topic
def philox():
    sequences(161)


main()
