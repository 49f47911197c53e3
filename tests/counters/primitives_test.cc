// Samplers and groups: exactly on software events and breakpoints, and on a PMU if there is one.
#include "tests/counters/support.h"

#include <fcntl.h>
#include <thread>
#include <unistd.h>

extern "C" {
#include "src/kern_iface/perf_sampler.h"
}

using testing::HasSubstr;

namespace
{

alignas(8) volatile uint32_t watched[16];

std::string Watch(int index)
{
    event watch{};
    error why{};

    EXPECT_EQ(pmcsdk_event_watch(&watched[index], 4, false, &watch, &why), 0);
    return watch.name;
}

void WriteWatched(int index, int times)
{
    for (int i = 0; i < times; i++)
        watched[index] = i;
}

#define NEED_BREAKPOINTS() SKIP_UNLESS(CanCount(Watch(0)), "this machine has no breakpoints")

std::string SamplingFailure(const std::string &text)
{
    error why{};
    return pmcsdk_events_check_sampling(Parse(text).get(), 99, &why) != 0 ? why.text : "";
}

// ---- Real samplers ----

class Sampling : public testing::Test
{
protected:
    struct Taken {
        sampler_record records[2048];
        uint64_t frames[64];
        size_t count;
    };

    void SetUp() override
    {
        struct sigaction action = {};

        NEED_PERF();
        current_ = this;
        action.sa_sigaction = [](int, siginfo_t *info, void *) { current_->Drain(info); };
        action.sa_flags = SA_SIGINFO | SA_RESTART;
        sigaction(SIGURG, &action, nullptr);
        (void)raise(SIGURG); // brings in the handler's code and stack
    }

    void TearDown() override { Close(); }

    void Start(const std::string &text, pid_t tid = gettid())
    {
        const auto list = Parse(text);
        error why{};

        ASSERT_EQ(pmcsdk_events_check_sampling(list.get(), 1000, &why), 0) << why.text;
        for (unsigned i = 0; i < list->count; i++)
            ASSERT_EQ(pmcsdk_sampler_open(&samplers_[i], &list->events[i].code, tid, SIGURG), 0);
        for (unsigned i = 0; i < list->count; i++)
            ASSERT_EQ(pmcsdk_sampler_start(&samplers_[i]), 0);
    }

    void Close()
    {
        sys_mask(SIG_BLOCK, signal_bit(SIGURG));
        Drain(&kNoSignal); // one may still be on its way
        for (sampler &each : samplers_)
            pmcsdk_sampler_close(&each);
        sys_mask(SIG_UNBLOCK, signal_bit(SIGURG));
    }

    void Drain(const siginfo_t *info)
    {
        for (int i = 0; i < MAX_SAMPLED_EVENTS; i++) {
            Taken &taken = taken_[i];

            rings_ += pmcsdk_sampler_rang(&samplers_[i], info);
            while (pmcsdk_sampler_next(&samplers_[i], &taken.records[taken.count % 2048],
                                       taken.frames, 64))
                taken.count++;
        }
    }

