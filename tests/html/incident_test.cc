// The page of an incident, and what the threads are doing in that of a dump.
#include "tests/html/page.h"

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

namespace
{

class IncidentPage : public PageTest
{
protected:
    void OpenThatOf(const std::string &scenario, const std::string &rules)
    {
        const Folder folder;

        MustRun(folder, {Built("tests/incidents/host"), scenario},
                {{"PMCSDK_TRIGGERS", rules},
                 {"PMCSDK_HZ", "1000"},
                 {"PMCSDK_TRIGGER_OUTPUT", "incident.%n.html,incident.%n.json"}});
        Open(ReadFile(folder / "incident.1.html"));
    }
};

TEST_F(IncidentPage, ExplainsADeadlockAndShowsTheHolder)
{
    OpenThatOf("deadlocks_unwatched", "deadlock");

    EXPECT_THAT(TextsOf(".alarm"), AllOf(Contains("Incident a deadlock of 2 threads"),
                                         Contains(HasSubstr("waits in lock at hangs.c:"))));
    Click(Card("Now") + ".link", "pair");
    EXPECT_THAT(TextOf(".activity"), AllOf(HasSubstr("for a mutex that pair"),
                                           HasSubstr(", blocked"), HasSubstr("lock < close_ring")));
    EXPECT_THAT(TextsOf("nav button"), AllOf(Contains("Now"), Not(Contains("Allocations"))));
}

TEST_F(IncidentPage, NarrowsTheFlameGraphToAStretchOfTime)
{
    OpenThatOf("hangs_in_a_request", "request>1s");

    EXPECT_THAT(TextsOf(".time-axis .counts li"), Contains(HasSubstr("cache warm")));
    EXPECT_THAT(Column("Now", "Scope"), Contains("request"));
    Click(Card("Before the incident") + "button", "First");
    const std::string early = Status();

    EXPECT_THAT(TextsOf(".time-axis .legend li"), Contains("spin"));
    Click(Card("Before the incident") + "button", "Last");
    EXPECT_NE(Status(), early);
}

TEST_F(IncidentPage, KeepsAReasonAsText)
{
    OpenThatOf("asks_for_incidents", "");

    EXPECT_THAT(TextOf(".alarm"), HasSubstr("queue <b>full</b>"));
    EXPECT_THAT(TextsOf(".alarm b + b"), IsEmpty());
}

} // namespace
