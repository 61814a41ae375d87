warpglass_layer(machine DEPENDS warpglass_gpu)
