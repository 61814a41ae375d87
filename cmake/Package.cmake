# Installing and packaging. The program finds its parts relative to itself, so a tarball or a
# prefix can be moved anywhere.

configure_file(cmake/WarpglassConfig.cmake share/cmake/Warpglass/WarpglassConfig.cmake COPYONLY)
# A wheel's goes where the `warpglass` command does, so that CMake finds it by PATH.
if(SKBUILD)
  install(FILES cmake/WarpglassConfig.cmake DESTINATION ${SKBUILD_DATA_DIR}/share/cmake/Warpglass)
endif()
install(FILES cmake/WarpglassConfig.cmake DESTINATION share/cmake/Warpglass)

install(TARGETS warpglass DESTINATION bin)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/warpglass DESTINATION lib USE_SOURCE_PERMISSIONS)
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/warpglass DESTINATION share USE_SOURCE_PERMISSIONS
        PATTERN __pycache__ EXCLUDE)
install(FILES README.md LICENSE DESTINATION share/doc/warpglass)
install(DIRECTORY docs examples DESTINATION share/doc/warpglass)

function(install_generated what path)
  cmake_path(GET path PARENT_PATH folder)
  install(CODE "
    file(MAKE_DIRECTORY \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${folder}\")
    execute_process(COMMAND \"$<TARGET_FILE:warpglass>\" generate ${what}
                    OUTPUT_FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${path}\"
                    COMMAND_ERROR_IS_FATAL ANY)")
endfunction()
install_generated(man share/man/man1/warpglass.1)
install_generated(bash share/bash-completion/completions/warpglass)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME warpglass)
set(CPACK_PACKAGE_CONTACT "The Warpglass project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Run, check and profile GPU programs with no GPU")
set(CPACK_PACKAGE_DESCRIPTION
    "Warpglass is a GPU in software. It runs unmodified CUDA and OpenCL programs, finds\n\
their races and memory errors, and times them cycle by cycle on a GPU of your choice.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/lib/warpglass)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "clang-19, ocl-icd-libopencl1")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++, llvm-19, python3-venv")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS slurm-client)
include(CPack)
