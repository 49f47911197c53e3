// The library on a real kernel's PMU driver. It runs only in the guests of ./dev test-ports, whose
// emulated PMU counts each instruction as one cycle, and whose kernel's settings it may change.
// Each port's testing.sh sets the variables that it reads.
#include "tests/support/report.h"

#include <pmcsdk/counters.h>
#include <unistd.h>

extern "C" {
#include "tests/hosts/assembly.h"
}

using testing::HasSubstr;

namespace
{

constexpr long kRounds = 20000000;
constexpr double kInstructions = 2.0 * kRounds;

std::string Repeated(const std::string &event, int times)
{
    return times == 1 ? event : event + "," + Repeated(event, times - 1);
}

class Pmu : public HostTest
{
protected:
    void SetUp() override
    {
        SKIP_UNLESS(getppid() == 1 && getenv("OWN_EVENT") != nullptr,
                    "it needs a guest of ./dev test-ports");
        host_ = "tests/ports/host";
        tolerance_ = std::stod(getenv("TOLERANCE"));
    }

    void TearDown() override { pmcsdk_counters_close(set_); }

    void Open(const std::string &events)
    {
        pmcsdk_counters_close(set_);
        ASSERT_EQ(pmcsdk_counters_open(&set_, events.c_str(), PMCSDK_COUNTERS_THREAD), 0)
            << pmcsdk_last_error();
        ASSERT_EQ(pmcsdk_counters_start(set_), 0) << pmcsdk_last_error();
    }

    std::vector<pmcsdk_count> Read()
    {
        std::vector<pmcsdk_count> counts(pmcsdk_counters_size(set_));

        EXPECT_EQ(pmcsdk_counters_read(set_, counts.data(), counts.size()), 0)
            << pmcsdk_last_error();
        return counts;
    }

    // What the first event counts, for each instruction of a loop.
    double PerInstruction(int loops = 1)
    {
        const uint64_t before = Read().at(0).value;

        for (int i = 0; i < loops; i++)
            two_instructions(kRounds);
        return static_cast<double>(Read().at(0).value - before) / loops / kInstructions;
    }

    bool ReadsInUserMode()
    {
        pmcsdk_counter_info info = PMCSDK_COUNTER_INFO_INIT;

        EXPECT_EQ(pmcsdk_counters_describe(set_, 0, &info), 0);
        return info.user_read != 0;
    }

    void ExpectThreeToOne(double points)
    {
        const Stacks found = stacks();

        EXPECT_NEAR(found.ShareUnder("three_parts|one_part", "three_parts"), 0.75, points / 100);
        EXPECT_GT(found.ShareUnder(".*", "three_parts|one_part"), 0.9);
        EXPECT_LE(found.ShareUnder(".*", "\\[truncated\\]"), 0.01);
    }

