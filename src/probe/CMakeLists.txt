find_package(nlohmann_json REQUIRED)
find_package(OpenCL REQUIRED)
find_package(tomlplusplus REQUIRED)

add_library(warpglass_probe STATIC fit.cpp published.cpp)
target_include_directories(warpglass_probe SYSTEM PRIVATE
                           $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(warpglass_probe PUBLIC warpglass_gpu nlohmann_json::nlohmann_json)

# The instrument is an ordinary OpenCL program, which knows nothing of the simulator.
foreach(name arithmetic memory)
  set(file ${CMAKE_CURRENT_SOURCE_DIR}/instrument/${name}.cl)
  file(READ ${file} ${name}_kernels)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()
configure_file(instrument/kernels.cpp.in kernels.cpp @ONLY)
file(GLOB sources CONFIGURE_DEPENDS instrument/*.cpp)
add_executable(warpglass-probe ${sources} ${CMAKE_CURRENT_BINARY_DIR}/kernels.cpp)
target_link_libraries(warpglass-probe PRIVATE warpglass_support nlohmann_json::nlohmann_json OpenCL::OpenCL)
set_target_properties(warpglass-probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
add_dependencies(warpglass_libraries warpglass-probe)
