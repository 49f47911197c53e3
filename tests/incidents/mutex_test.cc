// Who is blamed for a wait: the holder of a lock, or the place where a task was suspended.
#include "tests/incidents/incident.h"

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

namespace
{

using Blame = IncidentTest;

TEST_F(Blame, GoesToWhatTheHolderDidWithTheLock)
{
    NEED_GLIBC("musl's locks do not name their holders");
    Run("holds_in_two_ways", {{"PMCSDK_EVENTS", "cpu,mutex"}, {"PMCSDK_HZ", "500"}});
    const Stacks held = View("mutex");
    const double truth_ms = Fact("sleeping_ms") + Fact("computing_ms");
    const auto total = static_cast<double>(held.Total());

    EXPECT_NEAR(2 * total / truth_ms, 1, 0.25);
    EXPECT_NEAR(static_cast<double>(held.Weight("sleep_with_it")) / total,
                Fact("sleeping_ms") / truth_ms, 0.2);
    EXPECT_GT(held.Weight("compute_with_it"), 0);
    EXPECT_EQ(held.Weight("compute_without_it"), 0);
    EXPECT_EQ(held.Weight("wait_for_mutex"), 0);
    EXPECT_GE(View("mutex", {"out.pmclog", "--label", "tenant=acme", "--scope", "flush"}).Total(),
              held.Weight("sleep_with_it|compute_with_it"));
    EXPECT_THAT(MustRun(folder_, {"gzip", "-dc", "out.mutex.pb.gz"}).out,
                AllOf(HasSubstr("contentions"), HasSubstr("delay"), HasSubstr("sleep_with_it")));
}

TEST_F(Blame, ExplainsASlowCall)
{
    NEED_GLIBC("musl's locks do not name their holders");
    Run("makes_a_call_slow", {{"PMCSDK_EVENTS", "cpu,mutex"}, {"PMCSDK_SLOW", "request>50ms"}});
    const auto explains = ContainsRegex("waited [0-9.]+ m?s at contention.c:[0-9]+ for thread "
                                        "holder [0-9]+, which was in write_journal");

    EXPECT_THAT(Unwrapped(Read("out.txt")), explains);
    EXPECT_THAT(Unwrapped(Tool({"report", "out.pmclog"}).out), explains);
}

TEST_F(Blame, SaysThatMuslHidesHolders)
{
    Run("holds_in_two_ways", {{"PMCSDK_EVENTS", "cpu,mutex"}});
    EXPECT_EQ(Unwrapped(Read("out.txt")).find("musl's locks do not record") != std::string::npos,
              LIBC_IS_MUSL);
}

TEST_F(Blame, FindsNoneInAnIdlePool)
{
    Run("has_an_idle_pool", {{"PMCSDK_EVENTS", "wall,mutex"}});
    EXPECT_GT(View("wall").Weight("await_job"), 0);
    EXPECT_EQ(View("mutex").Total(), 0);
}

TEST_F(Blame, GoesToWhereATaskWasSuspended)
{
    Run("suspends_a_slow_call",
        {{"PMCSDK_EVENTS", "cpu,wall"}, {"PMCSDK_SLOW", "request>50ms"}, {"PMCSDK_HZ", "1000"}});
    const Stacks slow = View("wall", {"out.pmclog", "--scope", "request"});

    EXPECT_NEAR(static_cast<double>(slow.LeafWeight("\\[suspended\\]")) / Fact("suspended_ms"), 1,
                0.1);
    EXPECT_EQ(slow.ShareUnder("\\[suspended\\]", "await_reply"), 1);
    EXPECT_EQ(slow.Weight("run_other_tasks"), 0);
    EXPECT_THAT(Read("out.txt"), AllOf(HasSubstr("await_reply"), HasSubstr("[suspended]")));
}

} // namespace
