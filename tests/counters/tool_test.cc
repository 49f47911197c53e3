// pmcsdk stat, list and doctor, from outside.
#include "tests/counters/support.h"

#include <csignal>
#include <linux/perf_event.h>
#include <nlohmann/json.hpp>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

extern "C" {
#include "src/kern_iface/perf_access.h"
#include "src/log/reader.h"
}

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

namespace
{

class Tool : public testing::Test
{
protected:
    // Copies, which an ordinary user can reach.
    void SetUp() override
    {
        MustRun(folder_, {"cp", Built("src/cli/pmcsdk"), Built("tests/counters/workload"), "."});
    }

    Outcome Run(const std::string &arguments, Environment environment = {}) const
    {
        if (arguments.find("--exits") != std::string::npos)
            environment["ASAN_OPTIONS"] = "detect_leaks=0"; // which would trace the workload too

        return RunIn(folder_, {"sh", "-c", "exec " + launcher_ + "./pmcsdk " + arguments},
                     environment);
    }

    json Stat(const std::string &arguments) const
    {
        const Outcome outcome = Run("stat --json " + arguments);

        EXPECT_EQ(outcome.status, 0) << outcome.err;
        return json::parse(outcome.err);
    }

    void DropPrivilege()
    {
        if (geteuid() == 0)
            launcher_ = "setpriv --reuid 65534 --regid 65534 --clear-groups ";
        if (geteuid() == 0 && IsCrossBuilt()) // the port's libraries are in root's cache
            launcher_ += "--inh-caps +dac_override --ambient-caps +dac_override ";
    }

    static long Paranoia()
    {
        long level = 0;

        pmcsdk_perf_setting("paranoid", &level);
        return level;
    }

