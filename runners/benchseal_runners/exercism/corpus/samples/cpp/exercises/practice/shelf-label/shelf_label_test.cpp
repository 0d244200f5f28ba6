#include "shelf_label.h"
#include "test/catch.hpp"

TEST_CASE("one word") {
    REQUIRE(shelf_label::label("tides") == "T");
}

#if defined(EXERCISM_RUN_ALL_TESTS)
TEST_CASE("several words") {
    REQUIRE(shelf_label::label("a tale of tides") == "ATOT");
}

TEST_CASE("extra spaces") {
    REQUIRE(shelf_label::label("  deep   water ") == "DW");
}

TEST_CASE("no words") {
    REQUIRE(shelf_label::label("") == "");
}
#endif
