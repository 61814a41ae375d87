warpglass_unit_tests(analysis DEPENDS warpglass_lab)
target_sources(analysis_test PRIVATE ../lab/memory.cpp ../lab/rates.cpp)
