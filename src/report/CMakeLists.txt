find_library(BASE64 modpbase64 REQUIRED)
warpglass_layer(report DEPENDS warpglass_device warpglass_rt ${BASE64})

find_file(CHART_JS chart.min.js REQUIRED PATHS /usr/share/javascript/chart.js)
file(GLOB page_parts CONFIGURE_DEPENDS page/* tour/*)
warpglass_share(page ${page_parts} ${CHART_JS})
