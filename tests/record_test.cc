// pmcsdk record, and the names that it finds in programs built in many ways.
#include "tests/support/installed.h"

#include <csignal>

using testing::HasSubstr;
using testing::Not;

namespace
{

class RecordTest : public InstalledTest
{
protected:
    void Compile(const std::string &flags = "-g")
    {
        MustShell("cc -O2 $SOURCES/tests/programs/plain.c -o plain " + flags);
    }

    const Environment no_outputs_ = {{"PMCSDK_OUTPUT", ""}};
};

TEST_F(RecordTest, PrintsTheReportOnStderrAndLeavesNothingBehind)
{
    Compile();
    MustShell("mkdir tmp && TMPDIR=$PWD/tmp pmcsdk record -- sh -c './plain; true' && rmdir tmp",
              no_outputs_);
    EXPECT_EQ(outcome_.out, "done\n");
    EXPECT_THAT(outcome_.err,
                testing::ContainsRegex("^\npmcsdk +plain .*HOTTEST FUNCTIONS.* visible "));
    EXPECT_EQ(folder_.Find(".*").size(), 1U);
}

TEST_F(RecordTest, FlagsBeatTheEnvironmentAndPathsAreTheTools)
{
    Compile();
    MustShell("mkdir elsewhere; pmcsdk record -e cpu -F 500 --backend=timer -o a.json -o b.txt sh "
              "-c 'cd elsewhere; exec ../plain'");
    const Report found(folder_ / "a.json");
    EXPECT_EQ(found.cpu["period"], 2e6);
    EXPECT_EQ(found.cpu["perf_samples"], 0);
    EXPECT_EQ(folder_.Find("b.txt|out.*").size(), 1U);
    EXPECT_EQ(outcome_.err, "");
}

TEST_F(RecordTest, ReturnsTheStatusAndStillWritesAfterAnAbruptExit)
{
    Compile();
    EXPECT_EQ(Shell("pmcsdk record ./plain _exit").status, 7);
    EXPECT_GT(stacks().Weight("visible"), 60);

    const Outcome killed = Shell("pmcsdk record ./plain kill");
    EXPECT_EQ(killed.status, 128 + SIGKILL);
    EXPECT_THAT(report().warnings, testing::ElementsAre(HasSubstr("1 process was killed")));
    EXPECT_GT(stacks().Weight("visible"), 60);
}

TEST_F(RecordTest, PassesSignalsOnAndReportsWhenOneEndsTheProgram)
{
    Compile();
    for (const int ending : {SIGINT, SIGTERM}) {
        Process tool(folder_, {prefix_ / "bin/pmcsdk", "record", "./plain", "wait"},
                     With(no_outputs_));

        ASSERT_TRUE(Eventually([&] { return !tool.Output().empty(); }));
        kill(tool.pid(), ending);
        const Outcome outcome = tool.Wait();
        EXPECT_EQ(outcome.status, 128 + ending);
        EXPECT_THAT(outcome.err, HasSubstr(" visible "));
    }
}

// One child ends as usual, one is killed, and the shell by a signal that cannot be caught.
constexpr char kFamily[] = " sh -c './plain; ./plain kill; kill -9 $$'";

TEST_F(RecordTest, MergesACommandAndItsChildrenHoweverTheyEnd)
{
    Compile();
    EXPECT_EQ(Shell(std::string("pmcsdk record -o out.json,out.folded,all.pmclog,all.trace.json") +
                    kFamily)
                  .status,
              128 + SIGKILL);
    EXPECT_EQ(folder_.Find("(out|all).*").size(), 4U);
    EXPECT_GT(stacks().Weight("visible"), 180);
    EXPECT_GE(report().top["processes"], 2);

    MustShell("pmcsdk report all.pmclog -o again.folded,again.trace.json");
    EXPECT_EQ(ReadFile(folder_ / "again.folded"), ReadFile(folder_ / "out.folded"));
    EXPECT_THAT(ReadFile(folder_ / "again.trace.json"), HasSubstr("\"name\":\"visible\""));
}

TEST_F(RecordTest, GivesEachProcessItsOwnFilesWithAPidInThePath)
{
    Compile();
    Shell(std::string("pmcsdk record -o one.%p.folded,one.%p.pmclog,out.folded") + kFamily);
    int busy = 0;

    for (const std::string &path : folder_.Find("one.*folded")) {
        const long weight = Stacks(path).Weight("visible");

        busy += weight > 60;
        EXPECT_LT(weight, 180);
        EXPECT_TRUE(Exists(path.substr(0, path.rfind('.')) + ".pmclog"));
    }
    EXPECT_EQ(busy, 2);
    EXPECT_GT(stacks().Weight("visible"), 180);
}

TEST_F(RecordTest, FiltersByTheNameOfAProcess)
{
    Compile();
    MustShell("cp plain other; pmcsdk record -o all.pmclog,all.folded sh -c './plain; ./other'\n"
              "pmcsdk report all.pmclog --process 'oth*' -o out.folded,out.json\n"
              "pmcsdk report all.pmclog --process plain -o plain.folded");
    EXPECT_GT(stacks().Weight("visible"), 60);
    EXPECT_NEAR(stacks().Weight("visible") + Stacks(folder_ / "plain.folded").Weight("visible"),
                Stacks(folder_ / "all.folded").Weight("visible"), 4)
        << "each row is rounded";
    EXPECT_EQ(report().threads.at(0).Text("process"), "other");
}

TEST_F(RecordTest, CountsChildrenThatEndBeforeTheirFirstSample)
{
    MustShell("pmcsdk record -F 10 -o out.json,out.pmclog sh -c "
              "'for i in $(seq 50); do /bin/true; done; sleep 0.1; true'\n"
              "pmcsdk report out.pmclog --process true -o true.json");
    EXPECT_EQ(report().Thread("sleep")["count"], 1);
    EXPECT_EQ(report().Thread("true")["count"], 50);
    EXPECT_GT(report().Thread("true")["cpu_ns"], 0);
    EXPECT_EQ(Report(folder_ / "true.json").Thread("true")["cpu_ns"],
              report().Thread("true")["cpu_ns"]);
}

TEST_F(RecordTest, TheLogHasTheNamesOfShortChildrenWhoseFilesAreGone)
{
    Compile("-g -O1 && mv plain brief");
    Compile();
    MustShell("pmcsdk record -o out.pmclog sh -c './brief; rm brief; ./plain; true'\n"
              "rm plain; pmcsdk report out.pmclog -o out.json,out.folded --process plain\n"
              "pmcsdk report out.pmclog -o brief.folded --process brief");
    EXPECT_THAT(report().lines.at(0).Text("file"), HasSubstr("plain.c"));
    EXPECT_EQ(report().top["processes"], 1);
    EXPECT_GT(Stacks(folder_ / "brief.folded").Weight("visible"), 60);
}

TEST_F(RecordTest, WritesOneSetForTheTreeIfAsked)
{
    Compile();
    MustShell("pmcsdk record --tree -o one.%p.folded sh -c './plain; ./plain; true'");
    ASSERT_THAT(folder_.Find("one.*"), testing::SizeIs(1));
    EXPECT_GT(Stacks(folder_.Find("one.*")[0]).Weight("visible"), 120);
}

TEST_F(RecordTest, TheDumpSignalOfATreeHasTheProgramsThatItHasExecuted)
{
    Compile();
    MustShell("pmcsdk record --tree -o out.folded sh -c './plain; kill -USR2 $$\n"
              "until test -e out.folded; do sleep 0.1; done; mv out.folded signalled.folded'");
    EXPECT_GT(Stacks(folder_ / "signalled.folded").Weight("visible"), 60);
}

TEST_F(RecordTest, KeepsWhatAProcessDidBeforeItExecutedAnother)
{
    Compile();
    MustShell(
        R"(pmcsdk record -o all.pmclog bash -c 'for ((i = 0; i < 300000; i++)); do :; done; exec ./plain'
                 pmcsdk report all.pmclog -o out.folded)");
    EXPECT_GT(stacks().Weight("execute_command.*"), 10);
    EXPECT_GT(stacks().Weight("visible"), 60);
    EXPECT_EQ(folder_.Find("all.*").size(), 1U);
}

TEST_F(RecordTest, AChildThatOutlivesTheToolWritesItsOwnFiles)
{
    Compile();
    MustShell("mkfifo go; pmcsdk record -o out.folded sh -c '(read line <go; exec ./plain) "
              "&'; echo >go; until ls out.*.folded; do sleep 0.05; done");
    EXPECT_GT(Stacks(folder_.Find("out.[0-9]+.folded").at(0)).Weight("visible"), 60);
}

TEST_F(RecordTest, WorksFromAFolderWithASpace)
{
    Compile();
    MustShell(
        "cp -a $PREFIX 'my tools'; unset LD_LIBRARY_PATH; './my tools/bin/pmcsdk' record ./plain");
    EXPECT_GT(stacks().Weight("visible"), 60);
}

TEST_F(RecordTest, SaysWhyAStaticProgramHasNoProfile)
{
    Compile("-static 2>/dev/null");
    MustShell("pmcsdk record ./plain");
    EXPECT_THAT(outcome_.err, HasSubstr("was not profiled"));
}

TEST_F(RecordTest, AChildBuiltForMuslRunsAsIfAlone)
{
    SKIP_UNLESS(Shell("command -v musl-gcc").status == 0, "this machine has no musl-gcc");
    Compile();
    MustShell(
        R"(echo 'int main(int n, char **a) { return n > 1 ? execv(a[1], a + 1) : 7; }' >child.c
                 musl-gcc -include unistd.h child.c -o child
                 pmcsdk record sh -c './child; echo $?; ./child ./plain')");
    EXPECT_EQ(outcome_.out, "7\ndone\n");
    EXPECT_EQ(outcome_.err, "");
    EXPECT_GT(stacks().Weight("visible"), 0);
}

TEST_F(RecordTest, AChildOfAnotherWordSizeRunsAsIfAlone)
{
    WriteFile(folder_ / "child.c", "int main(void) { return 7; }");
    SKIP_UNLESS(Shell("i686-linux-gnu-gcc child.c -o child; ./child").status == 7,
                "this machine cannot build or run a program for i386");
    Compile();
    MustShell("pmcsdk record sh -c './child; echo $?; ./plain'");
    EXPECT_EQ(outcome_.out, "7\ndone\n");
    EXPECT_EQ(outcome_.err, "");
    EXPECT_GT(stacks().Weight("visible"), 0);
}

TEST_F(RecordTest, EveryCommandWritesThroughALink)
{
    Compile();
    MustShell(R"(for name in a.pmclog b.txt c.txt d.txt e.txt; do ln -s real.$name $name; done
                 pmcsdk record -o a.pmclog,b.txt sh -c './plain; true'
                 pmcsdk report a.pmclog -o c.txt
                 pmcsdk diff a.pmclog a.pmclog -o d.txt
                 pmcsdk stat -e cpu -o e.txt true
                 for name in a.pmclog b.txt c.txt d.txt e.txt; do test -L $name; test -s $name; done)");
    EXPECT_THAT(ReadFile(folder_ / "real.c.txt"), HasSubstr(" visible "));
}

TEST_F(RecordTest, FailsIfAnOutputCannotBeWritten)
{
    Compile();
    const Outcome outcome = Shell("mkfifo unread.txt; pmcsdk record -o unread.txt ./plain");
    EXPECT_EQ(outcome.status, 125);
    EXPECT_THAT(Split(outcome.err, '\n'), testing::ElementsAre(HasSubstr("nobody has it open")));
}

// The limit stands for a machine whose every disk is full.
TEST_F(RecordTest, FailsWithTheCauseIfNoLogCanBeWritten)
{
    Compile();
    const Outcome outcome =
        Shell("pmcsdk record sh -c 'ulimit -f 0; exec ./plain >/dev/null 2>&1'");
    EXPECT_EQ(outcome.status, 125);
    EXPECT_THAT(outcome.err, HasSubstr("could not write its log: File too large"));
}

TEST_F(RecordTest, MovesItsLogsElsewhereWhenTmpdirIsFull)
{
    SKIP_UNLESS(Shell("mkdir tiny; unshare -rm mount -t tmpfs none tiny").status == 0,
                "this machine lets us mount no file system of our own");
    Compile();
    WriteFile(folder_ / "script", R"(mount -t tmpfs -o size=64k none tiny
        TMPDIR=$PWD/tiny pmcsdk record sh -c 'head -c 1M /dev/zero >tiny/filler 2>&-; ./plain')");
    MustShell("unshare -rm sh -e script");
    EXPECT_EQ(outcome_.err, "");
    EXPECT_GT(stacks().Weight("visible"), 0);
}

TEST_F(RecordTest, ADaemonIsNamedAndWritesItsOwnReport)
{
    Compile();
    MustShell(R"(mkfifo go ready
                 pmcsdk record sh -c 'setsid sh -c "echo >ready; read line <go; exec ./plain" &
                                      read line <ready'
                 echo >go
                 until grep -qs ' visible ' pmcsdk.*.txt; do sleep 0.05; done)",
              no_outputs_);
    EXPECT_THAT(outcome_.err, testing::AllOf(testing::ContainsRegex("left process [0-9]+ running"),
                                             Not(HasSubstr("left no profile"))));
}

