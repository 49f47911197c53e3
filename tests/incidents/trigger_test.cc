// Incidents that are written while nobody watches.
#include "tests/incidents/incident.h"

using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Pair;
using testing::SizeIs;

namespace
{

class Trigger : public IncidentTest
{
protected:
    Now Provoke(const std::string &scenario, const std::string &rules)
    {
        Run(scenario, {{"PMCSDK_TRIGGERS", rules}});
        EXPECT_THAT(Incidents(), SizeIs(1));
        return Now(folder_ / "incident.1.json");
    }

    std::vector<std::string> Incidents() const { return folder_.Find("incident.*json"); }
};

TEST_F(Trigger, CatchesACallOnceWhileItStillHangs)
{
    const Now now = Provoke("hangs_in_a_request", "request>300ms");

    EXPECT_EQ(now.reason, "a call of 'request' has been open for over 300 ms");
    EXPECT_THAT(now["worker"].stack, Contains("hang"));
    EXPECT_GT(now["worker"].open_ms.at(0), 300);
    EXPECT_THAT(outcome_.err, AllOf(HasSubstr(now.reason), HasSubstr("incident.1.pmclog")));
    EXPECT_EQ(Report(folder_ / "incident.1.json").Calls("warm"), 1);

    const auto tells_it = AllOf(HasSubstr(now.reason), HasSubstr("warm_cache"),
                                HasSubstr("cache warm"), HasSubstr("tenant=acme"));

    EXPECT_THAT(Read("incident.1.txt"), tells_it);
    EXPECT_THAT(Tool({"report", "incident.1.pmclog"}).out, tells_it);
    EXPECT_EQ(report().Calls("warm"), 1) << "an incident takes nothing from the profile";
}

TEST_F(Trigger, CatchesASuspendedTask)
{
    EXPECT_THAT(Provoke("hangs_in_a_task", "request>100ms").tasks.at(0).scopes,
                ElementsAre("request"));
}

TEST_F(Trigger, CatchesADeadlock)
{
    NEED_GLIBC("musl's locks do not name their holders");
    const Now now = Provoke("deadlocks_unwatched", "deadlock");

    EXPECT_EQ(now.reason, "a deadlock of 2 threads");
    EXPECT_THAT(now.DeadlockSizes(), ElementsAre(Pair("pair", 2)));
}

TEST_F(Trigger, CatchesCpu)
{
    EXPECT_THAT(Provoke("burns_cpu", "cpu>1%").reason, HasSubstr("of a core"));
}

TEST_F(Trigger, CatchesGrowth)
{
    EXPECT_THAT(Provoke("grows", "rss>190M").reason, HasSubstr("which is over 190 MiB"));
}

TEST_F(Trigger, LeavesAHealthyHostAlone)
{
    Run("stays_healthy", {{"PMCSDK_TRIGGERS", "request>20s,cpu>90%,rss>90%,deadlock,crash"}});
    EXPECT_THAT(Incidents(), IsEmpty());
    EXPECT_THAT(report().warnings, IsEmpty());
}

TEST_F(Trigger, WorksInAForkedChild)
{
    Run("hangs_in_a_child",
        {{"PMCSDK_TRIGGERS", "request>100ms"}, {"PMCSDK_TRIGGER_OUTPUT", "incident.%p.json"}});
    ASSERT_THAT(Incidents(), SizeIs(1));
    EXPECT_THAT(Now(Incidents()[0]).threads, SizeIs(2));
}

TEST_F(Trigger, TakesTheHostsWordOnceAMinute)
{
    EXPECT_EQ(Provoke("asks_for_incidents", "").reason, "queue <b>full</b>\x1b[2J");
    EXPECT_THAT(Read("incident.1.txt") + outcome_.err, Not(HasSubstr("\x1b")));
}

TEST_F(Trigger, WritesAPageAndALogByDefault)
{
    defaults_.erase("PMCSDK_TRIGGER_OUTPUT");
    Run("asks_for_incidents");
    EXPECT_THAT(folder_.Find("pmcsdk\\..*"),
                ElementsAre(ContainsRegex("pmcsdk\\.[0-9]+\\.incident\\.1\\.html$"),
                            ContainsRegex("pmcsdk\\.[0-9]+\\.incident\\.1\\.pmclog$")));
}

TEST_F(Trigger, KeepsTheLatestTen)
{
    Run("asks_after_each_start", {{"PMCSDK_OUTPUT", ""}});
    EXPECT_THAT(folder_.Find("incident.*"), SizeIs(30));
    EXPECT_THAT(folder_.Find("incident\\.[12]\\..*"), IsEmpty());
}

TEST_F(Trigger, KeepsAsManyAsItIsTold)
{
    Run("asks_after_each_start", {{"PMCSDK_OUTPUT", ""}, {"PMCSDK_KEEP", "1"}});
    EXPECT_THAT(Incidents(), ElementsAre(folder_ / "incident.12.json"));
}

TEST_F(Trigger, NeverReplacesTheIncidentOfAnEarlierRun)
{
    WriteFile(folder_ / "incident.1.json", "earlier");
    Run("asks_for_incidents");
    EXPECT_EQ(Read("incident.1.json"), "earlier");
    EXPECT_THAT(Now(folder_ / "incident.2.json").reason, HasSubstr("queue"));
}

TEST_F(Trigger, AWrongRuleFailsTheStart)
{
    const Outcome outcome = RunIn(folder_, {Built(host_), "stays_healthy"},
                                  With({{"PMCSDK_TRIGGERS", "deadlock, request>fast"}}));

    EXPECT_EQ(outcome.status, 99);
    EXPECT_THAT(outcome.out, AllOf(HasSubstr("PMCSDK_TRIGGERS"), HasSubstr("'request>fast'")));
}

} // namespace
