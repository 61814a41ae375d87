warpglass_unit_tests(device DEPENDS GTest::gmock)
