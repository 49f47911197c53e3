// Samplers and groups: exactly on software events and breakpoints, and on made-up hardware.
#include "tests/counters/support.h"

#include <fcntl.h>
#include <pmcsdk/counters_page.h>
#include <sys/resource.h>
#include <thread>
#include <unistd.h>

extern "C" {
#include "src/kern_iface/perf_sampler.h"
}

using testing::ElementsAre;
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
    EXPECT_GE(rings_, 1000);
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
    EXPECT_GE(taken_[0].count, 100U);
    EXPECT_EQ(pmcsdk_sampler_total(&samplers_[0], &total), 0);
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

// ---- A ring that no hardware has written ----

class FakeRing : public testing::Test
{
protected:
    static constexpr uint64_t kWords = 32;

    FakeRing()
    {
        memory_.page.data_offset = offsetof(Memory, words);
        memory_.page.data_size = sizeof memory_.words;
        // Records will wrap around the ring, and positions around 32 bits.
        memory_.page.data_head = memory_.page.data_tail = (UINT64_C(1) << 32) - 24;
        sampler_.ring = &memory_.page;
        sampler_.epoch = pmcsdk_fork_epoch();
    }

    void Add(uint32_t type, uint16_t misc, std::vector<uint64_t> words, int more_bytes = 0)
    {
        const perf_event_header header = {type, misc,
                                          static_cast<uint16_t>(8 + 8 * words.size() + more_bytes)};

        memcpy(&*words.insert(words.begin(), 0), &header, sizeof header);
        for (const uint64_t word : words) {
            memory_.words[memory_.page.data_head / 8 % kWords] = word;
            memory_.page.data_head += 8;
        }
    }

    bool Next() { return pmcsdk_sampler_next(&sampler_, &record_, frames_, 2); }

    struct Memory {
        perf_event_mmap_page page;
        uint64_t words[kWords];
    } memory_ = {};
    sampler sampler_ = {};
    sampler_record record_ = {};
    uint64_t frames_[3] = {};
};

TEST_F(FakeRing, APreciseRecordHasItsAddressLatencyAndKernelFrames)
{
    const uint64_t kernel = PERF_CONTEXT_KERNEL, user = PERF_CONTEXT_USER;

    sampler_.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD |
                           PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_WEIGHT;
    Add(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL | PERF_RECORD_MISC_EXACT_IP,
        {0x401000, 0xdada, 7777, 6, kernel, 11, 12, 13, user, 14, 245});
    ASSERT_TRUE(Next());
    EXPECT_EQ(record_.ip, 0x401000U);
    EXPECT_EQ(record_.address, 0xdadaU);
    EXPECT_EQ(record_.period, 7777U);
    EXPECT_EQ(record_.latency, 245U);
    EXPECT_TRUE(record_.in_kernel && record_.exact_ip);
    EXPECT_EQ(record_.kernel_depth, 2U);
    EXPECT_THAT(frames_, ElementsAre(11, 12, 0));
    EXPECT_FALSE(Next());
    EXPECT_EQ(memory_.page.data_tail, memory_.page.data_head);
}

TEST_F(FakeRing, LossesAndThrottlingAreCounted)
{
    Add(PERF_RECORD_LOST, 0, {99, 5});
    Add(PERF_RECORD_THROTTLE, 0, {1, 99, 99});
    Add(PERF_RECORD_UNTHROTTLE, 0, {2, 99, 99});
    Add(PERF_RECORD_LOST_SAMPLES, 0, {2});
    Add(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, {0x401000});
    EXPECT_TRUE(Next());
    EXPECT_EQ(sampler_.lost, 7U);
    EXPECT_EQ(sampler_.throttles, 1U);
}

TEST_F(FakeRing, ABrokenRecordIsALossAndNoMore)
{
    sampler_.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN;
    for (const int more_bytes : {-16, 3, 800}) {
        Add(PERF_RECORD_SAMPLE, 0, {1}, more_bytes);
        EXPECT_FALSE(Next());
    }
    EXPECT_EQ(sampler_.lost, 3U);
    Add(PERF_RECORD_SAMPLE, 0, {1, UINT64_MAX});
    EXPECT_TRUE(Next());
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

// ---- A PMU that is not there ----

#if defined(__x86_64__)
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

        group_.epoch = pmcsdk_fork_epoch();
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
#endif

} // namespace
