# The OpenCL driver is part of libwarpglass.so. Beside it go the library that the loader opens, and
# the linker and built-in functions with which it compiles programs.
find_file(LIBCLC nvptx64--nvidiacl.bc PATHS /usr/lib/clc)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(warpglass_api PRIVATE ${sources})
set_source_files_properties(${sources} TARGET_DIRECTORY warpglass_api
                            PROPERTIES COMPILE_DEFINITIONS WARPGLASS_VERSION="${PROJECT_VERSION}")

add_library(warpglass_opencl SHARED icd/exports.cpp)
target_include_directories(warpglass_opencl PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(warpglass_opencl PRIVATE warpglass_api)
file(GENERATE OUTPUT ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/vendors/warpglass.icd CONTENT "libwarpglass_opencl.so\n")
add_dependencies(warpglass_libraries warpglass_opencl)

if(NOT TARGET llvm OR NOT LIBCLC)
  message(WARNING "LLVM 19 or libclc was not found, so OpenCL programs cannot be compiled")
  return()
endif()

add_executable(warpglass-opencl-link linker/main.cpp linker/kernels.cpp)
target_include_directories(warpglass-opencl-link PRIVATE ${PROJECT_SOURCE_DIR}/src)
configure_file(${LIBCLC} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/opencl-libclc.bc COPYONLY)
if(WARPGLASS_PORTABLE)
  # The linker is then the compiler too, and there is a loader for machines that have none.
  execute_process(COMMAND ${CLANG} -print-resource-dir OUTPUT_VARIABLE resources
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  file(GLOB headers ${resources}/include/opencl-c*.h ${resources}/include/std*.h
       ${resources}/include/__std*.h ${resources}/include/float.h ${resources}/include/limits.h)
  file(COPY ${headers} DESTINATION ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/clang/include)
  find_library(LOADER libOpenCL.so.1 REQUIRED)
  configure_file(${LOADER} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libOpenCL.so.1 COPYONLY)
  file(GLOB clang_archives ${resources}/../../libclang[A-Z]*.a)
  target_sources(warpglass-opencl-link PRIVATE linker/front_end.cpp)
  target_compile_definitions(warpglass-opencl-link PRIVATE WARPGLASS_HAS_FRONT_END)
  target_compile_options(warpglass-opencl-link PRIVATE -w)
  target_link_options(warpglass-opencl-link PRIVATE -Wl,--gc-sections)
  target_link_libraries(warpglass-opencl-link PRIVATE -Wl,--start-group ${clang_archives} -Wl,--end-group)
  target_link_libraries(llvm INTERFACE ${ZLIB} ${ZSTD} Threads::Threads ${CMAKE_DL_LIBS})
endif()
target_link_libraries(warpglass-opencl-link PRIVATE llvm)
set_target_properties(warpglass-opencl-link PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

file(GLOB builtin_sources CONFIGURE_DEPENDS builtins/*)
set(builtins ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/opencl-builtins.bc)
add_custom_command(
  OUTPUT ${builtins}
  COMMAND ${CLANG} -x cl -cl-std=CL3.0 --target=nvptx64-nvidia-nvcl -march=sm_75 -nogpulib
          -Xclang -target-feature -Xclang +ptx70 -cl-no-stdinc -include opencl-c.h
          -Xclang -cl-ext=+all,-__opencl_c_generic_address_space,-__opencl_c_pipes,-__opencl_c_device_enqueue
          -Dcl_khr_subgroup_shuffle -Dcl_khr_subgroup_shuffle_relative -D__opencl_c_atomic_scope_device
          -Werror -O2 -Xclang -disable-llvm-passes -c -emit-llvm ${CMAKE_CURRENT_SOURCE_DIR}/builtins/builtins.cl -o ${builtins}
  DEPENDS ${builtin_sources})
add_custom_target(opencl_builtins DEPENDS ${builtins})
add_dependencies(warpglass_libraries warpglass-opencl-link opencl_builtins)
