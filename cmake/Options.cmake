option(WARPGLASS_TESTS "Build the unit tests" ON)
option(WARPGLASS_PORTABLE "Need only the C library of the machine that runs it; see scripts/make_wheel.py")
set(WARPGLASS_SANITIZE "" CACHE STRING "Value for -fsanitize, such as address,undefined or thread")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/warpglass)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN" "$ORIGIN/../lib/warpglass")

add_compile_options(-Wall -Wextra)
# A newer compiler's new warning must not stop one who only installs.
if(NOT SKBUILD)
  add_compile_options(-Werror)
endif()
# Results must be the hardware's, so the host compiler may never fuse a multiply and an add.
add_compile_options(-Wno-missing-field-initializers -ffp-contract=off -fno-math-errno)

if(WARPGLASS_PORTABLE)
  add_link_options(-s -Wl,--as-needed,--gc-sections "$<$<LINK_LANGUAGE:CXX>:-static-libstdc++>")
  # An old libgcc_s lacks the conversions of _Float16, and an old C library comes in parts.
  set(CMAKE_CXX_STANDARD_LIBRARIES "-lgcc -ldl -lpthread")
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a .so)
endif()

set(HOT_LEVEL -O2)
set(PLAIN_LEVEL -O1)
if(WARPGLASS_SANITIZE)
  # Instrumented code takes longer to optimise than the unit tests take to run it.
  set(HOT_LEVEL -O1)
  set(PLAIN_LEVEL -O0)
  add_compile_options(-fsanitize=${WARPGLASS_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${WARPGLASS_SANITIZE})
endif()

find_program(WARPGLASS_NVCC nvcc REQUIRED HINTS ENV CUDA_HOME PATH_SUFFIXES bin
             PATHS /usr/local/cuda ${PROJECT_SOURCE_DIR}/build/toolkit/nvidia/cu13)

find_program(CCACHE ccache)
if(CCACHE)
  # Without this it caches nothing that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()