    static constexpr siginfo_t kNoSignal = {};
    static inline Sampling *current_;
    sampler samplers_[MAX_SAMPLED_EVENTS] = {};
    Taken taken_[MAX_SAMPLED_EVENTS] = {};
    int rings_ = 0;
};

TEST_F(Sampling, EveryPageFaultGivesItsAddress)
{
    FreshPages pages(1000);
    size_t next = 0;

    Start("page-faults/period=1,addr/");
    pages.Touch(1000);
    Close();
    for (size_t i = 0; i < taken_[0].count; i++)
        next += taken_[0].records[i].address == pages.Address(next);
    EXPECT_EQ(next, 1000U);
    EXPECT_EQ(taken_[0].records[0].period, 1U);
    EXPECT_FALSE(taken_[0].records[0].in_kernel);
    EXPECT_GT(rings_, 0);
    EXPECT_EQ(samplers_[0].lost, 0U);
}

TEST_F(Sampling, FourEventsShareOneSignal)
{
    timed_count total{};

    SKIP_UNLESS(CanSample(Watch(0)), "this machine cannot sample breakpoints");
    Start(Watch(0) + "," + Watch(0) + "/name=tenth,period=10/," + Watch(1) + ",major-faults");
    WriteWatched(0, 1005);
    WriteWatched(1, 7);
    EXPECT_EQ(pmcsdk_sampler_total(&samplers_[1], &total), 0);
    Close();
    EXPECT_EQ(taken_[0].count, 1005U);
    EXPECT_EQ(taken_[1].count, 100U);
    EXPECT_EQ(taken_[1].records[0].period, 10U);
    EXPECT_EQ(taken_[2].count, 7U);
    EXPECT_EQ(total.value, 1005U);
    EXPECT_GT(total.running_ns, 0U);
}

TEST_F(Sampling, AFullRingCountsWhatItLost)
{
    FreshPages pages(10001);
    timed_count total{};

    Start("page-faults/period=1/");
    sys_mask(SIG_BLOCK, signal_bit(SIGURG));
    pages.Touch(10000);
    Drain(&kNoSignal);
    sys_mask(SIG_UNBLOCK, signal_bit(SIGURG));
    pages.Touch(1); // the kernel tells of a loss with the next record
    pmcsdk_perf_control(&samplers_[0].handles[0], PERF_EVENT_IOC_DISABLE, 0);
    (void)raise(SIGURG);
    ASSERT_EQ(pmcsdk_sampler_total(&samplers_[0], &total), 0);
    EXPECT_GT(samplers_[0].lost, 5000U);
    EXPECT_EQ(taken_[0].count + samplers_[0].lost, total.value);
}

TEST_F(Sampling, KernelModeGivesKernelFrames)
{
    FreshPages pages(1);
    const int zeros = open("/dev/zero", O_RDONLY);

    NEED_SAMPLES("page-faults:k");
    Start("page-faults/period=1/k");
    ASSERT_EQ(SYS(read, zeros, pages.Address(0), 1), 1);
    Close();
    close(zeros);
    ASSERT_GE(taken_[0].count, 1U);
    EXPECT_TRUE(taken_[0].records[0].in_kernel);
    EXPECT_GE(taken_[0].records[0].kernel_depth, 1U);
}

TEST_F(Sampling, ARateGivesEachSampleItsPeriod)
{
    Start("task-clock/freq=500/");
    while (LOAD(taken_[0].count, RELAXED) < 3) {
    }
    Close();
    EXPECT_EQ(taken_[0].records[2].period, 2 * NS_PER_MS);
}

TEST_F(Sampling, AnotherThreadMayOpenItAndReadItAfterTheEnd)
{
    FreshPages pages(100);
    std::atomic<pid_t> tid{0};
    timed_count total{};
    std::thread worker([&] {
        for (tid = gettid(); tid != 0;)
            sched_yield();
        pages.Touch(100);
    });

    while (tid == 0)
        sched_yield();
    Start("page-faults/period=1/", tid);
    tid = 0;
    worker.join();
    EXPECT_EQ(pmcsdk_sampler_total(&samplers_[0], &total), 0);
    Close();
    EXPECT_GE(taken_[0].count, 100U);
    EXPECT_GE(total.value, 100U);
}

TEST_F(Sampling, AForkedChildAbandonsItsCopy)
{
    FreshPages pages(50);

    Start("page-faults/period=1/");
    InChild([&] {
        sampler_record record{};

        EXPECT_FALSE(pmcsdk_sampler_next(&samplers_[0], &record, nullptr, 0));
        Close();
        EXPECT_EQ(fcntl(samplers_[0].handles[0].fd, F_GETFD), -1);
    });
    const size_t before = LOAD(taken_[0].count, RELAXED);
    pages.Touch(50);
    Close();
    EXPECT_GE(taken_[0].count - before, 50U);
}

TEST_F(Sampling, TwoKindsOfCoreShareOneRing)
{
    event both = ParseOne("page-faults");
    FreshPages pages(100);
    timed_count total{};

    both.code.attrs[0].sample_period = 1;
    both.code.attrs[both.code.pmus++] = both.code.attrs[0];
    ASSERT_EQ(pmcsdk_sampler_open(&samplers_[0], &both.code, gettid(), SIGURG), 0);
    ASSERT_EQ(pmcsdk_sampler_start(&samplers_[0]), 0);
    pages.Touch(100);
    ASSERT_EQ(pmcsdk_sampler_total(&samplers_[0], &total), 0);
    Close();
    EXPECT_GE(taken_[0].count, 200U);
    EXPECT_GE(total.value, 200U);
}

TEST_F(Sampling, HardwareOverflowsAddUpToTheTotal)
{
    timed_count total{};

    NEED_SAMPLES("cycles");
    Start("cycles/period=1000000/");
    while (LOAD(taken_[0].count, RELAXED) < 50) {
    }
    ASSERT_EQ(pmcsdk_sampler_total(&samplers_[0], &total), 0);
    EXPECT_GE(total.value, 49 * 1000000U);
}

TEST_F(Sampling, WhatCannotBeSampledNamesTheCapability)
{
    EXPECT_THAT(SamplingFailure("cs"), HasSubstr("lacks the 'interrupt' capability"));
    EXPECT_THAT(SamplingFailure("cs/period=1/k"), HasSubstr("no thread could ever wait"));
    EXPECT_THAT(SamplingFailure("task-clock/addr/"), HasSubstr("it has no data address"));
    EXPECT_THAT(SamplingFailure("task-clock/period=5/"), HasSubstr("no time to run"));
    EXPECT_THAT(SamplingFailure("faults,faults"), HasSubstr("named twice"));
    EXPECT_THAT(SamplingFailure("cpu,cs,cs,cs,cs"), HasSubstr("at most 4 events"));
    EXPECT_EQ(SamplingFailure("cpu,cs?"), "");
}

// That PMU refuses to leave anything out, as those of the Cortex-A8 and A9 do.
TEST(Checking, APmuThatCannotTellModesApartCountsBothAndSaysSo)
{
    error why{};

    SKIP_UNLESS(CanCount("cs:k") && Exists("/sys/bus/event_source/devices/msr/events/tsc"),
                "there is no msr PMU, or no privilege to use it");
    const auto list = Parse("msr/tsc/");
    ASSERT_EQ(pmcsdk_events_check_counting(list.get(), &why), 0) << why.text;
    EXPECT_THAT(list->events[0].note, HasSubstr("cannot leave the kernel out"));
    EXPECT_EQ(pmcsdk_events_check_counting(Parse("msr/tsc/u").get(), &why), -EINVAL);
    EXPECT_THAT(why.text, HasSubstr("lacks the 'user' and 'system' capabilities"));
    EXPECT_THAT(SamplingFailure("msr/tsc/"), HasSubstr("lacks the 'interrupt' capability"));
}

TEST(Checking, BreakpointsRunOut)
{
    std::string text = Watch(0);
    error why{};

    NEED_BREAKPOINTS();
    for (int i = 1; i < 20; i++)
        text += "," + Watch(i % 16);
    EXPECT_EQ(pmcsdk_events_check_counting(Parse(text).get(), &why), -ENOSPC);
    EXPECT_THAT(why.text, HasSubstr("no breakpoint left"));
}

// ---- Groups ----

class Grouping : public testing::Test
{
protected:
    void SetUp() override { NEED_PERF(); }
    void TearDown() override { pmcsdk_group_close(&group_); }

