find_package(tomlplusplus REQUIRED)
warpglass_layer(gpu DEPENDS warpglass_support)
# Only its headers, since its shared library would allocate with the program's `operator new`.
target_include_directories(warpglass_gpu SYSTEM PRIVATE
                           $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)

# Embed gpus/*.toml, so that the program needs no files beside it.
function(embed variable pattern)
  file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/gpus/${pattern})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(documents "")
  foreach(file IN LISTS files)
    get_filename_component(name ${file} NAME_WE)
    file(READ ${file} text)
    string(APPEND documents "    {\"${name}\", R\"toml(${text})toml\"},\n")
  endforeach()
  set(${variable} "${documents}" PARENT_SCOPE)
endfunction()
embed(descriptions *.toml)
embed(recipes recipes/*.toml)
embed(common common/fitted.toml)
configure_file(builtin_documents.cpp.in builtin_documents.cpp @ONLY)
target_sources(warpglass_gpu PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/builtin_documents.cpp)
