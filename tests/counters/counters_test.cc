// <pmcsdk/counters.h>, with the profiler never started.
#include "tests/counters/support.h"

#include <fcntl.h>
#include <future>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pmcsdk/counters.h>
#include <sys/prctl.h>
#include <thread>
#include <unistd.h>

extern "C" {
#include "src/events/counter_set.h"
#include "src/kern_iface/perf_access.h"
}

using testing::HasSubstr;

namespace
{

class Counters : public testing::Test
{
protected:
    void TearDown() override { EXPECT_EQ(pmcsdk_counters_close(set_), 0); }

    void Open(const std::string &events, int whose = PMCSDK_COUNTERS_THREAD)
    {
        ASSERT_EQ(pmcsdk_counters_open(&set_, events.c_str(), whose), 0) << pmcsdk_last_error();
    }

    void Start(const std::string &events, int whose = PMCSDK_COUNTERS_THREAD)
    {
        Open(events, whose);
        ASSERT_EQ(pmcsdk_counters_start(set_), 0) << pmcsdk_last_error();
    }

    pmcsdk_count Read(size_t index)
    {
        pmcsdk_count counts[32] = {};

        EXPECT_EQ(pmcsdk_counters_read(set_, counts, index + 1), 0) << pmcsdk_last_error();
        return counts[index];
    }

    pmcsdk_counter_info Describe(size_t index)
    {
        pmcsdk_counter_info info = PMCSDK_COUNTER_INFO_INIT;

        EXPECT_EQ(pmcsdk_counters_describe(set_, index, &info), 0);
        return info;
    }

    // What the first event gains. It is the second time that counts, when no code or stack is new.
    uint64_t Gain(const std::function<void()> &work)
    {
        pmcsdk_count before{}, after{};

        for (int round = 0; round < 2; round++) {
            pmcsdk_counters_read(set_, &before, 1);
            work();
            pmcsdk_counters_read(set_, &after, 1);
        }
        EXPECT_EQ(after.share, 1);
        return after.value - before.value;
    }

    std::string Refusal(const char *events)
    {
        EXPECT_LT(pmcsdk_counters_open(&set_, events, PMCSDK_COUNTERS_THREAD), 0);
        EXPECT_EQ(set_, nullptr);
        return pmcsdk_last_error();
    }

