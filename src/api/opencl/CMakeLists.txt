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

set(linker_sources ${CMAKE_CURRENT_SOURCE_DIR}/linker/linker.cpp ${CMAKE_CURRENT_SOURCE_DIR}/linker/kernels.cpp)
add_executable(warpglass-opencl-link linker/main.cpp)
target_include_directories(warpglass-opencl-link PRIVATE ${PROJECT_SOURCE_DIR}/src)
configure_file(${LIBCLC} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/opencl-libclc.bc COPYONLY)
if(WARPGLASS_PORTABLE)
  # The linker is then the compiler too, and lives in the native tier's library, so that there is one
  # copy of LLVM. There is also a loader, for machines that have none.
  execute_process(COMMAND ${CLANG} -print-resource-dir OUTPUT_VARIABLE resources
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  file(GLOB headers ${resources}/include/opencl-c*.h ${resources}/include/std*.h
       ${resources}/include/__std*.h ${resources}/include/float.h ${resources}/include/limits.h)
  file(COPY ${headers} DESTINATION ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/clang/include)
  find_library(LOADER libOpenCL.so.1 REQUIRED)
  configure_file(${LOADER} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libOpenCL.so.1 COPYONLY)
  file(GLOB clang_archives ${resources}/../../libclang[A-Z]*.a)
  add_library(warpglass_opencl_compiler OBJECT ${linker_sources} linker/front_end.cpp)
  target_include_directories(warpglass_opencl_compiler PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(warpglass_opencl_compiler PRIVATE WARPGLASS_HAS_FRONT_END)
  target_compile_options(warpglass_opencl_compiler PRIVATE -w)
  target_link_libraries(llvm INTERFACE ${ZLIB} ${ZSTD} Threads::Threads ${CMAKE_DL_LIBS})
  target_link_libraries(warpglass_opencl_compiler PUBLIC -Wl,--start-group ${clang_archives} -Wl,--end-group llvm)
  target_link_libraries(warpglass_jit PRIVATE warpglass_opencl_compiler)
  target_link_libraries(warpglass-opencl-link PRIVATE warpglass_jit)
else()
  target_sources(warpglass-opencl-link PRIVATE ${linker_sources})
  target_link_libraries(warpglass-opencl-link PRIVATE llvm)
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