    pmcsdk_counters *set_ = nullptr;
    double tolerance_ = 0;
};

TEST_F(Pmu, CountsTheInstructionsOfALoop)
{
    Open("instructions:u");
    EXPECT_NEAR(PerInstruction(), 1, tolerance_);
    EXPECT_EQ(Read().at(0).share, 1);
}

TEST_F(Pmu, CountsThemByTheCpusOwnName)
{
    Open(getenv("OWN_EVENT") + std::string(":u"));
    EXPECT_NEAR(PerInstruction(), 1, tolerance_);
}

TEST_F(Pmu, CountsThemInsideScopes)
{
    Run("loops_in_scopes", {{"PMCSDK_SCOPE_COUNTERS", "instructions:u"}, {"PMCSDK_HZ", "99"}});
    const Report found = report();
    EXPECT_NEAR(found.scopes.at("outer/inner")["counters.instructions:u"] / Fact("inner"), 1,
                tolerance_);
    EXPECT_NEAR(found.scopes.at("outer")["counters.instructions:u"] / Fact("inner") / 2, 1,
                tolerance_);
}

TEST_F(Pmu, CountsPastThirtyTwoBits)
{
    constexpr int kLoops = 110;

    static_assert(kLoops * kInstructions > UINT32_MAX);
    Open("instructions:u");
    EXPECT_NEAR(PerInstruction(kLoops), 1, tolerance_);
}

TEST_F(Pmu, ScalesTwelveEventsThatTakeTurns)
{
    constexpr int kLoops = 25;

    Open(Repeated("instructions:u", 12));
    PerInstruction(kLoops);
    for (const pmcsdk_count &count : Read()) {
        EXPECT_NEAR(static_cast<double>(count.value) / kLoops / kInstructions, 1, 0.02);
        EXPECT_GT(count.share, 0);
        EXPECT_LT(count.share, 0.9);
    }
}

// On ARM the kernel accepts a group that is one too large, and never runs it.
TEST_F(Pmu, RefusesEveryGroupThatItCouldNotCount)
{
    int size = 1;

    for (; size <= 12; size++) {
        const std::string group = "{" + Repeated("instructions:u", size) + "}";

        pmcsdk_counters_close(set_);
        if (pmcsdk_counters_open(&set_, group.c_str(), PMCSDK_COUNTERS_THREAD) != 0)
            break;
        ASSERT_EQ(pmcsdk_counters_start(set_), 0);
        EXPECT_NEAR(PerInstruction(), 1, tolerance_) << group;
    }
    EXPECT_THAT(size, testing::AllOf(testing::Gt(1), testing::Le(12)));
    EXPECT_THAT(pmcsdk_last_error(), HasSubstr("group"));
}

TEST_F(Pmu, ReadsInUserModeAsTheKernelDoesUntilThatIsSwitchedOff)
{
    const std::string setting = "/proc/sys/kernel/perf_user_access";

    SKIP_UNLESS(getenv("HAS_USER_READS") != nullptr, "this CPU's counters need a system call");
    for (const char *event : {"instructions:u", "cycles:u"}) {
        WriteFile(setting, "1");
        Open(event);
        EXPECT_TRUE(ReadsInUserMode()) << event;
        EXPECT_NEAR(PerInstruction(), 1, tolerance_) << event;

        // A stopped counter has no register, so the second reading is the kernel's.
        const uint64_t in_user_mode = Read().at(0).value;
        ASSERT_EQ(pmcsdk_counters_stop(set_), 0);
        EXPECT_LT(Read().at(0).value - in_user_mode, 20000U) << event;
        ASSERT_EQ(pmcsdk_counters_start(set_), 0);

        // The kernel closes the registers at once, but tells a thread only when it next runs.
        WriteFile(setting, "0");
        usleep(1000);
        EXPECT_NEAR(PerInstruction(), 1, tolerance_) << event;
        Open(event);
        EXPECT_FALSE(ReadsInUserMode()) << event;
        EXPECT_NEAR(PerInstruction(), 1, tolerance_) << event;
    }
}

TEST_F(Pmu, SamplesCyclesByOverflowSignals)
{
    Run("splits_three_to_one", {{"PMCSDK_EVENTS", "cycles"}});
    const Record cycles = report().cpu;
    EXPECT_EQ(cycles.Text("source"), "perf");
    EXPECT_THAT(cycles.Text("name"), HasSubstr("cycles"));
    EXPECT_GT(cycles["samples"], 500);
    ExpectThreeToOne(2);
}

TEST_F(Pmu, SamplesTheBranchesThatWereTaken)
{
    SKIP_UNLESS(getenv("HAS_BRANCH_STACK") != nullptr, "this CPU records no branches");
    Run("splits_three_to_one",
        {{"PMCSDK_EVENTS", "cycles/branch_type=any/"}, {"PMCSDK_OUTPUT", "out.json,out.txt"}});
    const std::string text = ReadFile(folder_ / "out.txt");
    const size_t at = text.find("event    taken-branches:");

    ASSERT_NE(at, std::string::npos) << text;
    const double taken = std::stod(text.substr(text.find(':', at) + 1));
    const size_t row = text.find('\n', text.find("HOTTEST FUNCTIONS", at)) + 1;

    // The loop's one branch fills all 32 places of nearly every sample.
    EXPECT_NEAR(taken / report().cpu["samples"], 32, 2) << text;
    EXPECT_THAT(text.substr(row, text.find('\n', row) - row), HasSubstr("two_instructions"));
    EXPECT_GT(std::stod(text.substr(row)), 99) << text;
}

TEST_F(Pmu, GivesAnOrdinaryUserAProfileFromTimersAtParanoidThree)
{
    ASSERT_EQ(ReadFile("/proc/sys/kernel/perf_event_paranoid"), "3\n");
    Run("splits_as_nobody");
    EXPECT_EQ(report().cpu.Text("source"), "timer");
    EXPECT_THAT(outcome_.err, HasSubstr("perf_event_paranoid is 3"));
    ExpectThreeToOne(3);
}

} // namespace
