warpglass_layer(exec HOT DEPENDS warpglass_ptx)
# The lane loops rely on the vectoriser, which must be free to compute both sides of a choice.
target_compile_options(warpglass_exec PRIVATE -fno-trapping-math -fvect-cost-model=dynamic -fpeel-loops)
# Threading jumps first leaves branches in those loops that GCC 14 cannot take out again.
set_source_files_properties(arithmetic/comparison.cpp arithmetic/floating.cpp
                            arithmetic/special/approximation.cpp
                            PROPERTIES COMPILE_OPTIONS -fno-thread-jumps)
# Its vectors are passed only to functions that are inlined, so the convention does not matter.
set_source_files_properties(arithmetic/matrix/tensor_core.cpp PROPERTIES COMPILE_OPTIONS -Wno-psabi)
# With GCC 12's vectoriser of straight-line code, cube maps give results that the source does not.
set_source_files_properties(arithmetic/images/footprint.cpp PROPERTIES COMPILE_OPTIONS
                            -fno-tree-slp-vectorize)
