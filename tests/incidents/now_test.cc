// What a dump says of each thread: where it is, what it waits for, and who holds that.
#include "tests/incidents/incident.h"

#include <unistd.h>

using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Not;
using testing::Pair;

namespace
{

class NowTest : public IncidentTest
{
protected:
    Now Look(const std::string &scenario)
    {
        Run(scenario);
        return Now(folder_ / "now.json");
    }
};

void ExpectWait(const Now &now, const std::string &waiter, const std::string &kind,
                const std::string &holder = "")
{
    EXPECT_EQ(now[waiter].state, "blocked") << waiter;
    EXPECT_EQ(now[waiter].awaited, kind) << waiter;
    EXPECT_EQ(now[waiter].holder,
              holder.empty() || (LIBC_IS_MUSL && kind != "join") ? 0 : now[holder].tid)
        << waiter;
}

void ExpectHolders(const Now &now)
{
    for (const char *waiter : {"plain", "recursive", "robust"})
        ExpectWait(now, waiter, "mutex", "holder");
    ExpectWait(now, "inheriting", LIBC_IS_MUSL ? "" : "mutex", "holder");
    ExpectWait(now, "reader", "rwlock", "holder");
    ExpectWait(now, "writer", "rwlock", "holder");
    ExpectWait(now, "joiner", "join", "holder");
    ExpectWait(now, "after_readers", "rwlock");
    ExpectWait(now, "orphan", "mutex");
    for (const char *waiter : {"holder", "idle", "semaphore", "decoy"})
        ExpectWait(now, waiter, "");
    EXPECT_THAT(now["plain"].stack, IsSupersetOf({"run_errand", "lock"}));
    EXPECT_THAT(now.deadlocks, IsEmpty());
}

TEST_F(NowTest, NamesEachHolderThatCanBeKnownAndNoOther)
{
    const Now now = Look("waits_in_every_way");

    ExpectHolders(now);
    ExpectWait(now, "timed", "mutex", "holder");
    ExpectWait(now, "woken", "mutex", "waker");
    EXPECT_THAT(now["holder"].stack, IsSupersetOf({"run_errand", "hold_everything", "stay"}));
    EXPECT_THAT(now["holder"].lines, Contains(ContainsRegex("hangs\\.c:[0-9]+$")));
    EXPECT_THAT(now["holder"].scopes, ElementsAre("flush"));
    EXPECT_THAT(now["holder"].labels, ElementsAre(Pair("tenant", "acme")));
    if (LIBC_IS_MUSL) {
        EXPECT_THAT(Unwrapped(Read("now.threads")), HasSubstr("a mutex whose holder is unknown"));
        return;
    }
    EXPECT_THAT(Unwrapped(Read("now.threads")),
                AllOf(HasSubstr("waits for a mutex that holder " +
                                std::to_string(now["holder"].tid) + " holds"),
                      HasSubstr("whose holder is unknown, as readers are"),
                      HasSubstr("whose holder has ended")));
}

TEST_F(NowTest, SeesThreadsThatBlockedBeforeTheStart)
{
    ExpectHolders(Look("waits_before_the_start"));
}

TEST_F(NowTest, SeesThemAfterTheProcessDropsRoot)
{
    NEED_ROOT();
    NEED_NATIVE_BUILD();
    ExpectHolders(Look("waits_after_dropping_root"));
}

TEST_F(NowTest, KnowsTheLocksOfCxx)
{
    host_ = "tests/incidents/cxx_host";
    const Now now = Look("waits_for_standard_locks");

    ExpectWait(now, "mutex", "mutex", "holder");
    ExpectWait(now, "timed", "mutex", "holder");
    ExpectWait(now, "shared", "rwlock", "holder");
    EXPECT_THAT(now.threads, Contains(AllOf(testing::Field(&Activity::awaited, "join"),
                                            testing::Field(&Activity::holder, Not(0)))));
}

TEST_F(NowTest, FindsDeadlocksOfAnyLengthAndOnlyThose)
{
    NEED_GLIBC("musl's locks do not name their holders");
    const Now now = Look("deadlocks");

    EXPECT_THAT(now.DeadlockSizes(), ElementsAre(Pair("alone", 1), Pair("family", 2),
                                                 Pair("many", 40), Pair("pair", 2)));
    EXPECT_THAT(Unwrapped(Read("now.txt")),
                AllOf(HasSubstr("2 threads wait for one another, so none can ever go on"),
                      ContainsRegex("pair [0-9]+ waits in lock at hangs.c:[0-9]+ for a mutex that "
                                    "pair [0-9]+ holds"),
                      HasSubstr("for a mutex that it holds itself")));

    Tool({"report", "-o", "again.json", "now.pmclog"});
    EXPECT_EQ(Now(folder_ / "again.json").deadlocks, now.deadlocks);
}

TEST_F(NowTest, ShowsOpenCallsWithTheOldestFirst)
{
    const Now now = Look("leaves_calls_open");
    const Activity &oldest = now.threads.at(0);

    EXPECT_EQ(oldest.name, "oldest");
    EXPECT_THAT(oldest.scopes, ElementsAre("request", "query"));
    EXPECT_GT(oldest.open_ms.at(0), Fact("least_open_ms") * 0.99);
    EXPECT_LT(oldest.open_ms.at(0), Fact("most_open_ms") * 1.01);

    EXPECT_THAT(now["spinner"].state, testing::AnyOf("running", "runnable"));
    EXPECT_THAT(now["spinner"].scopes, ElementsAre("compute"));

    long tasks = 0;

    for (const Activity &task : now.tasks) {
        tasks += task.count;
        EXPECT_THAT(task.scopes, ElementsAre("fetch"));
    }
    EXPECT_EQ(tasks, 3);
    EXPECT_THAT(Unwrapped(Read("now.txt")), HasSubstr("and 20 more like it"));
    EXPECT_THAT(Read("now.metrics"),
                AllOf(ContainsRegex("pmcsdk_scope_open_calls\\{[^}]*\"request\"[^}]*\\} 21\n"),
                      ContainsRegex("pmcsdk_scope_open_calls\\{[^}]*\"fetch\"[^}]*\\} 3\n"),
                      ContainsRegex("pmcsdk_scope_open_calls\\{[^}]*parse\"[^}]*\\} 0\n"),
                      ContainsRegex("pmcsdk_scope_oldest_open_seconds\\{[^}]*\"request\"")));
}

TEST_F(NowTest, InventsNoDeadlockWhileThreadsComeAndGo)
{
    Run("is_looked_at_while_it_churns", {{"PMCSDK_TRIGGERS", "deadlock"}});
    EXPECT_THAT(Read("now.threads"), AllOf(HasSubstr("churn"), Not(HasSubstr("deadlock"))));
    EXPECT_THAT(folder_.Find("incident.*"), IsEmpty());
}

} // namespace
