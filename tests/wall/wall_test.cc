// The `wall` event in whole programs. Each split is held against what the program itself measured.
#include "tests/support/report.h"

#include <nlohmann/json.hpp>
#include <sched.h>
#include <unistd.h>

namespace
{

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class Wall : public HostTest
{
protected:
    void SetUp() override
    {
        SKIP_UNLESS(Exists("/proc/self/syscall"), "this kernel has no /proc/self/syscall");
        host_ = "tests/wall/host";
        defaults_["PMCSDK_EVENTS"] = "wall";
    }

    // At 1000 Hz, a folded stack's weight is in milliseconds. These leave out the wait for a CPU.
    static double Ms(const Stacks &stacks, const std::string &frame)
    {
        return double(stacks.Weight(frame)) - RunnableMs(stacks, frame);
    }

    static double RunnableMs(const Stacks &stacks, const std::string &frame)
    {
        const double all = double(stacks.Weight(frame));
        return all != 0 ? all * stacks.ShareUnder(frame, "\\[runnable\\]") : 0;
    }

    // The scenario has slept for 200 ms there. No look may have come soon enough to see the start.
    void ExpectWaitIn(const std::string &frame, const std::string &file = "out.folded") const
    {
        const Stacks found(folder_ / file);

        EXPECT_GT(Ms(found, frame), 150) << ReadFile(folder_ / file);
        EXPECT_EQ(found.ShareUnder(frame, "\\[truncated\\]"), 0);
    }

    void ExpectOnlyTheRawWaitToLackItsStack() const
    {
        ExpectWaitIn("waits_afterwards");
        ExpectWaitIn("comes_late");
        EXPECT_GT(stacks().LeafWeight("\\[waiting\\]"), 150);
        EXPECT_THAT(report().warnings, Contains(HasSubstr("not dumpable")));
    }

    // Time that a hypervisor took from a running thread is on none of its clocks, so it may show in
    // the function that was running or in the thread's waits. The scenario measures it.
    void ExpectNearFact(double found_ms, const std::string &fact, double tolerance_ms) const
    {
        EXPECT_GT(found_ms, Fact(fact) - tolerance_ms) << outcome_.out;
        EXPECT_LT(found_ms, Fact(fact) + Fact("stolen_ms") + tolerance_ms) << outcome_.out;
    }

    nlohmann::json Json(const std::string &file = "out.json") const
    {
        return nlohmann::json::parse(ReadFile(folder_ / file));
    }
};

#define NEED_DELAYS()                                                                              \
    SKIP_UNLESS(Exists("/proc/self/schedstat"), "this kernel does not count the wait for a CPU")

// ---- Stacks ----

class WallStacks : public Wall, public testing::WithParamInterface<const char *>
{
};
INSTANTIATE_TEST_SUITE_P(Built, WallStacks,
                         testing::Values("plain", "frame_pointers", "hardened", "unoptimized"),
                         [](const auto &style) { return std::string(style.param); });

TEST_P(WallStacks, AreWholeAndTrueInEveryKindOfWait)
{
    const std::string thread = "([^[;]+;)+waiter;"; // and not [truncated]
    const std::string lock = "_*(interceptor_)?pthread_mutex_(timed)?lock.*";
    const std::string expected[] = {
        thread + "in_mutex;" + lock,
        thread + "in_condition;.*pthread_cond_(timed)?wait.*",
        thread + "in_nanosleep;.*nanosleep.*",
        thread + "in_poll;.*poll.*",
        thread + "in_epoll;.*epoll_p?wait.*",
        thread + "in_read;.*read.*",
        thread + "over_litter;with_buffer;" + lock,
        // AddressSanitizer realigns that frame, and its prologue then tells no size.
        (kSanitized ? ".*;with_alloca;" : thread + "over_litter_with_alloca;with_alloca;") + lock,
        thread + "by_tail_call;(jumps;)?in_mutex;" + lock,
        thread + "in_handler;.*;on_signal;in_read;.*",
        "[^[;]*;fiber;in_read;.*",
    };

    host_ = std::string("tests/wall/") + GetParam();
    Run("waits_everywhere");
    const Stacks found = stacks();
    for (const std::string &pattern : expected) {
        long ms = 0;

        for (const Stacks::Row &row : found.rows()) {
            std::string joined;
            for (const std::string &frame : row.frames)
                joined += (joined.empty() ? "" : ";") + frame;
            ms += Matches(joined, pattern) ? row.weight : 0;
        }
        EXPECT_GT(ms, 200) << pattern;
    }
    EXPECT_FALSE(HasFailure()) << ReadFile(folder_ / "out.folded");
}

TEST_F(Wall, ReadsOnlyTrueStacksWhileTheyAreUnmapped)
{
    Run("unmaps_its_stacks", {{"PMCSDK_HZ", "5000"}});
    const Stacks found = stacks();
    long waits = 0;

    for (const Stacks::Row &row : found.rows()) {
        // On i386 it is not the leaf: the vDSO makes the system call.
        if (!testing::Matches(testing::Contains(testing::HasSubstr("nanosleep")))(row.frames))
            continue;
        waits += row.weight;
        EXPECT_EQ(std::count(row.frames.begin(), row.frames.end(), "naps_deep"), 11)
            << testing::PrintToString(row.frames);
    }
    EXPECT_GT(waits, 0);
}

// ---- Splits ----

TEST_F(Wall, ShowsAThreadThatSleeps60AndComputes40)
{
    NEED_DELAYS();
    const double period_ms = 1000.0 / 99;

    Run("sleeps_and_computes", {{"PMCSDK_HZ", "99"}});
    const Stacks found = stacks();
    const double points = Fact("elapsed_ms") / 100;
    ExpectNearFact(Ms(found, "first_wait") * period_ms, "first_ms", 3 * points);
    ExpectNearFact(Ms(found, "computes") * period_ms, "cpu_ms", 3 * points);
    EXPECT_EQ(Fact("interruptions"), 0);
}

TEST_F(Wall, GivesRunningTimeToBothEvents)
{
    NEED_DELAYS();
    Run("sleeps_and_computes_quickly", {{"PMCSDK_EVENTS", "wall,cpu"}});
    const Stacks found = stacks();
    const double points = Fact("elapsed_ms") / 100;
    const double cpu_ms = double(Json()["events"][1]["sampled"]) / 1e6;

    EXPECT_NEAR(Ms(found, "cycles"), Fact("first_ms") + Fact("stolen_ms") + cpu_ms, 3 * points);
    EXPECT_GT(Ms(found, "computes"), cpu_ms / 2);
    EXPECT_EQ(Fact("interruptions"), 0);
}

// The four threads fall into step, so a round counts as one look. A busy machine leaves some 300 a
// second, and in 6 s they make a share of a quarter uncertain by one point.
TEST_F(Wall, TellsApartTwoWaitsThatAreShorterThanItsPeriod)
{
    cpu_set_t cpus;

    NEED_DELAYS();
    SKIP_UNLESS(sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) > 1,
                "this machine has only one CPU");
    Run("wakes_often");
    const Stacks found = stacks();
    const double first = Ms(found, "first_wait"), second = Ms(found, "second_wait");

