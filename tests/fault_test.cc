// Fails allocations and system calls in turn; tests/programs/faults.c does the work.
// FAULTS=sites or FAULTS=every fails more of them, which takes minutes.
#include "tests/support/report.h"

namespace
{

class Faults : public HostTest
{
protected:
    void FailEach(const std::string &kind)
    {
        const char *const extent = getenv("FAULTS") != nullptr ? getenv("FAULTS") : "some";

        outcome_ = Process(folder_, {Built("tests/programs/faults"), kind, extent},
                           {{"PMCSDK_BACKEND", HasPerf() ? "perf" : "timer"},
                            {"PMCSDK_HZ", "1000"},
                            {"GLIBC_TUNABLES", "glibc.pthread.stack_cache_size=0"},
                            {"PMCSDK_SLOW", "work>1us"},
                            {"PMCSDK_OUTPUT", "out.folded,out.pmclog"}})
                       .Wait(3000);
        SKIP_UNLESS(outcome_.status != 77, "ptrace is forbidden here");
        ASSERT_EQ(outcome_.status, 0) << outcome_.out << outcome_.err;
        // Nearly all the allocations are the loader's, and musl keeps those to itself.
        const bool are_few = LIBC_IS_MUSL && kind == "allocations";

        EXPECT_GT(Fact("requests"), are_few ? 1 : 20);
        EXPECT_GT(Fact("errors"), are_few ? 0 : 5);
    }
};

TEST_F(Faults, NoAllocationThatFailsCausesACrashOrALeak)
{
    FailEach("allocations");
}

TEST_F(Faults, NoSystemCallThatFailsCausesACrashOrALeak)
{
    FailEach("system_calls");
}

} // namespace