    void Start(const std::string &text)
    {
        error why{};

        list_ = Parse(text);
        ASSERT_EQ(pmcsdk_events_check_as_group(list_.get(), &why), 0) << why.text;
        Open();
    }

    void Open()
    {
        ASSERT_EQ(events_open_group(&group_, list_->events, list_->count, gettid(), REACH_THREAD),
                  0);
        ASSERT_EQ(pmcsdk_group_run(&group_, true), 0);
    }

    // The second time, so that no code or stack is new.
    group_reading Measure(const std::function<void()> &work)
    {
        group_reading before{}, after{};

        for (int round = 0; round < 2; round++) {
            const int first = pmcsdk_group_read(&group_, &before);
            work();
            const int second = pmcsdk_group_read(&group_, &after);
            EXPECT_EQ(first | second, 0);
        }
        for (int i = 0; i < MAX_GROUP_EVENTS; i++)
            after.values[i] -= before.values[i];
        after.enabled_ns -= before.enabled_ns;
        after.running_ns -= before.running_ns;
        return after;
    }

    std::unique_ptr<event_list> list_;
    group group_ = {};
};

TEST_F(Grouping, MembersKeepTheirPlaces)
{
    FreshPages pages(2000);

    Start("voluntary-switches,nothing?,page-faults,cpu,task-clock");
    const group_reading counts = Measure([&] {
        pages.Touch(1000);
        Wait(5);
    });
    EXPECT_GE(counts.values[0], 5U);
    EXPECT_EQ(counts.values[1], 0U);
    EXPECT_EQ(counts.values[2], 1000U);
    EXPECT_GT(counts.values[3], 0U);
    EXPECT_GT(counts.values[4], 0U);
    EXPECT_GT(counts.enabled_ns, 0U);
    EXPECT_EQ(counts.running_ns, counts.enabled_ns);
}

TEST_F(Grouping, OneReadServesAllMembers)
{
    group_reading reading{};
    const auto reads = [] {
        const std::string io = ReadFile("/proc/thread-self/io");
        return std::stol(io.substr(io.find("syscr:") + 6));
    };

    SKIP_UNLESS(Exists("/proc/thread-self/io"), "this kernel does not count reads");
    Start("page-faults,minor-faults,major-faults,task-clock");
    const long first = reads(), second = reads();
    for (int i = 0; i < 100; i++)
        pmcsdk_group_read(&group_, &reading);
    EXPECT_EQ(reads() - second - (second - first), 100);
}

TEST_F(Grouping, KindsOfCoreAddUp)
{
    NEED_BREAKPOINTS();
    SKIP_UNLESS(CanCount(Watch(0) + "," + Watch(2)), "this machine has only one breakpoint");
    list_ = Parse("major-faults," + Watch(0) + "," + Watch(2));
    event_code &code = list_->events[1].code;
    code.attrs[code.pmus++] = list_->events[--list_->count].code.attrs[0];
    code.cores[0] = 4;
    code.cores[1] = 10;
    Open();
    const group_reading counts = Measure([] {
        WriteWatched(0, 30);
        WriteWatched(2, 12);
    });
    EXPECT_EQ(counts.values[1], 42U);
}

TEST_F(Grouping, DifferentKindsOfCoreAreRefused)
{
    const FakeSysfs sysfs(FakeSysfs::kIntelHybrid);

    list_ = Parse("cpu_core/r1/,cpu_atom/r1/");
    EXPECT_EQ(events_open_group(&group_, list_->events, 2, gettid(), REACH_THREAD), -EXDEV);
}

TEST_F(Grouping, AReusedDescriptorIsLeftAlone)
{
    const std::string data(200, 'x');
    group_reading reading{};
    char rest[256];
    int ends[2];

    Start("page-faults");
    const int fd = group_.chains[0].handles[0].fd;
    ASSERT_EQ(pipe2(ends, O_NONBLOCK), 0);
    ASSERT_EQ(write(ends[1], data.data(), data.size()), 200);
    dup2(ends[0], fd);
    EXPECT_EQ(pmcsdk_group_read(&group_, &reading), -EBADF);
    EXPECT_EQ(pmcsdk_group_run(&group_, false), -EBADF);
    pmcsdk_group_close(&group_);
    EXPECT_EQ(read(fd, rest, sizeof rest), 200);
    for (const int each : {fd, ends[0], ends[1]})
        close(each);
}

TEST_F(Grouping, AForkedChildNeitherReadsNorStopsIt)
{
    FreshPages pages(20);

    Start("page-faults");
    InChild([&] {
        group_reading reading{};

        EXPECT_EQ(pmcsdk_group_read(&group_, &reading), -EBADF);
        pmcsdk_group_close(&group_);
    });
    EXPECT_EQ(Measure([&] { pages.Touch(10); }).values[0], 10U);
}

TEST_F(Grouping, HardwareCountsALoop)
{
    NEED_EVENTS("{cycles,instructions}");
    Start("cycles,instructions");
    const group_reading counts = Measure([] { WriteWatched(8, 1000000); });
    SKIP_UNLESS(counts.running_ns == counts.enabled_ns, "other programs are using the counters");
    EXPECT_GT(counts.values[0], 100000U);
    EXPECT_GT(counts.values[1], 1000000U);
    EXPECT_LT(counts.values[1], 30000000U);
}

} // namespace
