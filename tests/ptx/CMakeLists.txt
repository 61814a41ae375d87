# sample.cu in each form that nvcc writes. The fuzzers start from these too.
set(samples ${PROJECT_BINARY_DIR}/samples)
file(MAKE_DIRECTORY ${samples}/ptx ${samples}/fat_binary)
function(add_sample file)
  add_custom_command(OUTPUT ${samples}/${file} DEPENDS sample.cu
                     COMMAND ${WARPGLASS_NVCC} -arch=sm_90 ${ARGN}
                             ${CMAKE_CURRENT_SOURCE_DIR}/sample.cu -o ${samples}/${file})
  target_sources(ptx_samples PRIVATE ${samples}/${file})
endfunction()
add_custom_target(ptx_samples)
add_sample(ptx/sample.ptx -ptx -lineinfo)
add_sample(fat_binary/sample.cubin -cubin --fmad=false)
foreach(mode none speed size)
  add_sample(fat_binary/${mode}.fatbin -fatbin --compress-mode=${mode})
endforeach()

warpglass_unit_tests(ptx DEPENDS GTest::gmock)
add_dependencies(ptx_test ptx_samples)
set_property(SOURCE fat_binary_test.cpp PROPERTY COMPILE_DEFINITIONS
             WARPGLASS_SAMPLES="${samples}/fat_binary/")
