// The profiler's threads rest with their host, and miss nothing for it.
#include "tests/support/report.h"

namespace
{

class Pace : public HostTest
{
protected:
    void SetUp() override
    {
        SKIP_UNLESS(ReadFile("/proc/self/status").find("voluntary") != std::string::npos,
                    "this kernel counts no switches");
    }
};

TEST_F(Pace, AnIdleHostHasFewWakeUpsAndItsNextWorkIsSampled)
{
    Run("works_after_a_rest");
    EXPECT_LT(Fact("wake_ups"), 12); // twenty, if it did not rest
    EXPECT_GT(stacks().Weight("after_the_rest"), Fact("worked_ms") * 0.8);
}

TEST_F(Pace, TheObserverDozesAndStillExplainsTheNextSlowCall)
{
    SKIP_UNLESS(Exists("/proc/self/syscall"), "this kernel has no /proc/self/syscall");
    Run("is_slow_after_a_rest", {{"PMCSDK_EVENTS", "wall"}, {"PMCSDK_SLOW", "request>30ms"}});
    EXPECT_LT(Fact("wake_ups"), 200); // two thousand, if it did not doze
    EXPECT_GT(stacks().Weight("brief_wait"), 100);
}

} // namespace
