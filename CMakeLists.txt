cmake_minimum_required(VERSION 3.25)
project(Warpglass VERSION 0.1.0 LANGUAGES C CXX)

if(SKBUILD)
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/setup.sh build COMMAND_ERROR_IS_FATAL ANY)
endif()

include(cmake/Options.cmake)
include(cmake/Layers.cmake)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)

# Data flows one way: each layer may include only those before it.
set(WARPGLASS_LAYERS support guest records gpu ptx exec native check machine lower listing timing analysis lab device rt api probe report cli)
foreach(layer IN LISTS WARPGLASS_LAYERS)
  if(EXISTS ${PROJECT_SOURCE_DIR}/src/${layer}/CMakeLists.txt)
    add_subdirectory(src/${layer})
  endif()
endforeach()

add_subdirectory(python)
include(cmake/Package.cmake)

if(WARPGLASS_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  add_custom_target(unit_tests)
  foreach(layer IN LISTS WARPGLASS_LAYERS)
    if(EXISTS ${PROJECT_SOURCE_DIR}/tests/${layer}/CMakeLists.txt)
      add_subdirectory(tests/${layer})
    endif()
  endforeach()
  add_subdirectory(tests/fuzz)
endif()

include(cmake/PrecompiledHeaders.cmake)
