find_package(Python3 REQUIRED COMPONENTS Interpreter)
set(toolkit_hints ${PROJECT_BINARY_DIR}/toolkit/nvidia/cu13)
file(REAL_PATH ${WARPGLASS_NVCC} nvcc)
cmake_path(GET nvcc PARENT_PATH nvcc_directory)
find_path(WARPGLASS_CUDA_HEADERS cuda.h REQUIRED HINTS ${toolkit_hints} ${nvcc_directory}/..
          PATH_SUFFIXES include)

# The names that each library exports are taken from the toolkit's headers and from the bindings.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS entry/*.cpp loader/*.cpp cuda/*.cpp blas/*.cpp
     dnn/*.cpp fft/*.cpp random/*.cpp solver/*.cpp sparse/*.cpp cupti/*.cpp management/*.cpp
     nccl/*.cpp)
file(GLOB name_lists stand_in/names/*.txt)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(lists driver_names driver_revisions driver_statuses runtime_names runtime_statuses blas_names
    blas_lt_names management_names cudnn_names cufft_names curand_names cusolver_names
    cusparse_names cupti_names nccl_names)
list(TRANSFORM lists REPLACE "(.+)" "${generated}/\\1.inc")
add_custom_command(
  OUTPUT ${generated}/stamp
  BYPRODUCTS ${lists}
  COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/scripts/list_api_names.py
          ${WARPGLASS_CUDA_HEADERS} ${CMAKE_CURRENT_SOURCE_DIR} ${generated}
  COMMAND ${CMAKE_COMMAND} -E touch ${generated}/stamp
  DEPENDS ${PROJECT_SOURCE_DIR}/scripts/list_api_names.py ${sources} ${name_lists})
add_custom_target(api_names DEPENDS ${generated}/stamp)

# The process's one system, which nvidia-smi shares with the APIs.
add_library(warpglass_system OBJECT host_faults.cpp system.cpp visible_devices.cpp)
target_link_libraries(warpglass_system PUBLIC warpglass_device)

# libwarpglass.so: the simulator, and every API on top of it.
add_library(warpglass_api SHARED ${sources})
add_dependencies(warpglass_api api_names)
target_include_directories(warpglass_api PRIVATE ${generated})
target_include_directories(warpglass_api SYSTEM PRIVATE ${WARPGLASS_CUDA_HEADERS})
target_compile_options(warpglass_api PRIVATE ${PLAIN_LEVEL})
target_link_libraries(warpglass_api PRIVATE warpglass_system)
target_link_options(warpglass_api PRIVATE -Wl,-z,nodelete)
warpglass_guest(warpglass_api EARLY)
set_target_properties(warpglass_api PROPERTIES OUTPUT_NAME warpglass)

add_custom_target(warpglass_libraries ALL)
add_dependencies(warpglass_libraries warpglass_api)

find_library(CAPSTONE libcapstone.so REQUIRED)
warpglass_on_demand(capstone ${CAPSTONE})
# Linked in, it calls its own functions even in a program that has another OpenBLAS.
find_library(OPENBLAS openblas REQUIRED)
warpglass_on_demand(openblas -Wl,--whole-archive ${OPENBLAS} -Wl,--no-whole-archive
                    "$<$<BOOL:${WARPGLASS_PORTABLE}>:gfortran;m;pthread>")
add_dependencies(warpglass_libraries warpglass_capstone warpglass_openblas)

# These are loaded into every process below the command line, so they need only the C library.
foreach(name preload clock)
  add_library(warpglass_${name} SHARED preload/${name}.cpp)
  target_include_directories(warpglass_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(warpglass_${name} PRIVATE -O1 -fno-exceptions -fno-threadsafe-statics
                         -fno-sanitize=all)
  target_link_options(warpglass_${name} PRIVATE -Wl,--as-needed -fno-sanitize=all)
  add_dependencies(warpglass_libraries warpglass_${name})
endforeach()

# stand_in(NAME MAJOR LIST TOOLKIT) builds libNAME.so.MAJOR, which exports the functions of LIST
# as toolkit TOOLKIT declares them. NVIDIA's toolkit libraries version symbols by their file name.
function(stand_in name major list toolkit)
  set(target stand_in_${name}_${major})
  set(file lib${name}.so.${major})
  add_library(${target} SHARED stand_in/exports.cpp)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src ${generated})
  target_compile_definitions(${target} PRIVATE NAMES_FILE="${list}.inc" TOOLKIT_MAJOR=${toolkit})
  target_link_libraries(${target} PRIVATE warpglass_api)
  if(NOT major EQUAL 1)
    target_link_options(${target} PRIVATE -Wl,--default-symver)
  endif()
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${major})
  if(major EQUAL 1)
    add_custom_command(TARGET ${target} POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink
                       ${file} $<TARGET_FILE_DIR:${target}>/lib${name}.so)
  endif()
  add_dependencies(warpglass_libraries ${target})
endfunction()

stand_in(cuda 1 driver_names 13)
foreach(toolkit 12 13)
  stand_in(cudart ${toolkit} runtime_names ${toolkit})
  stand_in(cublas ${toolkit} blas_names ${toolkit})
  stand_in(cublasLt ${toolkit} blas_lt_names ${toolkit})
  stand_in(cupti ${toolkit} cupti_names ${toolkit})
  math(EXPR major "${toolkit} - 1")
  stand_in(cufft ${major} cufft_names ${toolkit})
  stand_in(cusolver ${major} cusolver_names ${toolkit})
endforeach()
stand_in(cudnn 9 cudnn_names 13)
stand_in(curand 10 curand_names 13)
stand_in(cusparse 12 cusparse_names 13)
stand_in(nccl 2 nccl_names 13)
stand_in(nvidia-ml 1 management_names 13)

add_executable(nvidia-smi smi/main.cpp)
target_link_libraries(nvidia-smi PRIVATE warpglass_system)
set_target_properties(nvidia-smi PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/bin)
add_dependencies(warpglass_libraries nvidia-smi)

add_subdirectory(opencl)
