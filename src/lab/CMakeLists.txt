find_package(tomlplusplus REQUIRED)
warpglass_layer(lab DEPENDS warpglass_analysis)
target_include_directories(warpglass_lab SYSTEM PRIVATE
                           $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)
