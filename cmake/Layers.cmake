# warpglass_layer(NAME [HOT] [DEPENDS targets...]) builds every .cpp below the current folder into
# the static library warpglass_NAME. Only HOT layers, where a kernel's time goes, are worth the
# build time of -O2.
function(warpglass_layer name)
  cmake_parse_arguments(layer "HOT" "" "DEPENDS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(warpglass_${name} STATIC ${sources})
  target_include_directories(warpglass_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(warpglass_${name} PUBLIC ${layer_DEPENDS})
  if(layer_HOT)
    target_compile_options(warpglass_${name} PRIVATE ${HOT_LEVEL})
  else()
    target_compile_options(warpglass_${name} PRIVATE ${PLAIN_LEVEL})
  endif()
endfunction()

# warpglass_unit_tests(NAME [DEPENDS targets...]) builds every .cpp below the current folder into
# the GoogleTest program NAME_test, which runs from the project's root so that it finds its data.
function(warpglass_unit_tests name)
  cmake_parse_arguments(tests "" "" "DEPENDS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name}_test PRIVATE warpglass_${name} ${tests_DEPENDS} GTest::gtest_main)
  add_dependencies(unit_tests ${name}_test)
  warpglass_unit_test(${name} ${name}_test)
endfunction()

# A sanitizer stands between a program and `dlopen`, which then ignores the program's own RUNPATH.
function(warpglass_unit_test name)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  if(WARPGLASS_SANITIZE)
    set_tests_properties(${name} PROPERTIES ENVIRONMENT
                         LD_LIBRARY_PATH=${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  endif()
endfunction()

# warpglass_share(FOLDER files...) puts files where the program finds them at run time: the build
# folder is laid out as an installation is.
function(warpglass_share folder)
  foreach(file IN LISTS ARGN)
    cmake_path(GET file FILENAME name)
    configure_file(${file} ${PROJECT_BINARY_DIR}/share/warpglass/${folder}/${name} COPYONLY)
  endforeach()
endfunction()

# warpglass_on_demand(NAME libraries...) builds libwarpglass_NAME.so, which holds nothing but needs
# the libraries. Opening it gives their functions, and packaging tools see what to bring along.
function(warpglass_on_demand name)
  file(CONFIGURE OUTPUT nothing.c CONTENT "")
  add_library(warpglass_${name} MODULE ${CMAKE_CURRENT_BINARY_DIR}/nothing.c)
  target_link_options(warpglass_${name} PRIVATE -Wl,--no-as-needed,-Bsymbolic -fno-sanitize=all)
  target_link_libraries(warpglass_${name} PRIVATE ${ARGN})
endfunction()
