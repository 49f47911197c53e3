// pmcsdk report and pmcsdk diff, as people call them.
#include "tests/log/logs.h"

#include <fstream>
#include <utility>

using testing::ElementsAre;
using testing::HasSubstr;

namespace
{

// Parses for `parse_ms`, and then replies for a second.
std::string LogOf(unsigned parse_ms)
{
    MadeLog log;

    log.Samples(log.Stack({"main", "parse"}), parse_ms);
    log.Stretch();
    log.Samples(log.Stack({"main", "reply"}), 1000);
    log.Stretch();
    log.Thread(42, "main", 1, parse_ms + 1000);
    return log.Closed();
}

class Tool : public testing::Test
{
protected:
    Tool()
    {
        WriteFile(folder_ / "a.pmclog", LogOf(1000));
        WriteFile(folder_ / "b.pmclog", LogOf(1500));
    }

    // The script calls the tool as `pmcsdk`.
    Outcome Shell(const std::string &script) const
    {
        std::string tool;

        for (const std::string &word : Launched({Built("src/cli/pmcsdk")}))
            tool += " '" + word + "'";
        WriteFile(folder_ / "pmcsdk", "#!/bin/sh\nexec" + tool + " \"$@\"\n");
        return RunIn(folder_, {"sh", "-c", "chmod +x pmcsdk; PATH=.:$PATH; " + script});
    }

    std::string Folded(const std::string &arguments) const
    {
        const Outcome outcome =
            Shell("pmcsdk report -o out.folded " + arguments + " && cat out.folded");

        EXPECT_EQ(outcome.status, 0) << arguments << outcome.err;
        return outcome.out;
    }

