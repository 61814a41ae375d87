warpglass_layer(lab DEPENDS warpglass_analysis)