    EXPECT_NEAR(second / (first + second),
                Fact("second_ms") / (Fact("first_ms") + Fact("second_ms")), 0.05);
}

TEST_F(Wall, ShowsTheWaitForACpuWhereTheThreadWasWorking)
{
    NEED_DELAYS();
    Run("shares_one_cpu");
    const Stacks found = stacks();
    const double points = Fact("elapsed_ms") / 100;
    const double others = RunnableMs(found, "main");

    EXPECT_NEAR(double(found.LeafWeight("\\[runnable\\]")) - others, Fact("queued_ms"),
                10 * points);
    EXPECT_GT(RunnableMs(found, "computes"), Fact("queued_ms") / 2);
    EXPECT_LT(Ms(found, "first_wait"), 3 * 20 + 3 * points);
}

TEST_F(Wall, FollowsALongIdleThreadThatGetsBusy)
{
    NEED_DELAYS();
    Run("gets_busy_among_idlers");
    const Stacks found = stacks();
    const double points = (Fact("first_ms") + Fact("elapsed_ms")) / 100;

    ExpectNearFact(Ms(found, "first_wait"), "first_ms", 8 * points);
    ExpectNearFact(Ms(found, "second_wait"), "second_ms", 8 * points);
    ExpectNearFact(Ms(found, "computes"), "cpu_ms", 3 * points);
}