    Folder folder_;
    std::string launcher_;
};

// Asks the kernel itself, for the counter that --switches needs.
bool MayWatchWholeCpus()
{
    perf_event_attr attributes = {};

    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.size = sizeof attributes;
    attributes.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
    const long fd = syscall(SYS_perf_event_open, &attributes, -1, sched_getcpu(), -1, 0);
    return fd >= 0 && close(static_cast<int>(fd)) == 0;
}

testing::Matcher<long> Within(long least, long slack)
{
    return testing::AllOf(testing::Ge(least), testing::Le(least + slack));
}

// What starting a thread or a process may add to its faults.
const long kStartingFaults = kSanitized ? 900 : 100;

TEST_F(Tool, EachCommandHasHelpWithExamples)
{
    for (const std::string command : {"stat", "list", "doctor"}) {
        const Outcome outcome = Run(command + " --help");

        EXPECT_EQ(outcome.status, 0);
        EXPECT_THAT(outcome.out, HasSubstr("examples:\n  pmcsdk " + command));
    }
}

TEST_F(Tool, WrongUsageGivesStatus2AndTheCause)
{
    for (const auto &[arguments, message] : Environment{
             {"stat", "needs a command to run"},
             {"stat -e", "-e needs a value"},
             {"stat --exist true", "there is no flag '--exist'"},
             {"stat -e cylces true", "did you mean 'cycles'"},
             {"stat -o out.html true", "end its name in .txt, .json or .pmclog"},
             {"list --pmu ppc7540", "did you mean 'ppc7450'"},
             {"list one two", "one pattern"},
             {"doctor now", "takes no argument"},
         }) {
        const Outcome outcome = Run(arguments);

        EXPECT_EQ(outcome.status, 2) << arguments;
        EXPECT_THAT(outcome.err, HasSubstr(message));
    }
}

TEST_F(Tool, StatLeavesTheCommandItsOutputAndStatus)
{
    const Outcome outcome = Run("stat sh -c 'echo hello; exit 7'");

    EXPECT_EQ(outcome.status, 7);
    EXPECT_EQ(outcome.out, "hello\n");
    EXPECT_THAT(outcome.err, ContainsRegex("[0-9] +context-switches\n"));
    EXPECT_EQ(Run("stat -o out.json ./missing").status, 127);
    EXPECT_FALSE(Exists(folder_ / "out.json"));
    EXPECT_EQ(Run("stat sh -c 'kill $$'").status, 128 + SIGTERM);
    EXPECT_EQ(Run("stat ls /proc/self/fd").out, RunIn(folder_, {"ls", "/proc/self/fd"}).out);
}

TEST_F(Tool, StatPassesOnASignalAndStillReports)
{
    NEED_PERF();
    Process stat(folder_, {"./pmcsdk", "stat", "--exits", "sh", "-c", "echo up; exec sleep 60"});

    ASSERT_TRUE(Eventually([&] { return !stat.Output().empty(); }));
    kill(stat.pid(), SIGTERM);
    const Outcome outcome = stat.Wait();
    EXPECT_EQ(outcome.status, 128 + SIGTERM);
    EXPECT_THAT(outcome.err, ContainsRegex(" exits .*Counts for"));
}

TEST_F(Tool, StatRunsNothingIfItCannotCountOrWrite)
{
    for (const std::string flags : {"-e ppc7450::CYCLE", "-o missing/out.json"}) {
        const Outcome outcome = Run("stat " + flags + " echo ran");

        EXPECT_EQ(outcome.status, 125);
        EXPECT_EQ(outcome.out, "");
    }
    MustRun(folder_, {"ln", "-s", "/dev/full", "full.txt"});
    EXPECT_THAT(Run("stat -o full.txt true").err, HasSubstr("cannot write 'full.txt': No space"));
}

TEST_F(Tool, StatAgreesWithPerf)
{
    NEED_PERF();
    SKIP_UNLESS(RunIn(folder_, {"sh", "-c", "perf --version"}).status == 0,
                "perf is not installed");
    const Outcome perf =
        MustRun(folder_, Split("perf stat -x, -e page-faults:u ./workload 3 10000 0", ' '));
    const long ours = Stat("-e page-faults ./workload 3 10000 0")["events"][0]["value"];

    EXPECT_GE(ours, 60000);
    // Where the stack and the libraries happen to lie moves the count a little.
    EXPECT_NEAR(ours, std::stod(perf.err), kSanitized ? 200 : 20);
}

TEST_F(Tool, StatGivesAnOrdinaryUserTrueContextSwitches)
{
    DropPrivilege();
    EXPECT_GE(Stat("-e context-switches ./workload 2 0 100")["events"][0]["value"], 200);
}

TEST_F(Tool, StatShowsWhatWasNotCountedAsSuch)
{
    const json event = Stat("-e cs -e 'ppc7450::CYCLE?' true")["events"][1];

    EXPECT_TRUE(event["value"].is_null());
    EXPECT_EQ(event["available"], false);
    EXPECT_THAT(Run("stat -e 'ppc7450::CYCLE?' true").err,
                ContainsRegex("<not available> +ppc7450::CYCLE\n.*note: ppc7450::CYCLE: it is"));
}

TEST_F(Tool, StatSetsRelatedEventsAgainstEachOther)
{
    NEED_PERF();
    EXPECT_THAT(Run("stat -e '{faults/name=cycles/,faults/name=instructions/}' true").err,
                ContainsRegex(" instructions +# 1.00 IPC\n"));
}

TEST_F(Tool, StatKeepsStrangeTextAsText)
{
    const std::string arguments = "-e 'cs/name=a\"b\\/' true '\x1b[2J\"\xff'";
    const json report = Stat(arguments);

    EXPECT_EQ(report["events"][0]["name"], "a\"b\\");
    EXPECT_EQ(report["command"][1], "\x1b[2J\"\\xff");
    EXPECT_THAT(Run("stat " + arguments).err, Not(HasSubstr("\x1b")));
}

TEST_F(Tool, ExitsGiveEachThreadsOwnCountsWhichAddUp)
{
    NEED_PERF();
    SKIP_UNLESS(Paranoia() <= 2, "an ordinary user may not use perf here");
    DropPrivilege();
    const json report = Stat("--exits -e '{page-faults,cpu},voluntary-switches' "
                             "sh -c './workload 4 1000 20; exit'");
    std::map<std::string, json> threads;
    long faults = 0;

    for (const json &exit : report["exits"]) {
        threads[exit["thread"]] = exit["values"];
        faults += exit["values"][0].get<long>();
    }
    EXPECT_EQ(faults, report["events"][0]["value"]);
    EXPECT_EQ(report["exits"].back()["tid"], report["pid"]);
    EXPECT_EQ(threads.count("workload"), 1U);
    for (int i = 1; i <= 4; i++) {
        const json &values = threads.at("toucher" + std::to_string(i));

        EXPECT_THAT(values[0].get<long>(), Within(1000L * i, kStartingFaults));
        EXPECT_GT(values[1], 0);
        EXPECT_GE(values[2], 19); // its own count includes the stop at its birth
    }
}

TEST_F(Tool, ExitsLeaveSignalsAndJobControlAsTheyWere)
{
    const Outcome outcome = Run(R"(stat --exits -e cs sh -c '
        trap "echo caught" USR1; kill -USR1 $$
        sh -c "kill -STOP \$\$; echo woken" &
        until grep -q "^State:.*stop" /proc/$!/status; do :; done
        echo stopped; sleeper=$!
        while kill -CONT $sleeper; do :; done 2>/dev/null &
        wait; exit 3')");

    EXPECT_EQ(outcome.status, 3) << outcome.err;
    EXPECT_EQ(outcome.out, "caught\nstopped\nwoken\n");
    EXPECT_EQ(Run("stat --exits -e cs ./missing").status, 127);
}

TEST_F(Tool, ExitsFollowAnExecByAnyThread)
{
    NEED_PERF();
    const json report = Stat("--exits -e page-faults ./workload 1 3000 0 /bin/true");

    EXPECT_EQ(report["exits"].back()["thread"], "true");
    EXPECT_GE(report["exits"].back()["values"][0], 3000);
    EXPECT_THAT(report["warnings"], testing::IsEmpty());
}

TEST_F(Tool, ExitsTellOfThoseThatOutliveTheCommand)
{
    NEED_PERF();

    const json report =
        Stat("--exits -e cs sh -c '(: >up; exec sleep 20) & until [ -e up ]; do :; done'");

    EXPECT_THAT(report["warnings"].dump(), HasSubstr("1 thread outlived the command"));
}

TEST_F(Tool, SwitchesAlternateAndWithoutPrivilegeSaySo)
{
    NEED_PERF();
    SKIP_UNLESS(Paranoia() == 1 || Paranoia() == 2, "an ordinary user may do all or nothing here");
    DropPrivilege();
    const json report = Stat("--switches -e page-faults ./workload 2 0 30");
    std::map<long, bool> runs;
    long time_ns = 0, waits = 0;

    for (const json &each : report["switches"]) {
        const bool now_runs = each["what"] == "runs";

        EXPECT_TRUE(runs.count(each["tid"]) == 0 || runs[each["tid"]] != now_runs) << each;
        runs[each["tid"]] = now_runs;
        EXPECT_GE(each["time_ns"], std::exchange(time_ns, each["time_ns"]));
        EXPECT_TRUE(each["values"].is_null());
        waits += each["what"] == "waits";
    }
    EXPECT_GE(waits, 60);
    EXPECT_THAT(report["warnings"].dump(), HasSubstr("no counts, which need privilege"));
}

TEST_F(Tool, SwitchesHaveTheCountsOfEachTurnOnTheCpu)
{
    NEED_PERF();
    SKIP_UNLESS(MayWatchWholeCpus(), "this user may not watch whole CPUs");
    const json report = Stat("--switches -e page-faults ./workload 2 1000 50");
    std::map<long, long> faults;
    std::map<std::string, long> tids;

    ASSERT_THAT(report["warnings"], testing::IsEmpty());
    for (const json &each : report["switches"]) {
        tids[each["thread"]] = each["tid"];
        if (each["what"] != "runs")
            faults[each["tid"]] += each["values"].at(0).get<long>();
    }
    EXPECT_THAT(faults[tids.at("toucher1")], Within(1000, kStartingFaults));
    EXPECT_THAT(faults[tids.at("toucher2")], Within(2000, kStartingFaults));
}

// The tool stands still while the command switches more often than its rings can hold.
TEST_F(Tool, SwitchesThatWereLostAreOwnedUpTo)
{
    NEED_PERF();
    const json report =
        Stat("--switches -e cs sh -c 'kill -STOP $PPID; ./workload 16 0 3000; kill -CONT $PPID'");

    SKIP_UNLESS(report["switches"].size() < 2 * 16 * 3000, "so many CPUs have room for them all");
    EXPECT_THAT(report["warnings"].dump(), HasSubstr("came faster than they were read"));
    EXPECT_GE(report["events"][0]["value"], 16 * 3000);
}

TEST_F(Tool, TheLogHasTheSameReadings)
{
    NEED_PERF();
    WriteFile(folder_ / "out.JSON", std::string(100000, 'x'));
    Run("stat --exits --switches -e page-faults,cs -o 'out.pmclog, out.JSON' ./workload 2 100 5");
    const json report = json::parse(ReadFile(folder_ / "out.JSON"));
    const std::string bytes = ReadFile(folder_ / "out.pmclog");
    std::map<uint64_t, size_t> occasions;
    log_reader reader{};
    log_record record{};
    uint64_t total = 0;

    reader.at = reinterpret_cast<const uint8_t *>(bytes.data());
    reader.end = reader.at + bytes.size();
    ASSERT_EQ(pmcsdk_log_next(&reader, &record), STEP_HEADER);
    while (pmcsdk_log_next(&reader, &record) == STEP_RECORD && record.type != LOG_END) {
        if (record.type != LOG_READING)
            continue;
        occasions[record.reading.occasion]++;
        if (record.reading.occasion == LOG_TOTAL)
            total = static_cast<const log_count *>(record.reading.counts.rows)->value;
    }
    EXPECT_EQ(record.type, LOG_END);
    EXPECT_EQ(total, report["events"][0]["value"]);
    EXPECT_EQ(occasions[LOG_EXIT], report["exits"].size());
    EXPECT_EQ(occasions[LOG_SWITCH_IN] + occasions[LOG_SWITCH_OUT], report["switches"].size());
    pmcsdk_log_reader_free(&reader);
    EXPECT_THAT(Run("report out.pmclog").out,
                testing::AllOf(HasSubstr("toucher2"), Not(HasSubstr("not counted"))));
}

TEST_F(Tool, ListSaysWhatWorksHere)
{
    const std::string listing = Run("list").out;

    EXPECT_THAT(listing, ContainsRegex(" context-switches +yes +getrusage\n"));
    EXPECT_EQ(Matches(listing, ".* instructions +yes .*"), CanCount("instructions"));
    EXPECT_THAT(listing, Not(HasSubstr("ppc7450")));
    EXPECT_THAT(Run("list 'l1-i*MISSES'").out,
                testing::AllOf(HasSubstr("L1-icache-load-misses"), Not(HasSubstr("dcache"))));
    EXPECT_EQ(Run("list no-such-thing").status, 1);
}

TEST_F(Tool, ListShowsCpusThatAreNotPresent)
{
    const FakeSysfs sysfs(FakeSysfs::kIntel);

    EXPECT_THAT(Run("list --pmu PPC7450 dtlb_misses").out,
                ContainsRegex("DTLB_MISSES +no +type=4 config=0x312\n +code 18 on counter 3\n"));
    EXPECT_THAT(Run("list --pmu cpu", {{"SYSFS_PATH", sysfs.path()}}).out,
                ContainsRegex("cpu/mem-loads/ +[a-z]+ +type=4 config=0x1cd config1=0x3"));
    SKIP_UNLESS(Matches(Run("list --pmus").out, ".*\namd64_k7 .*"), "libpfm4 has no K7 here");
    EXPECT_THAT(Run("list --pmu amd64_k7").out,
                ContainsRegex("k7::RETIRED_INSTRUCTIONS +no +type=4 config=0xc0\n"));
}

TEST_F(Tool, DoctorAgreesWithWhatWorks)
{
    const Outcome outcome = Run("doctor");

    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, ContainsRegex("\ntick +[0-9]+ Hz"));
    EXPECT_EQ(Matches(outcome.out, ".*\nperf events +yes\n.*"), HasPerf());
    EXPECT_EQ(Matches(outcome.out, ".*\nkernel mode +yes\n.*"), CanCount("faults:k"));
    EXPECT_EQ(Matches(outcome.out, ".*\n  counters +[1-9].*"), CanCount("cycles"));
}

TEST_F(Tool, DoctorGivesAnOrdinaryUserTheCommand)
{
    SKIP_UNLESS(Paranoia() >= 2, "an ordinary user may count the kernel here");
    DropPrivilege();
    EXPECT_THAT(Run("doctor").out, HasSubstr("\n  sudo sysctl kernel.perf_event_paranoid="));
}

} // namespace
