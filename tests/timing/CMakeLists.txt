warpglass_unit_tests(timing DEPENDS warpglass_lab)
target_sources(timing_test PRIVATE ../lab/memory.cpp ../lab/rates.cpp)
