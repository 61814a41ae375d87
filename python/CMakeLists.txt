warpglass_share(startup startup/sitecustomize.py startup/warpglass_frameworks.py)

# A wheel has the module around its prefix. Any other prefix has it in share/warpglass/python, with
# just enough of a distribution for pytest to find the plug-in.
if(SKBUILD)
  return()
endif()
file(GLOB module CONFIGURE_DEPENDS warpglass/*.py warpglass/py.typed)
warpglass_share(python/warpglass ${module})
set(distribution ${PROJECT_BINARY_DIR}/share/warpglass/python/warpglass-${PROJECT_VERSION}.dist-info)
file(CONFIGURE OUTPUT ${distribution}/METADATA
     CONTENT "Metadata-Version: 2.1\nName: warpglass\nVersion: ${PROJECT_VERSION}\n")
file(CONFIGURE OUTPUT ${distribution}/entry_points.txt
     CONTENT "[pytest11]\nwarpglass = warpglass.pytest_plugin\n")