TEST_F(Wall, GivesASlowCallItsOwnWaitAndNoOther)
{
    Run("has_a_slow_call_among_idlers", {{"PMCSDK_SLOW", "request>20ms"}, {"PMCSDK_HZ", "99"}});
    const nlohmann::json calls = Json().at("slow_calls");
    double ms = 0;

    ASSERT_EQ(calls.size(), 1U);
    for (const nlohmann::json &stack : calls[0].at("stacks")) {
        const std::string frames = stack.at("frames").dump();

        EXPECT_THAT(frames, Not(HasSubstr("first_wait")));
        if (frames.find("second_wait") != std::string::npos ||
            frames.find("[runnable]") != std::string::npos)
            ms += double(stack.at("sampled_ns")) / 1e6;
    }
    EXPECT_LE(ms, Fact("request_ms") + 1);
    EXPECT_GE(ms, 140);
    EXPECT_EQ(Json()["labels"][0]["value"], "acme");
    EXPECT_GE(double(Json()["labels"][0]["sampled"]["wall"]), 140e6);
}

// ---- Totals ----

TEST_F(Wall, IsUpToDateInEachDumpAndBeginsAgainAtAReset)
{
    Run("dumps_and_resets", {{"PMCSDK_HZ", "99"}});
    for (const std::string dump : {"1", "2"}) {
        const Report found(folder_ / (dump + ".json"));
        int idlers = 0;

        for (const Record &thread : found.threads) {
            if (thread.Text("name") != "idler")
                continue;
            idlers++;
            EXPECT_GE(thread["sampled_ns"] / 1e6, Fact("least_" + dump));
            EXPECT_LE((thread["sampled_ns"] + thread["unsampled_ns"]) / 1e6, Fact("most_" + dump));
            EXPECT_LE(thread["samples"], 4);
        }
        EXPECT_EQ(idlers, 10);
    }
}

TEST_F(Wall, AccountsForThreadsThatNoLookFinds)
{
    Run("has_brief_threads", {{"PMCSDK_HZ", "99"}});
    const Stacks found = stacks();
    const double ms = double(found.Weight("lives_briefly") + found.LeafWeight("\\[runnable\\]"));

    EXPECT_GT(found.LeafWeight("\\[unsampled\\]"), 0);
    EXPECT_GT(ms * 1000 / 99, Fact("elapsed_ms") * 0.9);
}

TEST_F(Wall, RefusesWhatItCannotDo)
{
    const std::pair<Environment, const char *> cases[] = {
        {{{"PMCSDK_EVENTS", "wall:u"}}, "no modifier"},
        {{{"PMCSDK_EVENTS", "wall/freq=10/"}}, "PMCSDK_HZ sets its rate"},
        {{{"PMCSDK_EVENTS", "wall,WALL"}}, "named twice"},
        {{{"PMCSDK_SCOPE_COUNTERS", "wall"}}, "only for sampling"}};

    for (const auto &[settings, cause] : cases)
        EXPECT_THAT(RunIn(folder_, {Built(host_), "unshares"}, settings).out, HasSubstr(cause));
}

// ---- Hazards ----

