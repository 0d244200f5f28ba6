#include "bus_fare.h"
#include "test/catch.hpp"

TEST_CASE("one zone") {
    REQUIRE(bus_fare::fare(1, 30) == 200);
}

#if defined(EXERCISM_RUN_ALL_TESTS)
TEST_CASE("three zones") {
    REQUIRE(bus_fare::fare(3, 30) == 300);
}

TEST_CASE("a small child") {
    REQUIRE(bus_fare::fare(2, 5) == 0);
}

TEST_CASE("a senior") {
    REQUIRE(bus_fare::fare(2, 65) == 125);
}
#endif
