# Most of a file's compile time goes on the same library headers, so those are compiled once, here
# and by scripts/lint.py. Files should still include what they use.

set(standard_headers <algorithm> <array> <atomic> <bit> <chrono> <cmath> <deque> <filesystem>
    <functional> <map> <memory> <mutex> <optional> <set> <span> <string> <thread> <unordered_map>
    <variant> <vector> <fmt/core.h>)

# share_headers(NAME LEVEL HEADERS headers... TARGETS targets...): LEVEL must be the targets' own
# optimisation level, or GCC crashes.
function(share_headers name level)
  cmake_parse_arguments(shared "" "" "HEADERS;TARGETS" ${ARGN})
  set(owner ${name}_headers)
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  add_library(${owner} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cpp)
  target_compile_options(${owner} PRIVATE ${level})
  target_link_libraries(${owner} PRIVATE fmt::fmt)
  target_precompile_headers(${owner} PRIVATE ${standard_headers} ${shared_HEADERS})
  foreach(target IN LISTS shared_TARGETS)
    if(TARGET ${target})
      target_precompile_headers(${target} REUSE_FROM ${owner})
      target_compile_options(${target} PRIVATE -fPIC)
    endif()
  endforeach()
endfunction()

set(hot_layers "")
set(plain_layers "")
foreach(layer gpu ptx native check machine lower listing timing analysis lab device rt api)
  get_target_property(options warpglass_${layer} COMPILE_OPTIONS)
  if(HOT_LEVEL IN_LIST options)
    list(APPEND hot_layers warpglass_${layer})
  else()
    list(APPEND plain_layers warpglass_${layer})
  endif()
endforeach()
share_headers(hot ${HOT_LEVEL} TARGETS ${hot_layers})
share_headers(plain ${PLAIN_LEVEL} TARGETS ${plain_layers})
share_headers(json ${PLAIN_LEVEL} HEADERS <nlohmann/json.hpp>
              TARGETS warpglass_report warpglass)
if(WARPGLASS_TESTS)
  list(TRANSFORM WARPGLASS_LAYERS APPEND _test OUTPUT_VARIABLE unit_tests)
  share_headers(test -O0 HEADERS <gmock/gmock.h> TARGETS ${unit_tests})
  target_link_libraries(test_headers PRIVATE GTest::gtest)
endif()
target_precompile_headers(warpglass_exec PRIVATE ${standard_headers})
if(TARGET warpglass_jit)
  target_precompile_headers(warpglass_jit PRIVATE ${standard_headers} <llvm/IR/IRBuilder.h>)
endif()