TEST_F(Wall, UsesNoneOfTheHostsDescriptors)
{
    Run("has_more_threads_than_descriptors", {{"PMCSDK_BACKEND", "timer"}});
    EXPECT_LE(Fact("descriptors"), 1); // that the service thread has open for a moment
    ExpectWaitIn("waits_afterwards");
    EXPECT_EQ(stacks().LeafWeight("\\[waiting\\]"), 0);
    EXPECT_GT(stacks().Weight("idles"), 1000 * 200);
}

TEST_F(Wall, HoldsNoneOfTheHostsFilesOpen)
{
    Run("closes_its_standard_input");
    ExpectWaitIn("waits_afterwards");
}

TEST_F(Wall, NeedsNoPrivilege)
{
    Run("is_an_ordinary_user", {{"PMCSDK_BACKEND", "timer"}});
    ExpectWaitIn("waits_afterwards");
    ExpectWaitIn("waits_by_a_raw_call");
    EXPECT_THAT(report().warnings, Not(Contains(HasSubstr("no stack"))));
}

TEST_F(Wall, KeepsItsStacksAfterTheIdsAreDropped)
{
    NEED_ROOT();
    SKIP_UNLESS(ReadFile("/proc/sys/fs/suid_dumpable") != "1\n", "every process is dumpable here");
    for (const char *scenario : {"drops_its_ids", "drops_its_ids_and_keeps_a_capability"}) {
        SCOPED_TRACE(scenario);
        Run(scenario);
        ExpectOnlyTheRawWaitToLackItsStack();
    }
}

TEST_F(Wall, ShowsARawWaitUnderItsScopeOnceTheHostIsNotDumpable)
{
    Run("stops_being_dumpable", {{"PMCSDK_OUTPUT", "out.folded,out.json,out.pmclog"}});
    ExpectOnlyTheRawWaitToLackItsStack();
    Tool({"report", "out.pmclog", "--scope", "raw", "-o", "out.folded"});
    EXPECT_GT(stacks().LeafWeight("\\[waiting\\]"), 150);
}

TEST_F(Wall, FindsStacksAgainOnceTheHostIsDumpable)
{
    Run("becomes_dumpable_again");
    ExpectOnlyTheRawWaitToLackItsStack();
    ExpectWaitIn("waits_by_a_raw_call");
}

TEST_F(Wall, LivesUnderSeccompFilters)
{
    Run("is_killed_for_reading_memory");
    ExpectWaitIn("waits_afterwards");

    Run("may_not_leave_its_descriptors");
    ExpectWaitIn("comes_late");
    EXPECT_THAT(report().warnings, Contains(HasSubstr("close_range")));
}

TEST_F(Wall, GivesAForkedChildItsOwnWaits)
{
    SKIP_UNLESS(!kSanitized, "under a sanitizer, the child of a host with threads is not profiled");
    Run("forks");
    const std::vector<std::string> children = folder_.Find("out\\.[0-9]+\\.folded");

    ASSERT_EQ(children.size(), 1U);
    ExpectWaitIn("waits_afterwards", children[0].substr(folder_.path().size() + 1));
    EXPECT_EQ(Stacks(children[0]).Weight("idles"), 0);
    EXPECT_EQ(stacks().Weight("waits_afterwards"), 0);
    ExpectWaitIn("idles");
}

TEST_F(Wall, GoesOnAfterAnExecARestartAndAnUnshare)
{
    for (const char *scenario : {"executes_itself", "stops_and_starts", "unshares"}) {
        SCOPED_TRACE(scenario);
        Run(scenario);
        ExpectWaitIn("waits_afterwards");
        EXPECT_THAT(report().warnings, IsEmpty());
    }
}

TEST_F(Wall, LetsTheProcessEndAfterMain)
{
    Run("ends_main_first");
    EXPECT_GT(report().cpu["sampled"], 150e6);
    EXPECT_EQ(stacks().LeafWeight("\\[waiting\\]"), 0);
}

} // namespace
