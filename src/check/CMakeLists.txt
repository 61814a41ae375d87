warpglass_layer(check HOT DEPENDS warpglass_exec)
# Loops over lanes are written for the vectoriser.
target_compile_options(warpglass_check PRIVATE -fvect-cost-model=dynamic)
