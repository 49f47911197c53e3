// Reads in user mode, from a PMU that is not there.
#include "tests/support/process.h"

#include <pmcsdk/counters_page.h>
#include <utility>

extern "C" {
#include "src/kern_iface/perf_group.h"
}

namespace
{

// Without a mapped counter the CPU faults on RDPMC, and a handler can play its part.
class FakePmu : public testing::Test
{
protected:
    void SetUp() override
    {
        struct sigaction action = {};
        uint64_t value = 0;

        action.sa_flags = SA_SIGINFO;
        action.sa_sigaction = [](int, siginfo_t *, void *context) {
            greg_t *registers = static_cast<ucontext_t *>(context)->uc_mcontext.gregs;
            const uint64_t counter = counters_[registers[REG_RCX] % 2];

            registers[REG_RAX] = static_cast<uint32_t>(counter);
            registers[REG_RDX] = static_cast<greg_t>(counter >> 32);
            registers[REG_RIP] += 2;
            if (interrupt_ != nullptr)
                std::exchange(interrupt_, nullptr)();
        };
        sigaction(SIGSEGV, &action, &before_);
        counters_[0] = 42;
        pmcsdk_inline_pmc(1, &value);
        SKIP_UNLESS(value == 42, "this machine lets anyone read its real counters");

        group_.generation = pmcsdk_fork_generation();
        group_.count = group_.chains[0].length = 2;
        group_.chain_count = 1;
        for (int i = 0; i < 2; i++) {
            pages_[i] = {};
            pages_[i].index = 1 + i;
            pages_[i].time_enabled = pages_[i].time_running = 1000;
            group_.members[i] = 1 - i;
            group_.pages[i] = &pages_[i];
        }
        pages_[0].pmc_width = 48;
        pages_[1].pmc_width = 32;
    }

    void TearDown() override { sigaction(SIGSEGV, &before_, nullptr); }

    // It has no descriptor, so that asking the kernel fails.
    bool ReadsInUserMode() { return pmcsdk_group_read(&group_, &reading_) == 0; }

    static inline volatile uint64_t counters_[2];
    static inline void (*interrupt_)();
    static inline perf_event_mmap_page pages_[2];
    struct sigaction before_ = {};
    group group_ = {};
    group_reading reading_ = {};
};

TEST_F(FakePmu, NarrowCountersAreWidened)
{
    pages_[0].offset = INT64_C(1) << 50;
    counters_[0] = (UINT64_C(1) << 48) - 100;
    pages_[1].offset = INT64_C(1) << 40;
    counters_[1] = UINT64_C(0xabcd00000007);
    ASSERT_TRUE(ReadsInUserMode());
    EXPECT_EQ(reading_.values[1], (UINT64_C(1) << 50) - 100);
    EXPECT_EQ(reading_.values[0], (UINT64_C(1) << 40) + 7);
}

TEST_F(FakePmu, AReadThatIsInterruptedBeginsAgain)
{
    uint64_t count = 0;

    interrupt_ = [] {
        pages_[0].lock += 2;
        pages_[0].offset = 50;
        counters_[0] = 1;
    };
    ASSERT_TRUE(
        pmcsdk_inline_page_count(reinterpret_cast<pmcsdk_inline_page *>(pages_), 1, &count));
    EXPECT_EQ(count, 51U);
}

TEST_F(FakePmu, ACounterThatHasWaitedNeedsTheTime)
{
    pages_[0].time_running = 400;
    EXPECT_FALSE(ReadsInUserMode());
    pages_[0].cap_user_time = 1;
    pages_[0].time_offset = 25;
    ASSERT_TRUE(ReadsInUserMode());
    EXPECT_EQ(reading_.enabled_ns, 1025U);
    EXPECT_EQ(reading_.running_ns, 425U);
    pages_[1].index = 0;
    EXPECT_FALSE(ReadsInUserMode());
}

} // namespace
