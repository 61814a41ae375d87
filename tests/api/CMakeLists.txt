# It calls the driver's API as a program would, once in each mode.
add_executable(api_test order_test.cpp)
set_target_properties(api_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_include_directories(api_test SYSTEM PRIVATE ${WARPGLASS_CUDA_HEADERS})
target_link_libraries(api_test PRIVATE stand_in_cuda_1 warpglass_device GTest::gtest)
add_dependencies(unit_tests api_test)
foreach(mode run profile check)
  add_test(NAME order_under_${mode} COMMAND api_test ${mode})
endforeach()