TEST_F(RecordTest, ACommandWritesTheOutputsItselfIfTheToolIsKilled)
{
    Compile();
    MustShell(R"(mkfifo go ready
                 TMPDIR=$PWD pmcsdk record -o out.folded sh -c 'echo >ready; read line <go
                                                                exec ./plain' &
                 read line <ready; kill -9 $!; wait $! || true; echo >go
                 until [ -e out.folded ]; do sleep 0.05; done
                 if spare=$(readlink pmcsdk-*/*/spare); then rmdir $spare ${spare%/*}; fi)");
    EXPECT_GT(stacks().Weight("visible"), 0);
}

// Like Go's runtime, it handles all signals but one, and ends by a raw system call. The last that
// we could sample with comes last, so that we look for another only when it has made its choice.
constexpr char kGreedy[] = R"(
    #include <signal.h>
    #include <stdlib.h>
    #include <sys/stat.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    static void handle(int signo) {}
    int main(int count, char **arguments) {
        for (int signo = 1; signo <= SIGRTMAX; signo++)
            if (signo != SIGRTMIN + atoi(arguments[1]) && signo != SIGVTALRM)
                signal(signo, handle);
        signal(SIGVTALRM, handle);
        while (lseek(2, 0, SEEK_END) == 0)
            usleep(5000);
        for (struct stat log = {0}; log.st_size == 0; usleep(5000))
            stat(arguments[2], &log);
        syscall(SYS_exit_group, 0);
    })";

TEST_F(RecordTest, AdvisesOnlyASignalThatTheProgramLeavesFree)
{
    const Environment quiet = {{"PMCSDK_DUMP_SIGNAL", "none"}, {"PMCSDK_BACKEND", "timer"}};

    WriteFile(folder_ / "greedy.c", kGreedy);
    MustShell("cc greedy.c -o greedy; pmcsdk record -o a.pmclog ./greedy 5 a.pmclog", quiet);
    EXPECT_THAT(Split(outcome_.err, '\n'), testing::ElementsAre(HasSubstr("such as SIGRTMIN+5")));
    MustShell("pmcsdk record -o b.pmclog ./greedy 99 b.pmclog", quiet);
    EXPECT_THAT(Split(outcome_.err, '\n'), testing::ElementsAre(HasSubstr("handles them all")));
}

TEST_F(RecordTest, WrongUsageGetsOneLineAndRunsNothing)
{
    const std::tuple<const char *, int, const char *> cases[] = {
        {"recrod touch ran", 2, "'recrod'"},
        {"record", 2, "needs a command"},
        {"record -x touch ran", 2, "'-x'"},
        {"record --fast touch ran", 2, "'--fast'"},
        {"record -F", 2, "-F needs a value"},
        {"record -F often touch ran", 2, "-F is 'often'"},
        {"record -e cylces touch ran", 2, "'cylces'"},
        {"record -o out.svg touch ran", 2, "'out.svg'"},
        {"record -o missing/out.txt touch ran", 2, "missing/out.txt"},
        {"record ./missing", 127, "'./missing'"},
        {"record /etc/passwd", 126, "Permission denied"}};

    for (const auto &[arguments, status, message] : cases) {
        const Outcome outcome = Shell(std::string("pmcsdk ") + arguments);
        EXPECT_EQ(outcome.status, status) << arguments;
        EXPECT_THAT(Split(outcome.err, '\n'), testing::ElementsAre(HasSubstr(message)));
    }
    EXPECT_FALSE(Exists(folder_ / "ran"));
    MustShell("pmcsdk record --help");
    EXPECT_THAT(outcome_.out, HasSubstr("--dump-signal"));
}

// ---- Names ----

struct Variant {
    const char *name, *script;
};

class Names : public RecordTest, public testing::WithParamInterface<Variant>
{
};

#define SPLIT_OFF_DEBUG_FILE                                                                       \
    "; objcopy --only-keep-debug plain plain.debug; strip plain; objcopy "                         \
    "--add-gnu-debuglink=plain.debug plain"

INSTANTIATE_TEST_SUITE_P(
    Of, Names,
    testing::Values(Variant{"bfd", "gcc $BUILD -fuse-ld=bfd"},
                    Variant{"gold", "gcc $BUILD -fuse-ld=gold"},
                    Variant{"lld", "clang $BUILD -fuse-ld=lld"},
                    Variant{"not_pie", "gcc $BUILD -no-pie -fno-pie"},
                    Variant{"protected_plt", "gcc $BUILD -fcf-protection -Wl,-z,ibtplt"},
                    Variant{"dwarf_4", "gcc $BUILD -gdwarf-4"},
                    Variant{"compressed", "gcc $BUILD -gdwarf-5 -gz"},
                    Variant{"split_dwarf", "gcc $BUILD -gdwarf-5 -gsplit-dwarf"},
                    Variant{"clang_split_dwarf",
                            "clang -g -O2 -gsplit-dwarf -c $SOURCES/tests/programs/plain.c; clang "
                            "plain.o -o plain"},
                    Variant{"lto", "gcc $BUILD -flto"},
                    Variant{"debug_link", "gcc $BUILD" SPLIT_OFF_DEBUG_FILE},
                    Variant{"no_build_id", "gcc $BUILD -Wl,--build-id=none" SPLIT_OFF_DEBUG_FILE
                                           "; mkdir .debug; mv plain.debug .debug"}),
    [](const auto &variant) { return std::string(variant.param.name); });

TEST_P(Names, HaveFunctionsInlinedCallsLinesAndWholeStacks)
{
    MustShell(std::string("BUILD=\"-g -O2 $SOURCES/tests/programs/plain.c -o plain\"; ") +
              GetParam().script);
    MustShell("pmcsdk record ./plain plt");
    const Stacks found = stacks();

    EXPECT_GT(found.ShareUnder("visible", "churn"), 0.9);
    EXPECT_GT(found.ShareUnder("hidden", "churn"), 0.9);
    EXPECT_GT(found.ShareUnder("through_the_plt", "main"), 0.99);
    // Not every stack: at exit, a sample may land under crtbegin's code, which has no table.
    EXPECT_EQ(found.ShareUnder("churn|pthread_testcancel@plt|.*testcancel", "\\[truncated\\]"), 0);
    EXPECT_THAT(ReadFile(folder_ / "out.json"),
                testing::ContainsRegex("plain.c\", \"line\": [0-9]+, \"function\": \"churn\""));
}

class WrongNames : public RecordTest
{
protected:
    // What hidden() must be called once it has no name.
    std::string StartOfHidden(const std::string &module)
    {
        MustShell("nm plain | sed -n 's/^0*\\(.*\\) t hidden$/\\1/p' | tr -d '\\n'");
        return module + "\\+0x" + outcome_.out;
    }
};

TEST_F(WrongNames, AStrippedFunctionGetsItsStartAndNotItsNeighboursName)
{
    Compile("-rdynamic -fno-toplevel-reorder");
    const std::string hidden = StartOfHidden("plain");
    MustShell("strip plain; pmcsdk record ./plain");
    EXPECT_GT(stacks().LeafWeight(hidden), 60);
    EXPECT_LT(stacks().Weight("visible"), stacks().Total() * 7 / 10);
}

TEST_F(WrongNames, AStrippedProgramsLogIsNamedLaterFromItsDebugFile)
{
    Compile("-g -Dhidden=usurpr -o other");
    Compile();
    const std::string hidden = StartOfHidden("plain");
    MustShell(R"(id=$(readelf -n plain | sed -n 's/.*Build ID: //p')
                 mkdir -p whole/deep wrong store/.build-id/${id%${id#??}}
                 objcopy --only-keep-debug plain store/.build-id/${id%${id#??}}/${id#??}.debug
                 cp plain whole/deep/renamed; mv other wrong/plain
                 strip plain; pmcsdk record -o a.pmclog ./plain; rm plain)");

    for (const std::string folder : {"whole", "store", "whole/deep/renamed"}) {
        MustShell("pmcsdk report a.pmclog -o out.folded,out.json --debug-dir " + folder);
        EXPECT_GT(stacks().ShareUnder("hidden", "churn"), 0.9) << folder;
        EXPECT_THAT(report().lines.at(0).Text("file"), testing::EndsWith("plain.c"));
    }
    MustShell("pmcsdk report a.pmclog -o out.folded,out.json --debug-dir wrong");
    EXPECT_GT(stacks().LeafWeight(hidden), 60);
    EXPECT_THAT(report().warnings, testing::Contains(HasSubstr("no file under 'wrong'")));
}

TEST_F(WrongNames, AProgramThatWasReplacedKeepsItsNames)
{
    Compile("-g -Dhidden=usurper -o newer && cc -O2 $SOURCES/tests/programs/plain.c -o plain");
    MustShell("pmcsdk record ./plain replace newer plain");
    EXPECT_GT(stacks().Weight("hidden"), 60);
}

// The new library is laid out just like the old one. Only root can still open the old.
TEST_F(WrongNames, ALibraryThatWasReplacedNeverGetsTheNewOnesNames)
{
    for (const std::string build_id : {"sha1", "none"}) {
        const std::string flags = "-g -shared -fPIC -Wl,--build-id=" + build_id;

        Compile(flags + " -Dhidden=usurpr -o newer");
        Compile(flags);
        const std::string hidden = StartOfHidden("libplain.so");
        MustShell(R"(rm -f out.*; mkdir -p -m 777 lib; mv plain lib/libplain.so; mv newer lib
                     cc -o launcher -Llib -lplain -Wl,-rpath,$PWD/lib
                     [ $(id -u) != 0 ] || as='setpriv --reuid 65534 --regid 65534 --clear-groups'
                     pmcsdk record $as ./launcher replace lib/newer lib/libplain.so)");
        // The log may have named it before it was replaced.
        EXPECT_GT(stacks().Weight("hidden|" + hidden), 60) << build_id;
        EXPECT_THAT(ReadFile(folder_ / "out.folded"), Not(HasSubstr("usurpr")));
    }
}

TEST_F(WrongNames, ADebugFileOfAnotherBuildIsIgnored)
{
    Compile("-g -Dhidden=usurpr; objcopy --only-keep-debug plain plain.debug");
    Compile("-g");
    const std::string hidden = StartOfHidden("plain");
    MustShell("strip plain; objcopy --add-gnu-debuglink=plain.debug plain; pmcsdk record ./plain");
    EXPECT_GT(stacks().LeafWeight(hidden), 60);
}

} // namespace
