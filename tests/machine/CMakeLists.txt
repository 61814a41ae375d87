warpglass_unit_tests(machine DEPENDS GTest::gmock)
