// A crash leaves an incident, and then takes the course that it would have taken without us.
#include "tests/incidents/incident.h"

#include <csignal>

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::SizeIs;

namespace
{

class Crash : public IncidentTest
{
protected:
    int StatusOf(const std::string &scenario, const std::string &rules = "crash")
    {
        return RunIn(folder_,
                     {"sh", "-c", "ulimit -c 0; exec \"$@\"", "sh", Built(host_), scenario},
                     With({{"PMCSDK_TRIGGERS", rules}}))
            .status;
    }

    // The log is written first, and a busy machine may leave no time for the rest.
    Now Incident() const
    {
        Tool({"report", "-o", "read.json", "-o", "read.folded", "incident.1.pmclog"});
        return Now(folder_ / "read.json");
    }
};

struct Case {
    const char *scenario, *function;
    int status;
};

class EachCrash : public Crash, public testing::WithParamInterface<Case>
{
};

TEST_P(EachCrash, IsRecordedAndEndsAsItWould)
{
    const Case &crash = GetParam();

    SKIP_UNLESS((!kSanitized && !LIBC_IS_MUSL) || std::string(crash.function) != "damage_the_heap",
                "only glibc's allocator aborts for it");
    ASSERT_EQ(StatusOf(crash.scenario), crash.status);
    const Now now = Incident();
    const Activity crashed = now.In("crashed").at(0);

    EXPECT_THAT(now.reason, HasSubstr(crash.status == 128 + SIGABRT ? "SIGABRT" : "SIGSEGV"));
    EXPECT_THAT(crashed.stack, Contains(crash.function));
    EXPECT_THAT(crashed.scopes, ElementsAre("request"));
    EXPECT_THAT(crashed.labels, ElementsAre(Pair("tenant", "acme")));
    EXPECT_GT(Stacks(folder_ / "read.folded").Weight("warm_cache"), 0);
}

constexpr int kFault = 128 + SIGSEGV, kAbort = 128 + SIGABRT;

INSTANTIATE_TEST_SUITE_P(Of, EachCrash,
                         testing::Values(Case{"faults", "write_badly", kFault},
                                         Case{"calls_a_bad_pointer", "call_nothing", kFault},
                                         Case{"aborts", "give_up", kAbort},
                                         Case{"faults_with_signals_blocked", "write_badly", kFault},
                                         Case{"faults_in_two_threads", "write_badly", kFault},
                                         Case{"exits_during_a_crash", "write_badly", kFault},
                                         Case{"overflows_its_stack", "descend", kFault},
                                         Case{"overflows_a_threads_stack", "descend", kFault},
                                         Case{"aborts_inside_malloc", "damage_the_heap", kAbort},
                                         Case{"had_a_handler_first", "write_badly", 42},
                                         Case{"sets_a_handler_later", "write_badly", 42}),
                         [](const auto &crash) { return std::string(crash.param.scenario); });

TEST_F(Crash, IsLeftAloneUnlessAskedFor)
{
    EXPECT_EQ(StatusOf("faults", "deadlock"), kFault);
    EXPECT_THAT(folder_.Find("incident.*"), IsEmpty());
}

TEST_F(Crash, HoldsUpAHostThatRecoversOnlyOnce)
{
    EXPECT_EQ(StatusOf("recovers_from_faults"), 0);
    EXPECT_THAT(folder_.Find("incident.*pmclog"), SizeIs(1));
}

} // namespace
