// The wrappers as a user gets them: from an installed tree, beside other allocators and libraries.
#include "tests/fleet/support.h"
#include "tests/support/installed.h"

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

namespace
{

const std::string kCompile = "cc -D_GNU_SOURCE -O2 -g -o outside $SOURCES/tests/heap/outside.c ";
const std::string kWrappers = " $(pkg-config --cflags --libs pmcsdk-heap) ";
const std::string kCoreAlone = " $(pkg-config --cflags --libs pmcsdk) ";
const std::string kOperators =
    "c++ -std=c++17 -DOUTSIDE -O1 -g -fPIC -c $SOURCES/tests/heap/operators.cc\n";

class HeapLinking : public InstalledTest
{
protected:
    void SetUp() override
    {
        InstalledTest::SetUp();
        defaults_ = {{"PMCSDK_EVENTS", "heap/period=1/"}, {"PMCSDK_OUTPUT", "out.folded"}};
    }

    void ExpectBlocks(long of_operators)
    {
        EXPECT_EQ(stacks().Weight("keeps"), 100000);
        EXPECT_EQ(stacks().LeafWeight("via_.*"), of_operators * 8192);
        EXPECT_EQ(std::remove((folder_ / "out.folded").c_str()), 0);
    }
};

TEST_F(HeapLinking, KeepsAnAllocatorThatIsLinkedBeforeOrAfter)
{
    const std::string compile = kCompile + "-Wl,--as-needed ";

    for (const std::string &libraries :
         {"-l:libjemalloc.so.2" + kWrappers, kWrappers + "-l:libjemalloc.so.2"}) {
        MustShell(compile + libraries + "\n./outside");
        EXPECT_EQ(Fact("jemalloc"), 1);
        ExpectBlocks(0);
    }
}

TEST_F(HeapLinking, ServesAStaticCxxLibraryAndAPluginsOwn)
{
    MustShell(kOperators + kCompile + "operators.o" + kWrappers + "-l:libstdc++.a\n./outside");
    ExpectBlocks(4);
    MustShell("c++ -shared -o plugin.so operators.o\n" + kCompile + kWrappers +
              "\n./outside ./plugin.so");
    ExpectBlocks(4);
    MustShell("LD_PRELOAD=libjemalloc.so.2 ./outside ./plugin.so");
    ExpectBlocks(4);
}

TEST_F(HeapLinking, RecordKeepsTheUsersPreloadAndCountsNothingTwice)
{
    for (const std::string &libraries : {kCoreAlone, kWrappers}) {
        MustShell(kCompile + libraries +
                  "\nLD_PRELOAD=libjemalloc.so.2 pmcsdk record -- ./outside");
        EXPECT_EQ(Fact("jemalloc"), 1);
        ExpectBlocks(0);
    }
}

TEST_F(HeapLinking, TellsAProgramWithItsOwnMallocWhatToDo)
{
    MustShell(kCompile + "-fno-builtin -DOWN_MALLOC" + kWrappers);
    EXPECT_THAT(Shell("./outside").out, HasSubstr("call pmcsdk_heap_allocated()"));
    const Outcome recorded = Shell("pmcsdk record -- sh -c './outside; true'");
    EXPECT_EQ(recorded.status, 125);
    EXPECT_THAT(recorded.err, AllOf(HasSubstr("call pmcsdk_heap_allocated()"),
                                    HasSubstr("allocations of 1 process could not be seen")));

    MustShell(kCompile + "-fno-builtin -DOWN_MALLOC -DREPORTS" + kCoreAlone + "\n./outside");
    ExpectBlocks(0);
}

TEST_F(HeapLinking, WorksUnderTheSanitizers)
{
    const std::string script = "$CC" + kCompile.substr(2) + "operators.o -fsanitize=$SANITIZER" +
                               kWrappers + "-lstdc++\nsetarch -R ./outside";

    MustShell(kOperators);
    for (const std::string compiler : {"gcc", "clang"}) {
        for (const std::string sanitizer : {"address", "thread"}) {
            SCOPED_TRACE(testing::Message() << compiler << " " << sanitizer);
            MustShell(script, {{"CC", compiler},
                               {"SANITIZER", sanitizer},
                               {"NEVER_FAILS", "1"},
                               {"ASAN_OPTIONS", "detect_leaks=0"}});
            EXPECT_EQ(stacks().Weight("keeps"), 100000);
            EXPECT_EQ(stacks().Weight("via_.*"), 4 * 8192);
        }
    }
}

TEST_F(HeapLinking, HasTargetsForCMake)
{
    WriteFile(folder_ / "CMakeLists.txt", R"(
        cmake_minimum_required(VERSION 3.13)
        project(outside C)
        find_package(pmcsdk REQUIRED)
        add_compile_options(-g -D_GNU_SOURCE)
        foreach(kind heap heap_static)
          add_executable(${kind} $ENV{SOURCES}/tests/heap/outside.c)
          target_link_libraries(${kind} pmcsdk::${kind})
        endforeach())");
    MustShell("cmake -B build -DCMAKE_PREFIX_PATH=$PREFIX && make -C build && build/heap");
    ExpectBlocks(0);
    MustShell("build/heap_static");
    ExpectBlocks(0);
}

TEST_F(HeapLinking, TheCoreAloneHasNoWrapper)
{
    MustShell("nm --defined-only $PREFIX/lib/libpmcsdk.a $PREFIX/lib/libpmcsdk.so");
    EXPECT_THAT(outcome_.out, AllOf(HasSubstr(" pmcsdk_heap_freed\n"),
                                    Not(ContainsRegex(" (malloc|free|_Znwm)\n"))));
}

TEST_F(HeapLinking, GosToolReadsTheEndpoint)
{
    MustShell(kCompile + "-DSERVES" + kWrappers + "$(pkg-config --libs pmcsdk-http)");
    const Process server(
        folder_, WithErrors({"./outside"}),
        ShellEnvironment({{"PMCSDK_LISTEN", "0"}, {"PMCSDK_EVENTS", "cpu,heap/period=1/"}}));
    const int port = PortIn([&] { return server.Output(); });
    const auto fetch = [&](const std::string &path, const std::string &file) {
        WriteFile(folder_ / file, Get(port, "/debug/pprof/" + path).body);
    };
    const auto pprof = [&](const std::string &words) {
        MustShell("go tool pprof " + words, {{"HOME", folder_.path()}});
        return outcome_.out;
    };

    ASSERT_TRUE(Eventually(
        [&] { return SeriesIn(Get(port, "/metrics").body)["pmcsdk_heap_live_bytes"] > 200000; }));
    fetch("heap", "old");
    fetch("heap?seconds=1", "grown");
    fetch("allocs", "new");
    fetch("profile?seconds=1", "cpu");
    EXPECT_THAT(pprof("-raw old"),
                AllOf(HasSubstr("PeriodType: space bytes"),
                      HasSubstr("\nalloc_objects/count alloc_space/bytes inuse_objects/count "
                                "inuse_space/bytes[dflt]\n")));
    EXPECT_THAT(pprof("-top -nodefraction=0 -unit=B new"),
                AllOf(HasSubstr("Type: alloc_space"), ContainsRegex("100000B[^\n]*keeps")));
    EXPECT_THAT(pprof("-top -nodefraction=0 grown"),
                AllOf(HasSubstr("leaks"), Not(HasSubstr("keeps"))));
    EXPECT_THAT(pprof("-top -nodefraction=0 -sample_index=inuse_space -diff_base=old new"),
                AllOf(HasSubstr("leaks"), Not(HasSubstr("keeps"))));
    EXPECT_THAT(pprof("-raw cpu"), Not(HasSubstr("inuse")));
}

TEST_F(HeapLinking, TheEndpointSaysAtOnceThatTheHeapIsOff)
{
    MustShell(kCompile + "-DSERVES" + kWrappers + "$(pkg-config --libs pmcsdk-http)");
    const Process server(folder_, WithErrors({"./outside"}),
                         ShellEnvironment({{"PMCSDK_LISTEN", "0"}, {"PMCSDK_EVENTS", "cpu"}}));
    const Response response =
        Get(PortIn([&] { return server.Output(); }), "/debug/pprof/heap?seconds=300");

    EXPECT_EQ(response.status, 404);
    EXPECT_THAT(response.body, HasSubstr("add 'heap' to PMCSDK_EVENTS"));
}

} // namespace
