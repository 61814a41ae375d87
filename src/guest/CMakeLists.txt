add_library(warpglass_guest_fmt OBJECT fmt.cpp)
target_include_directories(warpglass_guest_fmt SYSTEM PRIVATE
                           $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(warpglass_guest_fmt PRIVATE -O2 -fkeep-inline-functions -ffunction-sections)

# warpglass_guest(TARGET [EARLY]) prepares a library for loading into other people's programs. It
# gets a C++ runtime and an allocator of its own, and neither shares its symbols with the program
# nor takes any of the program's. EARLY is for one that is loaded before the program's `main`.
function(warpglass_guest target)
  cmake_parse_arguments(guest "EARLY" "" "" ${ARGN})
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  add_library(${target}_heap OBJECT ${folder}/heap.cpp)
  target_include_directories(${target}_heap PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${target}_heap PRIVATE -O2)
  target_compile_definitions(${target}_heap PRIVATE
                             WARPGLASS_SHARES_HEAP_AT_ONCE=$<IF:$<BOOL:${guest_EARLY}>,false,true>)
  target_link_libraries(${target} PRIVATE ${target}_heap)
  target_link_options(${target} PRIVATE -Wl,--as-needed,--gc-sections,-z,defs
                      -Wl,--version-script=${folder}/exports.map)
  if(NOT WARPGLASS_SANITIZE)
    target_link_libraries(${target} PRIVATE warpglass_guest_fmt)
    target_link_options(${target} PRIVATE -static-libstdc++)
  endif()
endfunction()
