"""CuPy picks cuSOLVER's functions by its version, which must go with the file's name."""

from calls import Library

for major in (11, 12):
    solver = Library(f"libcusolver.so.{major}", "cusolver")
    assert solver.ask("GetProperty", 0) == solver.ask("GetVersion") // 1000 == major
