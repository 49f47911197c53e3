// The log of a running host, read back by the tool.
#include "tests/support/report.h"

#include <cmath>
#include <csignal>
#include <fcntl.h>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <sys/stat.h>
#include <unistd.h>

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

namespace
{

class Appending : public HostTest
{
protected:
    Appending()
    {
        host_ = "tests/log/host";
        defaults_["PMCSDK_OUTPUT"] = "out.pmclog";
    }

    // Writes out.folded and out.json, and returns what the tool said.
    std::string Read(Command arguments = {"out.pmclog"}) const
    {
        arguments.insert(arguments.begin(), {"report", "-o", "out.folded,out.json"});
        return Tool(arguments).err;
    }

    void ExpectBothHalves()
    {
        EXPECT_EQ(Read(), "");
        EXPECT_GT(stacks().Weight("early"), 100);
        EXPECT_GT(stacks().Weight("late"), 100);
        EXPECT_EQ(report().Calls("early"), 1);
    }
};

// A log keeps what the threads did at an earlier dump, and the last dump does not look at them.
std::string WithoutNow(std::string report)
{
    const size_t from = report.find("\n  \"now\":");

    if (from != std::string::npos)
        report.erase(from, report.find("\n  \"threads\":", from) - from);
    return report.substr(0, report.find("\nnow      "));
}

// The cap makes epochs as short as they get. A lower one could fold the total, and not the log.
TEST_F(Appending, GivesTheVeryReportsOfTheLastDump)
{
    for (const Environment &settings :
         {Environment{}, {{"STOP", "1"}}, {{"PMCSDK_MEMORY", "512K"}}}) {
        defaults_["PMCSDK_OUTPUT"] = "out.pmclog,live.txt,live.json,live.folded,live.html";
        Run("many_things", settings);
        EXPECT_EQ(Read({"out.pmclog", "-o", "out.txt"}), "");
        for (const std::string extension : {"txt", "json", "folded"})
            EXPECT_EQ(WithoutNow(ReadFile(folder_ / ("out." + extension))),
                      WithoutNow(ReadFile(folder_ / ("live." + extension))));
        EXPECT_THAT(ReadFile(folder_ / "out.txt"), testing::HasSubstr("\nnow      "));
        EXPECT_GT(report().Calls("request/parse"), 100);
    }
}

TEST_F(Appending, HasItsRecordsInTheOrderOfTime)
{
    Run("many_things");
    const auto lines = Split(Tool({"report", "--raw", "out.pmclog"}).out, '\n');

    ASSERT_GT(lines.size(), 200U);
    for (size_t i = 2; i < lines.size(); i++)
        ASSERT_LE(std::stod(lines[i - 1]), std::stod(lines[i])) << lines[i];
    EXPECT_THAT(lines, testing::Contains(testing::EndsWith("text=\"half way\"")));
    EXPECT_THAT(lines.back(), testing::EndsWith(" end"));
}

TEST_F(Appending, KeepsTheFunctionsAndScopesOfAProcessThatIsKilled)
{
    MustRun(folder_, {"cp", Built(host_), "doomed"});
    ASSERT_EQ(RunIn(folder_, {folder_ / "doomed", "is_killed"}, With({})).status, 128 + SIGKILL);
    unlink((folder_ / "doomed").c_str());

    EXPECT_THAT(Split(Read(), '\n'), ElementsAre(HasSubstr("was killed or still runs")));
    EXPECT_GT(stacks().Weight("early"), 100);
    EXPECT_EQ(report().Calls("early"), 1);
    EXPECT_THAT(report().warnings, ElementsAre(HasSubstr("cut short")));
}

TEST_F(Appending, ARestartKeepsTheLogBefore)
{
    Run("forks_workers");
    const std::string before = ReadFile(folder_ / "out.pmclog");

    Run("resets");
    EXPECT_EQ(ReadFile(folder_ / "out.pmclog.old"), before);
}

TEST_F(Appending, AResetBeginsItAgain)
{
    Run("resets");
    EXPECT_EQ(Read(), "");
    EXPECT_THAT(report().Paths(), ElementsAre("late"));
    EXPECT_EQ(stacks().Weight("early"), 0);
}

TEST_F(Appending, CatchesUpAfterAFullDisk)
{
    Run("fills_the_disk");
    ExpectBothHalves();
    EXPECT_EQ(report().Calls("late"), 2);
    EXPECT_THAT(report().warnings, ElementsAre(HasSubstr("File too large")));
}

TEST_F(Appending, BeginsAgainFromTheTotalsIfSomeoneEmptiesIt)
{
    for (const char *scenario : {"has_its_log_emptied", "has_its_log_emptied_at_the_end"}) {
        Run(scenario);
        ExpectBothHalves();
    }
}

TEST_F(Appending, GoesOnIfAForkHandlerClosesAWindow)
{
    Run("closes_a_window_in_a_fork_handler");
    ExpectBothHalves();
}

TEST_F(Appending, PastItsLimitKeepsEveryTotalAndTheLatestTimes)
{
    Run("outgrows_its_limit", {{"PMCSDK_LOG_LIMIT", "256K"}});
    ExpectBothHalves();
    EXPECT_EQ(report().Calls("request"), Fact("calls"));
    EXPECT_EQ(report().top["processes"], 1);
    EXPECT_LT(Fact("largest_kib"), 512);
    EXPECT_EQ(std::filesystem::status(folder_ / "out.pmclog").permissions(),
              static_cast<std::filesystem::perms>(0640));
    EXPECT_THAT(folder_.Find("\\.pmcsdk.*"), IsEmpty());
    Read({"out.pmclog", "-o", "out.trace.json"});
    EXPECT_THAT(
        ReadFile(folder_ / "out.trace.json"),
        testing::AllOf(HasSubstr("the last"), HasSubstr("xxx"), Not(HasSubstr("\"early\""))));
}

TEST_F(Appending, PastItsLimitBeginsAgainFromTheTotalsIfItCannotBeReplaced)
{
    Run("outgrows_its_limit",
        {{"PMCSDK_LOG_LIMIT", "256K"}, {"MOVE", "1"}, {"PMCSDK_MEMORY", "2M"}});
    EXPECT_EQ(Read({"moved.pmclog"}), "");
    EXPECT_EQ(report().Calls("request"), Fact("calls"));
    EXPECT_GT(stacks().Weight("early"), 100);
}

TEST_F(Appending, UnderRecordGoesOnAfterAStopAndAStart)
{
    for (const char *outputs : {"out.json", "out.pmclog,out.json", "out.%p.json"}) {
        Tool({"record", "-o", outputs, "--", Built(host_), "stops_and_starts_again"});
        const std::string path = folder_.Find("out.*json").at(0);
        const Report found(path);

        EXPECT_THAT(found.Paths(), ElementsAre("early", "late")) << outputs;
        EXPECT_EQ(found.Calls("early"), 1) << outputs;
        EXPECT_EQ(found.top["processes"], 1) << outputs;
        unlink(path.c_str());
    }
}

TEST_F(Appending, GoesOnBesideAFullStderrAndKeepsTheWarning)
{
    Run("has_a_full_stderr");
    ExpectBothHalves();
    EXPECT_THAT(report().warnings, ElementsAre(HasSubstr("uses SIGUSR2 itself")));
}

TEST_F(Appending, FollowsALinkAndKeepsTheOlderLogBesideItsTarget)
{
    WriteFile(folder_ / "real", "older");
    std::filesystem::create_symlink("real", folder_ / "out.pmclog");
    Run("has_its_log_emptied");
    ExpectBothHalves();
    EXPECT_TRUE(std::filesystem::is_symlink(folder_ / "out.pmclog"));
    EXPECT_EQ(ReadFile(folder_ / "real.old"), "older");
}

// The reader would leave if the FIFO were closed while our threads stand aside.
TEST_F(Appending, StreamsIntoAFifoWithoutABreak)
{
    const std::string fifo = folder_ / "fifo.pmclog";
    ASSERT_EQ(mkfifo(fifo.c_str(), 0600), 0);
    const int until_cat_opens = open(fifo.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    Process reader(folder_, {"sh", "-c", "exec cat fifo.pmclog >out.pmclog"});

    ASSERT_TRUE(Eventually([&] {
        const std::string process = "/proc/" + std::to_string(reader.pid());
        return ReadFile(process + "/stat").find("(cat) S") != std::string::npos;
    }));
    Run("needs_a_lone_thread", {{"PMCSDK_OUTPUT", fifo}});
    EXPECT_EQ(reader.Wait().status, 0);
    close(until_cat_opens);
    ExpectBothHalves();
}

TEST_F(Appending, AFifoThatNobodyReadsIsAnErrorAndNoHang)
{
    ASSERT_EQ(mkfifo((folder_ / "out.pmclog").c_str(), 0600), 0);
    Run("cannot_start");
    EXPECT_THAT(outcome_.out, HasSubstr("nobody has it open for reading"));

    const int idle = open((folder_ / "out.pmclog").c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    Run("floods_its_reader");
    close(idle);
}

TEST_F(Appending, AWorkerThatCannotWriteItsLogSaysSoAtOnce)
{
    Run("forks_a_worker_without_a_folder", {{"PMCSDK_OUTPUT", "logs/out.pmclog"}});
    const std::string log = "out." + std::to_string(std::lround(Fact("worker"))) + ".pmclog";
    EXPECT_THAT(outcome_.err, HasSubstr(log + "': No such file"));
}

TEST_F(Appending, HoldsNoDescriptorOfTheHostsAndLosesNoneToIt)
{
    Run("closes_every_descriptor", {{"PMCSDK_BACKEND", "timer"}});
    ExpectBothHalves();
}

TEST_F(Appending, GoesOnAfterTheHostDropsItsUid)
{
    NEED_ROOT();
    SKIP_UNLESS(!kSanitized, "LeakSanitizer cannot look at a process that has dropped its uid");
    Run("drops_its_uid");
    ExpectBothHalves();
}

TEST_F(Appending, StandsAsideForACallThatNeedsALoneThread)
{
    Run("needs_a_lone_thread");
    ExpectBothHalves();
}

TEST_F(Appending, LetsTheProcessEndWithItsLastThread)
{
    SKIP_UNLESS(!kSanitized, "a sanitizer has threads of its own");
    Run("ends_main_first");
    EXPECT_EQ(outcome_.out, "buffered");
    ExpectBothHalves();
}

TEST_F(Appending, GivesEachBusyChildALogThatMergesWithTheRest)
{
    Run("forks_workers");
    const Command logs = folder_.Find(".*\\.pmclog");

    ASSERT_THAT(logs.size(), testing::AnyOf(3U, 4U)); // the idle child may have had a sample
    EXPECT_EQ(Read(logs), "");
    EXPECT_EQ(report().Calls("late"), 2);
    EXPECT_EQ(report().Calls("early"), 1);
}

TEST_F(Appending, CountsTheMarksThatItCouldNotKeep)
{
    Run("makes_many_marks");
    Read({"out.pmclog", "-o", "out.trace.json"});
    const auto trace = nlohmann::json::parse(ReadFile(folder_ / "out.trace.json"));
    std::vector<std::string> marks;

    for (const auto &event : trace.at("traceEvents"))
        if (event.value("cat", "") == "mark")
            marks.push_back(event.at("name"));
    const auto warnings = report().warnings;
    EXPECT_EQ(marks.size() + (warnings.empty() ? 0 : std::stoul(warnings.at(0))), 100001U);
    ASSERT_GT(marks.size(), 10000U);
    EXPECT_EQ(marks.back().size(), 1022U);
    EXPECT_EQ(marks[marks.size() - 2], "mark 99999");
}

TEST_F(Appending, AOneOffDumpHoldsTheTotalsAndATimelineTheRecent)
{
    Run("many_things", {{"PMCSDK_OUTPUT", "live.trace.json,live.json"}});
    const auto trace = nlohmann::json::parse(ReadFile(folder_ / "live.trace.json"));

    EXPECT_EQ(trace.at("otherData").at("samples"), Report(folder_ / "live.json").cpu["samples"]);
    EXPECT_THAT(trace.dump(), HasSubstr("\"half way\""));
    EXPECT_THAT(folder_.Find(".*pmclog.*"), IsEmpty());
}

TEST_F(Appending, UsersTextStaysTextInEveryFormat)
{
    Run("has_hostile_names");
    Read({"out.pmclog", "-o", "out.txt,out.trace.json,out.html"});

    EXPECT_THAT(report().Paths(), ElementsAre("\"</script>;\n\033[2J\\xff"));
    EXPECT_THAT(nlohmann::json::parse(ReadFile(folder_ / "out.trace.json")).dump(),
                HasSubstr("</script>;\\n"));
    for (const std::string &text :
         {ReadFile(folder_ / "out.txt"), Tool({"report", "--raw", "out.pmclog"}).out,
          Tool({"diff", "out.pmclog", "out.pmclog"}).out}) {
        EXPECT_THAT(text, HasSubstr("2J\\"));
        EXPECT_EQ(text.find_first_of("\033\xff"), std::string::npos);
    }
    EXPECT_THAT(ReadFile(folder_ / "out.html"), Not(HasSubstr("</script>;")));
}

} // namespace
