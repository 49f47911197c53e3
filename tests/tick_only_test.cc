// Where timers alone could sample, no format claims a bound on the error of a share.
#include "tests/support/report.h"

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

namespace
{

class TickOnly : public HostTest
{
protected:
    // Leaves BACKEND.txt and BACKEND.pmclog.
    void Profile(const std::string &backend)
    {
        Run("known_split",
            {{"PMCSDK_BACKEND", backend},
             {"PMCSDK_OUTPUT", "out.json," + backend + ".txt," + backend + ".pmclog"}});
    }
};

TEST_F(TickOnly, ReportsLogsAndDiffsSayWhyTheErrorIsUnknown)
{
    const auto says_why = AllOf(HasSubstr("timers took the samples"), Not(HasSubstr("chance")));

    Profile("timer");
    EXPECT_THAT(ReadFile(folder_ / "timer.txt"), says_why);
    EXPECT_THAT(report().cpu.Text("caveat"), says_why);
    Tool({"report", "timer.pmclog", "-o", "again.pmclog"});
    EXPECT_THAT(Tool({"report", "again.pmclog"}).out, says_why);

    const std::string diff = Tool({"diff", "timer.pmclog", "again.pmclog"}).out;
    EXPECT_THAT(diff, says_why);
    EXPECT_THAT(diff, testing::ContainsRegex("\\+0.0% +-  noise "));
}

TEST_F(TickOnly, WithPerfGrantedTheBoundStands)
{
    NEED_PERF();
    Profile("auto");
    EXPECT_THAT(ReadFile(folder_ / "auto.txt"), HasSubstr("by chance a share is within"));
    EXPECT_TRUE(report().cpu.IsNull("caveat"));
    EXPECT_THAT(Tool({"diff", "auto.pmclog", "auto.pmclog"}).out,
                testing::ContainsRegex("\\+0.0% +[0-9.]+%  noise "));
}

} // namespace
