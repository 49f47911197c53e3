// Fails each allocation and each system call in turn; tests/programs/faults.c does the work.
#include "tests/support/report.h"

namespace
{

class Faults : public HostTest
{
protected:
    void FailEach(const std::string &kind)
    {
        SKIP_UNLESS(!kSanitized,
                    "a sanitizer has its own allocator, and cannot run under a tracer");
        outcome_ = Process(folder_, {Built("tests/programs/faults"), kind},
                           {{"PMCSDK_BACKEND", HasPerf() ? "perf" : "timer"},
                            {"PMCSDK_HZ", "1000"},
                            {"GLIBC_TUNABLES", "glibc.pthread.stack_cache_size=0"},
                            {"PMCSDK_SLOW", "work>1us"},
                            {"PMCSDK_OUTPUT", "out.folded,out.pmclog"}})
                       .Wait(600);
        SKIP_UNLESS(outcome_.status != 77, "ptrace is forbidden here");
        ASSERT_EQ(outcome_.status, 0) << outcome_.out;
        EXPECT_GT(Fact("requests"), 50);
        EXPECT_GT(Fact("errors"), 5);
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
