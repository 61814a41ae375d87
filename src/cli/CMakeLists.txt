find_package(CLI11 REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/tracer/tracer.cpp$")
add_executable(warpglass ${sources})
target_compile_definitions(warpglass PRIVATE WARPGLASS_VERSION="${PROJECT_VERSION}")
# Unoptimised copies of the JSON library's templates would win at link time and slow big reports.
target_compile_options(warpglass PRIVATE ${PLAIN_LEVEL})
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
target_link_libraries(warpglass PRIVATE warpglass_lab warpglass_probe warpglass_report CLI11::CLI11)
add_dependencies(warpglass warpglass_libraries)
if(TARGET warpglass_jit)
  add_dependencies(warpglass warpglass_jit)
endif()

# This is loaded into compilers, so it needs only the C library.
add_library(warpglass_tracer SHARED tracer/tracer.cpp)
target_include_directories(warpglass_tracer PRIVATE ${PROJECT_SOURCE_DIR}/src)
# An older C library would otherwise define `stat` in its header.
target_compile_options(warpglass_tracer PRIVATE -O1 -fno-inline -fno-exceptions -fno-sanitize=all)
target_link_options(warpglass_tracer PRIVATE -Wl,--as-needed -fno-sanitize=all)
add_dependencies(warpglass warpglass_tracer)

file(GLOB lessons CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lessons/*)
warpglass_share(lessons ${lessons})
warpglass_share(. ${PROJECT_SOURCE_DIR}/scripts/get-toolkit.sh)
