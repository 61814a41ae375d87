find_library(ZSTD zstd REQUIRED)
find_package(nlohmann_json REQUIRED)
warpglass_layer(records DEPENDS warpglass_support ${ZSTD} nlohmann_json::nlohmann_json)
