file(GLOB sources CONFIGURE_DEPENDS *.cpp plan/*.cpp)
add_library(warpglass_native STATIC ${sources})
target_link_libraries(warpglass_native PUBLIC warpglass_exec ${CMAKE_DL_LIBS})
target_compile_definitions(warpglass_native PRIVATE WARPGLASS_VERSION="${PROJECT_VERSION}")
target_compile_options(warpglass_native PRIVATE ${PLAIN_LEVEL})

# The compiler is loaded on demand. Without LLVM every kernel is interpreted.
find_program(LLVM_CONFIG NAMES llvm-config-19)
find_program(CLANG NAMES clang++-19)
if(NOT LLVM_CONFIG OR NOT CLANG)
  message(WARNING "LLVM 19 or its clang was not found, so the native engine is left out")
  return()
endif()
execute_process(COMMAND ${LLVM_CONFIG} --includedir OUTPUT_VARIABLE llvm_headers OUTPUT_STRIP_TRAILING_WHITESPACE)
add_library(llvm INTERFACE)
target_include_directories(llvm SYSTEM INTERFACE ${llvm_headers})
if(WARPGLASS_PORTABLE)
  set(llvm_parts --link-static nvptx passes irreader linker option frontendopenmp frontenddriver
      frontendhlsl windowsdriver coverage lto extensions)
endif()
execute_process(COMMAND ${LLVM_CONFIG} --libfiles ${llvm_parts} OUTPUT_VARIABLE llvm_libraries
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(llvm_libraries)
target_link_libraries(llvm INTERFACE ${llvm_libraries})

file(GLOB jit_sources CONFIGURE_DEPENDS jit/*.cpp)
set(borrowed ${CMAKE_CURRENT_SOURCE_DIR}/jit/borrowed/instructions.cpp)
set(bitcode ${CMAKE_CURRENT_BINARY_DIR}/borrowed.bc)
add_custom_command(
  OUTPUT ${bitcode}
  COMMAND ${CLANG} -std=c++20 -O2 -ffp-contract=off -fno-math-errno -fno-slp-vectorize -mllvm -inline-threshold=10000 -fPIC
          -I${PROJECT_SOURCE_DIR}/src -idirafter $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>
          -emit-llvm -MD -MF ${bitcode}.d -c ${borrowed} -o ${bitcode}
  DEPENDS ${borrowed}
  DEPFILE ${bitcode}.d)
# The compiler cache cannot see into `.incbin`, so the bitcode is embedded by a file of its own.
add_custom_command(
  OUTPUT ${bitcode}.o
  COMMAND ${CLANG} -c -I${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/jit/borrowed/embed.s -o ${bitcode}.o
  DEPENDS ${bitcode} jit/borrowed/embed.s)
add_library(warpglass_jit SHARED ${jit_sources} ${bitcode}.o)

# Its LLVM is linked in, so that it shares nothing with the program, which may have another.
execute_process(COMMAND ${LLVM_CONFIG} --link-static --libfiles orcjit passes native irreader linker
                OUTPUT_VARIABLE llvm_archives OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(llvm_archives)
find_library(ZLIB z REQUIRED)
target_include_directories(warpglass_jit SYSTEM PRIVATE ${llvm_headers})
target_link_libraries(warpglass_jit PRIVATE warpglass_native ${llvm_archives} ${ZLIB} ${ZSTD})
# Unoptimised copies of LLVM's inline functions would win at link time and slow all of it.
target_compile_options(warpglass_jit PRIVATE ${PLAIN_LEVEL})
target_link_options(warpglass_jit PRIVATE -Wl,--wrap=__cxa_atexit)
warpglass_guest(warpglass_jit)
