// Sampling events other than `cpu`, and counting inside scopes. Software events and breakpoints are
// exact, and need no PMU.
#include "tests/counters/support.h"
#include "tests/support/report.h"

#include <nlohmann/json.hpp>

using nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

namespace
{

class Events : public HostTest
{
protected:
    Events() { host_ = "tests/events/host"; }
    void SetUp() override { NEED_PERF(); }

    json Json(const std::string &name = "out.json") const
    {
        return json::parse(ReadFile(folder_ / name));
    }

    // The row of a list whose `key` has that value.
    json Row(const std::string &list, const std::string &key, const json &value) const
    {
        const json all = Json();

        for (const json &row : all.at(list))
            if (row.at(key) == value)
                return row;
        throw std::out_of_range(list + " lacks " + value.dump());
    }

    json Counts(const std::vector<std::string> &path) const
    {
        return Row("scopes", "path", path).at("counters");
    }
};

using EventsAnywhere = HostTest;

// A sample that finds its ring full is dropped, which a busy machine can bring about.
#define EXPECT_ALL_SAMPLED(found, expected, event)                                                 \
    EXPECT_THAT(                                                                                   \
        found,                                                                                     \
        AllOf(testing::Le(expected),                                                               \
              testing::Ge((expected)-Row("events", "name", event).at("dropped").get<long>())))

TEST_F(Events, EachHasItsOwnStacksInEveryFormat)
{
    Run("faults_in_two_threads",
        {{"PMCSDK_EVENTS", "cpu, page-faults/period=1/, minor-faults/period=50/, task-clock"},
         {"PMCSDK_OUTPUT", "out.folded,out.json,out.txt,out.pb.gz,out.trace.json"}});
    const Stacks faults(folder_ / "out.page-faults.folded");

    EXPECT_GT(stacks().Weight("work"), 60);
    EXPECT_GT(Stacks(folder_ / "out.task-clock.folded").Weight("work"), 60);
    EXPECT_ALL_SAMPLED(faults.LeafWeight("touch"), 1250, "page-faults");
    EXPECT_NEAR(static_cast<double>(Stacks(folder_ / "out.minor-faults.folded").Weight("touch")),
                25, 5);
    EXPECT_GT(faults.Weight("few"), 0);
    EXPECT_GT(faults.Weight("many"), 0);
    EXPECT_EQ(Row("events", "name", "page-faults").at("unit"), "count");
    EXPECT_THAT(ReadFile(folder_ / "out.txt"),
                testing::ContainsRegex("\nevent +page-faults: [0-9]+ counted.* touch "));
    EXPECT_THAT(ReadFile(folder_ / "out.trace.json"),
                testing::ContainsRegex("\"page-faults\"[^\n]*\"stack\":\\[\"touch\""));
    EXPECT_THAT(RunPprof(folder_, {"-top", "-sample_index=page_faults", "out.pb.gz"}),
                testing::ContainsRegex("\n +" + std::to_string(faults.LeafWeight("touch")) +
                                       " [^\n]* touch\n"));
}

TEST_F(Events, AChildAndAResetBeginAtZero)
{
    Run("faults_in_a_child_and_after_a_reset", {{"PMCSDK_EVENTS", "page-faults/period=1/"}});
    const Stacks child(folder_.Find("out\\.[0-9]+\\.folded").at(0));

    EXPECT_EQ(stacks().LeafWeight("touch"), 250);
    EXPECT_LT(report().cpu["unsampled"], 100);
    EXPECT_GT(child.Weight("many"), 0);
    EXPECT_EQ(child.Weight("few"), 0);
}

TEST_F(Events, AFaultThatWaitsForTheDiskStillEnds)
{
    Run("faults_slowly", {{"PMCSDK_EVENTS", "page-faults/period=1/"}});
    SKIP_UNLESS(Fact("major") >= 32, "this file system keeps every page in memory");
    EXPECT_EQ(stacks().LeafWeight("touch"), 64);
}

TEST_F(Events, ASampleThatHadToWaitKeepsItsOwnFunctionAndNoWrongCallers)
{
    Run("faults_with_the_signal_blocked", {{"PMCSDK_EVENTS", "page-faults/period=1/"}});
    EXPECT_EQ(stacks().LeafWeight("touch"), 20);
    EXPECT_EQ(stacks().ShareUnder("touch", "\\[truncated\\]"), 1);
}

TEST_F(Events, MoveAlongWhenTheHostTakesTheSignal)
{
    Run("takes_the_signal_between_faults", {{"PMCSDK_EVENTS", "page-faults/period=1/"}});
    EXPECT_ALL_SAMPLED(stacks().LeafWeight("touch"), 500, "page-faults");
}

TEST_F(Events, AddressesGiveTheHotVariablesAndMappings)
{
    Run("touches_a_variable_and_a_file", {{"PMCSDK_EVENTS", "page-faults/period=1,addr/"}});
    EXPECT_EQ(Row("variables", "name", "table").at("self"), 100);
    EXPECT_TRUE(Row("variables", "name", "table").at("mean_latency").is_null());
    EXPECT_EQ(Row("mappings", "mapping", folder_ / "mapped").at("self"), 50);
}

TEST_F(Events, APreciseRecordGivesItsOwnAddressAndLatency)
{
    Run("gets_a_precise_record");
    EXPECT_EQ(Row("variables", "name", "guarded").at("mean_latency"), 321);
    EXPECT_EQ(Row("variables", "name", "guarded").at("self"), 5000);
    EXPECT_EQ(stacks().LeafWeight("write_to"), 1);
}

TEST_F(Events, OneThatTheKernelThrottlesIsNamedInAWarning)
{
    Run("is_throttled");
    EXPECT_THAT(report().warnings, ElementsAre(HasSubstr("paused 'alignment-faults' for")));
}

TEST_F(Events, AFilterKeepsARangeOfDataOrOfCode)
{
    Run("filters_by_data_and_code");
    EXPECT_EQ(stacks().Total(), 30);
    EXPECT_EQ(report().cpu["unsampled"], 0);
    EXPECT_EQ(Stacks(folder_ / "out.in-code.folded").LeafWeight("touch"), 100);
    EXPECT_LT(Stacks(folder_ / "out.in-code.folded").Total(),
              105); // the range may hold a neighbour
}

TEST_F(Events, KernelFramesGoOnTopOfTheUsers)
{
    NEED_SAMPLES("task-clock:uk");
    Run("works_in_the_kernel", {{"PMCSDK_EVENTS", "task-clock:uk"}});
    const json hottest = Json().at("functions").at(0);

    EXPECT_EQ(hottest.at("module"), "[kernel]");
    SKIP_UNLESS(ReadFile("/proc/kallsyms").find_first_not_of('0') < 8,
                "/proc/kallsyms hides its addresses");
    EXPECT_GT(stacks().Weight("vfs_read|ksys_read"), 100);
    EXPECT_GT(stacks().ShareUnder("vfs_read|ksys_read", "works_in_the_kernel"), 0.95);
}

TEST_F(Events, AWatchSaysWhoWritesAVariableUntilItMoves)
{
    NEED_SAMPLES("mem:0x1000/4:w");
    Run("watches_a_variable");
    const Stacks writes(folder_ / "out.guarded.folded");

    EXPECT_EQ(writes.LeafWeight("write_to"), 167);
    EXPECT_EQ(writes.Total(), 167);
    EXPECT_EQ(Row("events", "name", "guarded").at("unsampled"), 0);
    EXPECT_GT(writes.Weight("culprit"), 0);
    EXPECT_LE(writes.Weight("after_the_move"), 7);
}

TEST_F(Events, ABreakpointCanBeNamedAmongThem)
{
    NEED_SAMPLES("mem:0x1000/4:w");
    Run("names_a_breakpoint");
    EXPECT_EQ(stacks().LeafWeight("write_to"), 100);
}

// The samples of `cpu` fault in pages of their own meanwhile, which no scope may show.
TEST_F(Events, AScopeCountsExactlyItsOwnFaults)
{
    SKIP_UNLESS(!kSanitized, "a sanitizer faults in memory of its own");
    Run("counts_in_scopes", {{"PMCSDK_SCOPE_COUNTERS", "page-faults,context-switches,task-clock"},
                             {"PMCSDK_HZ", "5000"}});

    EXPECT_EQ(Counts({"outer", "touch"}).at("page-faults"), 3000);
    EXPECT_EQ(Counts({"outer", "spin"}).at("page-faults"), 0);
    EXPECT_EQ(Counts({"outer"}).at("page-faults"), 3000);
    EXPECT_EQ(Counts({"recursive"}).at("page-faults"), 10);
    EXPECT_GE(Counts({"sleep"}).at("context-switches"), 20);
    EXPECT_GT(Counts({"outer", "spin"}).at("task-clock"), 0);
    EXPECT_GE(Row("threads", "name", "counted").at("counters").at("page-faults"), 3010);
    EXPECT_GE(Row("threads", "name", "counted").at("counters").at("context-switches"), 20);
}

TEST_F(Events, ABoundaryIsOneReadAndASettingSkipsMostOfThem)
{
    Environment settings = {{"PMCSDK_SCOPE_COUNTERS", "page-faults,minor-faults,major-faults"},
                            {"PMCSDK_HZ", "1"}};

    Run("counts_a_pattern", settings);
    const double reads = Fact("reads");
    settings["PMCSDK_SCOPE_COUNTERS_EVERY"] = "10";
    Run("counts_a_pattern", settings);

    EXPECT_EQ(Row("scopes", "path", {"call"}).at("counted_calls"), 2000);
    // 200 of the calls that are measured should fault, give or take 13.
    EXPECT_NEAR(Counts({"call"}).at("page-faults").get<double>(), 20000, 7000);
    SKIP_UNLESS(reads >= 0, "this kernel does not count a thread's reads");
    EXPECT_NEAR(reads, 40000, 20);
    EXPECT_NEAR(Fact("reads"), 4000, 20);
}

TEST_F(Events, StopsAndStartsLeaveCountingThreadsUnharmed)
{
    Run("restarts_while_threads_count",
        {{"PMCSDK_SCOPE_COUNTERS", "page-faults,cycles?"}, {"PMCSDK_EVENTS", "cpu,page-faults"}});
    EXPECT_THAT(report().Paths(), ElementsAre("last"));
    EXPECT_EQ(Row("scopes", "path", {"last"}).at("counted_calls"), 1);
}

TEST_F(Events, AStopLeavesAStalledReaderItsDescriptorUntilItsThreadEnds)
{
    Run("stops_during_a_stalled_read", {{"PMCSDK_SCOPE_COUNTERS", "page-faults"}});
    EXPECT_EQ(Fact("kept"), 1);
    EXPECT_EQ(Fact("left"), 0);
}

TEST_F(Events, CountersThatTheHostClosesAreNotCountedAndItsFilesAreLeftAlone)
{
    Run("closes_the_counters",
        {{"PMCSDK_SCOPE_COUNTERS", "page-faults"}, {"PMCSDK_EVENTS", "page-faults/period=1/"}});
    EXPECT_TRUE(Counts({"after"}).at("page-faults").is_null());
    EXPECT_THAT(report().warnings, testing::Contains(HasSubstr("the program has closed")));
}

TEST_F(Events, HardwareGivesAScopeItsIpcAndSamplesItsCycles)
{
    NEED_SAMPLES("cycles");
    NEED_EVENTS("{cycles,instructions}");
    Run("computes_in_a_scope",
        {{"PMCSDK_SCOPE_COUNTERS", "cycles,instructions"}, {"PMCSDK_EVENTS", "cycles"}});
    EXPECT_THAT(Row("scopes", "path", {"compute"}).at("ipc").get<double>(),
                AllOf(testing::Gt(0.05), testing::Lt(12)));
    EXPECT_GT(stacks().ShareUnder(".*", "work"), 0.9);
}

TEST_F(EventsAnywhere, OneThatCannotWorkFailsTheStartUnlessItIsOptional)
{
    host_ = "tests/events/host";
    for (const std::string variable : {"PMCSDK_EVENTS", "PMCSDK_SCOPE_COUNTERS"}) {
        Run("fails_to_start", {{variable, "ppc7450::CYCLE"}});
        EXPECT_THAT(outcome_.out, AllOf(HasSubstr("'ppc7450::CYCLE'"), HasSubstr("add '?'")));
        Run("fails_to_start", {{variable, "page-fualts"}});
        EXPECT_THAT(outcome_.out, AllOf(HasSubstr(variable), HasSubstr("page-faults")));

        Run("computes_in_a_scope", {{variable, "ppc7450::CYCLE?"}});
        EXPECT_EQ(outcome_.err, "");
        EXPECT_GT(stacks().Weight("work"), 100);
        EXPECT_THAT(report().warnings, ElementsAre(HasSubstr("'ppc7450::CYCLE' not")));
    }
    Run("fails_to_start",
        {{"PMCSDK_EVENTS", "cpu,page-faults,minor-faults,major-faults,task-clock"}});
    EXPECT_THAT(outcome_.out, HasSubstr("at most 4"));
}

} // namespace