    Folder folder_;
};

TEST_F(Tool, PrintsTextUnlessToldOtherwiseAndMakesEveryFormat)
{
    EXPECT_THAT(Shell("pmcsdk report a.pmclog b.pmclog").out,
                testing::ContainsRegex("shop \\(pid 42\\) and 1 more.* 55.6% +55.6% +parse"));
    EXPECT_EQ(Shell("pmcsdk report a.pmclog -o o.txt,o.HTML -o "
                    "o.json,o.folded,o.pb.gz,o.trace.json,o.%p.pmclog")
                  .status,
              0);
    EXPECT_EQ(folder_.Find("o\\..*").size(), 7U);
    EXPECT_EQ(Folded("o.42.pmclog"), Folded("a.pmclog"));
}

TEST_F(Tool, ReadsGzippedLogsAndPipes)
{
    Shell("gzip -k a.pmclog");
    EXPECT_EQ(Folded("a.pmclog.gz"), "main;parse 1000\nmain;reply 1000\n");
    EXPECT_THAT(Shell("cat a.pmclog b.pmclog | pmcsdk report -").out, HasSubstr("4500 at 1000 Hz"));
}

// The log begins at 2027-01-15 08:00:00 UTC, and its first sample is a millisecond later.
TEST_F(Tool, TakesTimesAsPeopleTypeThem)
{
    for (const std::string from :
         {"1.5", "1.5s", "' 1500 ms '", "+1S500MS", "0.025min", "-0.5s", "'2027-01-15 08:00:01.5'",
          "2027-01-15T08:00:01.500Z", "2027-01-15T09:00:01.5+01:00", "'2027-01-15 08:00:01.5 UTC'",
          "@1800000001.5", "1800000001.5"})
        EXPECT_EQ(Folded("a.pmclog --from " + from), "main;reply 501\n") << from;
    EXPECT_EQ(Folded("a.pmclog --from 0.9 --to -900ms"), "main;parse 101\nmain;reply 99\n");
}

TEST_F(Tool, AFlawedLogGetsOneLine)
{
    std::string damaged = LogOf(1000);

    damaged[damaged.size() / 2] ^= 1;
    WriteFile(folder_ / "damaged", damaged);
    WriteFile(folder_ / "newer", Header(2) + "anything");
    WriteFile(folder_ / "cut", damaged.substr(0, damaged.size() / 4));
    WriteFile(folder_ / "empty", "");
    const std::tuple<const char *, int, const char *, bool> cases[] = {
        {"missing", 1, "cannot open 'missing': No such file", false},
        {"empty", 1, "'empty' is empty", false},
        {".", 1, "Is a directory", false},
        {"/etc/passwd", 1, "is not a .pmclog", false},
        {"newer", 1, "'newer' is a log of version 2", false},
        {"damaged", 1, "'damaged' is damaged at byte", true},
        {"a.pmclog missing", 1, "'missing'", true},
        {"cut", 0, "'cut' is cut short", true}};

    for (const auto &[logs, status, message, has_report] : cases) {
        for (const std::string command : {"report ", "report --raw "}) {
            const Outcome outcome = Shell("pmcsdk " + command + logs);

            EXPECT_EQ(outcome.status, status) << logs;
            EXPECT_THAT(Split(outcome.err, '\n'), ElementsAre(HasSubstr(message)));
            EXPECT_EQ(outcome.out.find("parse") != std::string::npos, has_report) << logs;
        }
    }
}

TEST_F(Tool, AMistakeGetsOneLineAndWritesNothing)
{
    const std::tuple<const char *, int, const char *> cases[] = {
        {"report", 2, "needs a log"},
        {"report a.pmclog --form 1", 2, "'--form'"},
        {"report a.pmclog -o", 2, "-o needs a value"},
        {"report a.pmclog -o out.svg", 2, "'out.svg'"},
        {"report a.pmclog -o missing/out.txt", 2, "create its folder"},
        {"report a.pmclog -o ./a.pmclog", 2, "is one of the logs"},
        {"report a.pmclog --from soon", 2, "'soon'"},
        {"report a.pmclog --from 1,5", 2, "'1,5'"},
        {"report a.pmclog --from 1:30", 2, "'1:30'"},
        {"report a.pmclog --to 2027-02-30", 2, "'2027-02-30'"},
        {"report a.pmclog --from 2 --to 1", 2, "--to must come after"},
        {"report - --from 1", 2, "need dates"},
        {"report a.pmclog --debug-dir missing", 2, "'missing'"},
        {"report a.pmclog --raw --thread main", 2, "takes no filter"},
        {"report a.pmclog --from 1h", 1, "no log reaches"},
        {"report a.pmclog --thread mian", 1, "no thread matches 'mian'"},
        {"report a.pmclog --scope none", 1, "no scope matches 'none'"},
        {"report a.pmclog -e cycles", 1, "no event matches 'cycles'"},
        {"diff a.pmclog", 2, "needs two logs"},
        {"diff a.pmclog missing", 2, "'missing'"},
        {"diff a.pmclog b.pmclog --fail-above lots", 2, "'lots'"},
        {"diff a.pmclog b.pmclog --fail-above -5", 2, "'-5'"},
        {"diff a.pmclog b.pmclog -o out.pb.gz", 2, "use .html, .json or .txt"}};

    for (const auto &[arguments, status, message] : cases) {
        const Outcome outcome = Shell(std::string("pmcsdk ") + arguments);

        EXPECT_EQ(outcome.status, status) << arguments;
        EXPECT_THAT(Split(outcome.err, '\n'), ElementsAre(HasSubstr(message)));
        EXPECT_EQ(outcome.out, "");
    }
    EXPECT_EQ(ReadFile(folder_ / "a.pmclog"), LogOf(1000));
    for (const std::string command : {"record", "report", "diff"})
        EXPECT_THAT(Shell("pmcsdk " + command + " --help").out,
                    HasSubstr("examples:\n  pmcsdk " + command));
}

TEST_F(Tool, DiffTakesAFilesNameForNoPattern)
{
    Shell("cp b.pmclog 'run[1].pmclog'; cp a.pmclog run1.pmclog");
    EXPECT_THAT(Shell("pmcsdk diff a.pmclog 'run[1].pmclog' --fail-above 10").out,
                testing::ContainsRegex("unsure +parse\n"));
}

TEST_F(Tool, DiffFailsOnlyAboveItsLimitAndOnlyWhenSure)
{
    EXPECT_THAT(Shell("pmcsdk diff a.pmclog b.pmclog --fail-above 10").out,
                testing::ContainsRegex("unsure +parse\n.*passed"));
    Shell(
        "mkdir a b; for i in 1 2 3 4 5; do cp a.pmclog a/$i.pmclog; cp b.pmclog b/$i.pmclog; done");
    EXPECT_EQ(Shell("pmcsdk diff a b").status, 0);
    EXPECT_EQ(Shell("pmcsdk diff a/ b/ --fail-above 55").status, 0);
    EXPECT_EQ(Shell("pmcsdk diff b a --fail-above 0").status, 0);
    const Outcome failed =
        Shell("pmcsdk diff a/* --vs b/* --fail-above 45% -o change.html,change.json");
    EXPECT_EQ(failed.status, 1);
    EXPECT_THAT(failed.out, HasSubstr("failed   parse grew by 50.0%"));
    EXPECT_THAT(ReadFile(folder_ / "change.html"), HasSubstr("\"parse\""));
    EXPECT_THAT(
        ReadFile(folder_ / "change.json"),
        testing::ContainsRegex("\"passed\": false.*\"name\": \"parse\", \"measure\": \"self\""));
}

TEST_F(Tool, ReadsALongLogInLittleMemoryAndShowsProgressOnlyOnATerminal)
{
    SKIP_UNLESS(!kSanitized, "a sanitizer needs memory of its own");
    MadeLog log;
    const uint64_t stack = log.Stack({"main"});
    std::ofstream file(folder_ / "long.pmclog");

    file << std::exchange(log.bytes, "");
    log.Samples(stack, 100000);
    for (int i = 0; i < 60; i++)
        file << log.bytes;
    file << Framed(LOG_END, 0) << std::flush;
    const Outcome outcome =
        Shell("ulimit -d 40000; pmcsdk report long.pmclog -o -,long.trace.json");

    EXPECT_THAT(outcome.out, HasSubstr("samples  6000000 "));
    EXPECT_EQ(outcome.err, "");
    EXPECT_THAT(Shell("script -qec 'pmcsdk report long.pmclog' /dev/null").out,
                testing::ContainsRegex("reading, [0-9]+ MB of"));
}

} // namespace
