warpglass_layer(rt DEPENDS warpglass_analysis ${CMAKE_DL_LIBS})
if(WARPGLASS_PORTABLE)
  # Debian's builds of these two need its own C library, so they are compiled from their headers.
  file(CONFIGURE OUTPUT from_headers.cpp CONTENT "
#define NDEBUG
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define TINYGLTF_IMPLEMENTATION
#include <tiny_gltf.h>")
  target_sources(warpglass_rt PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/from_headers.cpp)
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/from_headers.cpp PROPERTIES COMPILE_OPTIONS -w)
else()
  find_library(TINYGLTF_LIBRARY tinygltf REQUIRED)
  find_library(STB_LIBRARY stb REQUIRED)
  target_link_libraries(warpglass_rt PUBLIC ${TINYGLTF_LIBRARY} ${STB_LIBRARY})
endif()
find_library(EMBREE NAMES embree4 embree3 REQUIRED)
warpglass_on_demand(embree ${EMBREE})
add_dependencies(warpglass_rt warpglass_embree)

# Only what runs for each ray or each piece is worth the build time of -O2.
if(NOT WARPGLASS_SANITIZE)
  file(GLOB hot unit/*.cpp masks/coverage.cpp)
  set_source_files_properties(${hot} PROPERTIES COMPILE_OPTIONS ${HOT_LEVEL} SKIP_PRECOMPILE_HEADERS ON)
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