    pmcsdk_counters *set_ = nullptr;
};

TEST_F(Counters, AThousandPagesAreAThousandFaults)
{
    FreshPages pages(2000);

    NEED_PERF();
    Start("page-faults");
    EXPECT_EQ(Gain([&] { pages.Touch(1000); }), 1000U);
}

TEST_F(Counters, StandStillWhileStoppedAndGoOnFromWhatIsWritten)
{
    FreshPages pages(300);

    NEED_PERF();
    Open("page-faults,voluntary-switches");
    for (const uint64_t value : {UINT64_C(0), UINT64_C(1) << 60}) {
        pages.Touch(50);
        Wait(3);
        EXPECT_EQ(Read(0).value, value);
        EXPECT_EQ(Read(1).value, value);
        EXPECT_EQ(Read(0).share, 1);
        ASSERT_EQ(pmcsdk_counters_start(set_), 0);
        pages.Touch(100);
        Wait(3);
        ASSERT_EQ(pmcsdk_counters_start(set_), 0);
        ASSERT_EQ(pmcsdk_counters_stop(set_), 0);
        EXPECT_THAT(Read(0).value - value, testing::AllOf(testing::Ge(100U), testing::Lt(150U)));
        EXPECT_THAT(Read(1).value - value, testing::AllOf(testing::Ge(3U), testing::Lt(50U)));
        ASSERT_EQ(pmcsdk_counters_write(set_, 0, UINT64_C(1) << 60), 0);
        ASSERT_EQ(pmcsdk_counters_write(set_, 1, UINT64_C(1) << 60), 0);
    }
}

TEST_F(Counters, AnOrdinaryUserGetsTrueContextSwitches)
{
    InChild([&] {
        BecomeOrdinaryUser();
        Start("context-switches");
        Wait(100);
        EXPECT_GE(Read(0).value, 100U);
    });
}

TEST_F(Counters, AnOrdinaryUserIsToldWhatKernelModeNeeds)
{
    long paranoid = 0;

    SKIP_UNLESS(pmcsdk_perf_setting("paranoid", &paranoid) && paranoid > 1, "anyone may count it");
    InChild([&] {
        BecomeOrdinaryUser();
        EXPECT_THAT(Refusal("cpu-migrations"),
                    HasSubstr("run 'sysctl kernel.perf_event_paranoid="));
    });
}

TEST_F(Counters, AnOptionalEventIsNotCountedRatherThanZero)
{
    Start("cpu,ppc7450::CYCLE?");
    EXPECT_EQ(pmcsdk_counters_size(set_), 2U);
    EXPECT_GT(Read(0).value, 0U);
    EXPECT_EQ(Read(1).value, PMCSDK_NOT_COUNTED);
    EXPECT_EQ(Read(1).share, 0);
    EXPECT_STREQ(Describe(0).unit, "ns");
    EXPECT_TRUE(Describe(0).available);
    EXPECT_STREQ(Describe(1).name, "ppc7450::CYCLE");
    EXPECT_FALSE(Describe(1).available);
    EXPECT_THAT(Describe(1).note, HasSubstr("this machine is not"));
}

TEST_F(Counters, AThreadsSetCountsItAloneAndIsReadFromAnywhere)
{
    FreshPages mine(5000), its(500);
    std::promise<void> counted, seen;

    NEED_PERF();
    std::thread worker([&] {
        Start("page-faults,voluntary-switches");
        its.Touch(500);
        Wait(20);
        counted.set_value();
        seen.get_future().wait();
    });
    counted.get_future().wait();
    mine.Touch(5000);
    EXPECT_GE(Read(1).value, 20U);
    seen.set_value();
    worker.join();
    EXPECT_THAT(Read(0).value, testing::AllOf(testing::Ge(500U), testing::Lt(5000U)));
    EXPECT_TRUE(Eventually([&] { return Read(1).value == PMCSDK_NOT_COUNTED; }));
}

TEST_F(Counters, AProcesssSetCountsOldAndNewThreadsButNoChild)
{
    FreshPages old(1000), young(2000), childs(10000);
    std::promise<void> started;

    NEED_PERF();
    std::thread before([&] {
        started.get_future().wait();
        old.Touch(1000);
    });
    Start("page-faults,voluntary-switches", PMCSDK_COUNTERS_PROCESS);
    started.set_value();
    before.join();
    std::thread([&] {
        young.Touch(2000);
        Wait(50);
    }).join();
    InChild([&] { childs.Touch(10000); });
    EXPECT_THAT(Read(0).value, testing::AllOf(testing::Ge(3000U), testing::Lt(4000U)));
    EXPECT_GE(Read(1).value, 50U);
}

TEST_F(Counters, AForkedChildCountsItselfAndLeavesItsParentCounting)
{
    FreshPages pages(400);

    NEED_PERF();
    Start("page-faults,instructions?");
    ASSERT_EQ(pmcsdk_counters_write(set_, 0, 1000000), 0);
    InChild([&] {
        EXPECT_EQ(Read(0).value, PMCSDK_NOT_COUNTED);
        ASSERT_EQ(pmcsdk_counters_start(set_), 0);
        EXPECT_EQ(Gain([&] { pages.Touch(200); }), 200U);
        EXPECT_LT(Read(0).value, 1000000U);
        EXPECT_EQ(pmcsdk_counters_close(set_), 0);
    });
    InChild([&] { EXPECT_EQ(pmcsdk_counters_stop(set_) | pmcsdk_counters_close(set_), 0); });
    EXPECT_EQ(Gain([&] { pages.Touch(100); }), 100U);
}

TEST_F(Counters, ClosingGivesEveryDescriptorBack)
{
    NEED_PERF();
    const int lowest = dup(0);
    close(lowest);
    Start("{page-faults,task-clock},minor-faults");
    EXPECT_EQ(pmcsdk_counters_close(std::exchange(set_, nullptr)), 0);
    Refusal("page-faults,ppc7450::CYCLE");
    for (int fd = lowest; fd < lowest + 3; fd++)
        EXPECT_EQ(fcntl(fd, F_GETSIG) > 0, false);
}

TEST_F(Counters, ADescriptorThatTheHostClosedIsAFailureAndNoZero)
{
    NEED_PERF();
    InChild([&] {
        pmcsdk_count count{};

        Start("page-faults");
        closefrom(3);
        EXPECT_EQ(pmcsdk_counters_read(set_, &count, 1), -EBADF);
        EXPECT_EQ(count.value, PMCSDK_NOT_COUNTED);
        EXPECT_THAT(pmcsdk_last_error(), HasSubstr("has closed a counter's descriptor"));
    });
}

TEST_F(Counters, AFilterThatKillsForPerfIsSurvived)
{
    sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const sock_fprog program = {COUNT_OF(code), code};

    NEED_PERF();
    InChild([&] {
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
        EXPECT_THAT(Refusal("page-faults"), testing::ContainsRegex("seccomp filter|paranoid"));
        Start("{page-faults?,cs}");
        Wait(2);
        EXPECT_EQ(Read(0).value, PMCSDK_NOT_COUNTED);
        EXPECT_GE(Read(1).value, 2U);
    });
}

TEST_F(Counters, MisuseGetsACauseAndLeavesErrnoAlone)
{
    pmcsdk_counter_info unsized = {};
    pmcsdk_count counts[2];

    errno = EDOM;
    EXPECT_THAT(Refusal("page-fault"), HasSubstr("did you mean 'page-faults'?"));
    EXPECT_THAT(Refusal("faults/code=1-2/"), HasSubstr("a range applies to samples"));
    EXPECT_THAT(Refusal(nullptr), HasSubstr("NULL"));
    EXPECT_EQ(pmcsdk_counters_open(&set_, "cs", 7), -EINVAL);
    EXPECT_EQ(pmcsdk_counters_start(nullptr), -EINVAL);
    EXPECT_EQ(pmcsdk_counters_read(nullptr, counts, 2), -EINVAL);
    EXPECT_EQ(counts[1].value, PMCSDK_NOT_COUNTED);
    Open("cs");
    EXPECT_EQ((pmcsdk_counters_read)(set_, counts, 2), -EINVAL);
    EXPECT_STREQ(pmcsdk_last_error(), "the set has 1 event, so there is none at index 1");
    EXPECT_EQ(pmcsdk_counters_write(set_, 1, 0), -EINVAL);
    EXPECT_EQ(pmcsdk_counters_describe(set_, 0, &unsized), -EINVAL);
    EXPECT_EQ(errno, EDOM);
}

TEST(Scaling, EstimatesFromTheShareOfTime)
{
    EXPECT_EQ(pmcsdk_share_of({300, 1000, 250}), 0.25);
    EXPECT_EQ(pmcsdk_scaled({300, 1000, 250}), 1200U);
    EXPECT_EQ(pmcsdk_scaled({UINT64_MAX - 2, 1000, 1000}), UINT64_MAX - 2);
    EXPECT_EQ(pmcsdk_share_of({0, 1000, 0}), 0);
    EXPECT_EQ(pmcsdk_share_of({0, 0, 0}), 1);
}

// ---- Only where there is a PMU ----

void Loop(int rounds)
{
    for (int i = 0; i < rounds; i++)
        __asm__ volatile("");
}

std::string Repeated(const std::string &name, int times)
{
    return times == 1 ? name : name + "," + Repeated(name, times - 1);
}

TEST_F(Counters, TheInlineReadAgreesWithTheKernelAndNeedsNoDescriptor)
{
    NEED_EVENTS("instructions");
    Start("instructions");
    SKIP_UNLESS(Describe(0).user_read, "this kernel does not allow reads in user mode");
    ASSERT_EQ(pmcsdk_counters_write(set_, 0, UINT64_C(1) << 40), 0);
    Loop(1000000);
    const pmcsdk_count inlined = Read(0);
    ASSERT_EQ(pmcsdk_counters_stop(set_), 0);
    SKIP_UNLESS(Read(0).share == 1, "other programs are using the counters");
    EXPECT_GT(inlined.value, (UINT64_C(1) << 40) + 1000000);
    EXPECT_LE(inlined.value, Read(0).value);

    InChild([&] {
        ASSERT_EQ(pmcsdk_counters_start(set_), 0);
        closefrom(3);
        EXPECT_GT(Gain([] { Loop(1000); }), 1000U);
    });
}

TEST_F(Counters, MoreEventsThanCountersTakeTurns)
{
    NEED_EVENTS("instructions");
    Start(Repeated("instructions", 32));
    for (size_t i = 0; i < 32; i++)
        ASSERT_TRUE(Eventually([&] { return Loop(5000000), Read(i).share > 0; }));
    ASSERT_EQ(pmcsdk_counters_stop(set_), 0);
    EXPECT_LT(Read(31).share, 1);
    EXPECT_GT(Read(31).value, 5000000U);
}

TEST_F(Counters, AGroupIsRefusedOrRuns)
{
    NEED_EVENTS("instructions");
    for (int size = 2; size <= 8; size++) {
        const std::string group = "{" + Repeated("instructions", size) + "}";

        if (pmcsdk_counters_open(&set_, group.c_str(), PMCSDK_COUNTERS_THREAD) != 0) {
            EXPECT_THAT(pmcsdk_last_error(), HasSubstr("does not fit the counters"));
            continue;
        }
        ASSERT_EQ(pmcsdk_counters_start(set_), 0);
        EXPECT_TRUE(Eventually([&] { return Loop(1000000), Read(0).share > 0; })) << size;
        pmcsdk_counters_close(std::exchange(set_, nullptr));
    }
}

} // namespace
