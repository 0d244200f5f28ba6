// Compiled together with Catch2's main: a listener that lists each test case's outcome, and prints nothing.
#if defined(TWOBLUECUBES_SINGLE_INCLUDE_CATCH_HPP_INCLUDED) && defined(CATCH_REGISTER_LISTENER)
#include <fstream>

struct BenchsealInventory : Catch::TestEventListenerBase {
    using TestEventListenerBase::TestEventListenerBase;

    void testCaseEnded(Catch::TestCaseStats const& stats) override {
        std::ofstream("/report/tests", std::ios::app)
            << (stats.totals.assertions.allOk() ? "passed " : "failed ") << stats.testInfo.name << '\n';
    }
};
CATCH_REGISTER_LISTENER(BenchsealInventory)
#endif
