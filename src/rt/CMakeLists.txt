find_library(TINYGLTF_LIBRARY tinygltf REQUIRED)
find_library(STB_LIBRARY stb REQUIRED)
warpglass_layer(rt DEPENDS warpglass_analysis ${TINYGLTF_LIBRARY} ${STB_LIBRARY} ${CMAKE_DL_LIBS})
# Only what runs for each ray or each piece is worth the build time of -O2.
if(NOT WARPGLASS_SANITIZE)
  file(GLOB hot unit/*.cpp masks/coverage.cpp)
  set_source_files_properties(${hot} PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
endif()

# The shaders are built in as PTX, in a string, so that tracing needs no compiler.
set(ptx ${CMAKE_CURRENT_BINARY_DIR}/shaders.ptx)
set(string ${CMAKE_CURRENT_BINARY_DIR}/shaders.inc)
add_custom_command(
  OUTPUT ${string}
  COMMAND ${WARPGLASS_NVCC} -ptx -arch=compute_80 -std=c++20 --expt-relaxed-constexpr
          -I${PROJECT_SOURCE_DIR}/src -MD -MF ${ptx}.d -MT ${string}
          ${CMAKE_CURRENT_SOURCE_DIR}/shaders/shaders.cu -o ${ptx}
  COMMAND sed -e "1i R\"ptx(" -e "$a )ptx\"" ${ptx} > ${string}
  DEPENDS shaders/shaders.cu
  DEPFILE ${ptx}.d
  VERBATIM)
target_sources(warpglass_rt PRIVATE ${string})
target_include_directories(warpglass_rt PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
