find_package(tomlplusplus REQUIRED)
warpglass_layer(gpu DEPENDS warpglass_support)
# Only its headers, since its shared library would allocate with the program's `operator new`.
target_include_directories(warpglass_gpu SYSTEM PRIVATE
                           $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)

# Embed gpus/*.toml, so that the program needs no files beside it.
file(GLOB descriptions CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/gpus/*.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${descriptions})
set(documents "")
foreach(description IN LISTS descriptions)
  get_filename_component(name ${description} NAME_WE)
  file(READ ${description} text)
  string(APPEND documents "    {\"${name}\", R\"toml(${text})toml\"},\n")
endforeach()
configure_file(builtin_documents.cpp.in builtin_documents.cpp @ONLY)
target_sources(warpglass_gpu PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/builtin_documents.cpp)
