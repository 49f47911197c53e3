// The installed tree, as programs meet it.
#include "tests/support/installed.h"

#include <algorithm>
#include <dlfcn.h>
#include <set>
#include <unistd.h>

extern "C" {
#include "src/kern_iface/libc.h"
#include "src/settings/settings.h"
}

using testing::HasSubstr;
using testing::Not;

namespace
{

using Installed = InstalledTest;

TEST_F(Installed, TheDemoFindsTheBookshopsHotSpot)
{
    MustShell("cd $SOURCES && samples/bookshop/demo.sh 1");
    EXPECT_THAT(outcome_.out,
                testing::ContainsRegex("HOTTEST FUNCTIONS +MODULE\n[ 0-9.%]+edit_distance "));
    EXPECT_THAT(outcome_.out, testing::ContainsRegex("\n /search [^\n]* edit_distance\n"));
}

TEST_F(Installed, DisablingLeavesNoCode)
{
    WriteFile(folder_ / "empty.c", "int use_everything(int levels) { return 0; }");
    MustShell(R"(cc -DPMCSDK_DISABLE -I$PREFIX/include -c $SOURCES/tests/programs/every_use.c
                 test $(nm every_use.o | grep -c pmcsdk) = 0
                 cc -O2 -DPMCSDK_DISABLE -I$PREFIX/include -c $SOURCES/tests/programs/every_use.c empty.c
                 for name in every_use empty; do objcopy -O binary -j .text $name.o $name.text; done
                 cmp every_use.text empty.text)");
}

TEST_F(Installed, BothLibrariesExportOnlyTheApiAndTheWrappers)
{
#define AS_NAME(name) #name,
    std::set<std::string> expected = {"sigwait", "sigwaitinfo", WRAPPED_FUNCTIONS(AS_NAME)};

    for (const std::string &name :
         Split("start stop configure dump reset mark trigger watch last_error scope_enter "
               "scope_leave "
               "label_enter "
               "label_leave task_create task_resume task_suspend task_destroy render window_open "
               "window_render window_close counters_open counters_start counters_stop "
               "counters_read counters_write counters_describe counters_close counters_size "
               "counters_inline_thread inline_enter_slowly inline_label_slowly inline_gate "
               "inline_this_tree heap_allocated heap_freed inline_heap_gate_1 inline_heap_move_1 "
               "inline_heap_note_1 inline_heap_thread_1",
               ' '))
        expected.insert("pmcsdk_" + name);
    for (const std::string library : {"-D $PREFIX/lib/libpmcsdk.so", "$PREFIX/lib/libpmcsdk.a"}) {
        const std::string symbols = "nm --extern-only --defined-only " + library;

        MustShell(symbols + R"( | awk 'NF == 3 && $2 != "W" { print $3 }')");
        EXPECT_THAT(Split(outcome_.out, '\n'), testing::UnorderedElementsAreArray(expected))
            << library;
        // The wrappers of waits are weak, and each must stand in front of a function of libc's.
        MustShell(symbols + R"( | awk '$2 == "W" { print $3 }')");
        for (const std::string &name : Split(outcome_.out, '\n'))
            EXPECT_NE(dlsym(RTLD_DEFAULT, name.c_str()), nullptr) << name << " in " << library;
    }
    MustShell("ldd $PREFIX/lib/libpmcsdk.so");
    EXPECT_THAT(outcome_.out,
                Not(testing::ContainsRegex("libstdc|libunwind|libdw|libelf|libz|http")));
    for (const std::string library :
         {"-D $PREFIX/lib/libpmcsdk_http.so", "$PREFIX/lib/libpmcsdk_http.a"}) {
        MustShell("nm --extern-only --defined-only " + library + " | awk 'NF == 3 { print $3 }'");
        EXPECT_EQ(outcome_.out, "pmcsdk_http_serve_1\n") << library;
    }
}

TEST_F(Installed, TheManualIsWellFormedAndListsEverySettingAndWrapper)
{
    MustShell("for page in $PREFIX/share/man/*/*; do groff -man -t -ww -z $page; done");
    EXPECT_EQ(outcome_.err, "");
    MustShell(
        R"(for name in $(nm -D --defined-only $PREFIX/lib/libpmcsdk.so | grep -o 'pmcsdk_.*'); do
                     case $name in *inline*) ;; *) test -e $PREFIX/share/man/man3/$name.3 || echo $name ;; esac
                 done)");
    EXPECT_EQ(outcome_.out, "") << "these have no page";
    for (const setting &each : pmcsdk_settings) {
        const std::string flag = each.flag != 0 ? std::string("`-") + each.flag + "`, " : "";
        std::string long_flag = each.field;
        std::replace(long_flag.begin(), long_flag.end(), '_', '-');
        const std::string fallback =
            *each.fallback != '\0' ? std::string("`") + each.fallback + "`" : "none";
        std::ostringstream row;

        row << "| `" << each.variable << "` | `" << each.field << "` | " << flag << "`--"
            << long_flag << "` | " << fallback << " | " << each.help << " |\n";
        EXPECT_THAT(ReadFile("docs/reference.md"), HasSubstr(row.str()));
        EXPECT_THAT(ReadFile(prefix_ / "share/man/man7/pmcsdk.7"), HasSubstr(each.variable));
    }
    MustShell("nm -D --defined-only --just-symbols $PREFIX/lib/libpmcsdk.so | grep -v pmcsdk_");
    for (const std::string &name : Split(outcome_.out, '\n'))
        EXPECT_THAT(ReadFile("docs/host.md"), HasSubstr("`" + name + "`"));
}

// An ordinary user may lock 8 MiB, and mlockall() counts all that is mapped.
TEST_F(Installed, LinkingMapsUnderAMebibyteUntilTheStart)
{
    WriteFile(folder_ / "host.c", R"(
        #include <pmcsdk/pmcsdk.h>
        #include <stdio.h>
        int main(int count, char **arguments)
        {
            long kib = 0;
            char line[256];
            PMC_SCOPE("main");
            pmcsdk_mark("stopped");
            for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);)
                sscanf(line, "VmSize: %ld", &kib);
            printf("added_kib %ld\n", SIGN * kib);
            return count > 1 ? pmcsdk_start(NULL) : 0;
        })");
    for (const std::string library : {"-L$PREFIX/lib -lpmcsdk", "$PREFIX/lib/libpmcsdk.a"}) {
        MustShell("cc -DSIGN=-1 -DPMCSDK_DISABLE -I$PREFIX/include host.c && ./a.out\n"
                  "cc -DSIGN=1 -I$PREFIX/include host.c " +
                  library + " && ./a.out");
        EXPECT_THAT(Fact("added_kib"), testing::AllOf(testing::Gt(0), testing::Lt(1024)))
            << library;
    }
}

// Another thread stays inside dlopen() until the dump and the stop are over.
TEST_F(Installed, ADumpNamesCxxFunctionsWithoutTheLoadersLock)
{
    WriteFile(folder_ / "plugin.c", R"(
        void stay(void);
        __attribute__((constructor)) static void on_load(void) { stay(); })");
    WriteFile(folder_ / "host.c", R"(
        #include <dlfcn.h>
        #include <pmcsdk/pmcsdk.h>
        #include <pthread.h>
        #include <time.h>
        #include <unistd.h>
        static pthread_barrier_t inside;
        void stay(void) { pthread_barrier_wait(&inside); pthread_barrier_wait(&inside); }
        static void *load(void *path) { return dlopen(path, RTLD_NOW); }
        void spin(void) __asm__("_ZN4shop4spinEv");
        void spin(void) { while (clock() < CLOCKS_PER_SEC / 10) for (volatile int i = 0; i < 99999; i++); }
        int main(void)
        {
            pthread_t thread;
            alarm(30);
            pthread_barrier_init(&inside, NULL, 2);
            int failed = pmcsdk_start(NULL);
            spin();
            pthread_create(&thread, NULL, load, "./plugin.so");
            pthread_barrier_wait(&inside);
            failed |= pmcsdk_dump("-") | pmcsdk_stop();
            pthread_barrier_wait(&inside);
            return failed != 0 || pthread_join(thread, NULL) != 0;
        })");
    MustShell("cc -shared -fPIC plugin.c -o plugin.so");
    for (const std::string library : {"-L$PREFIX/lib -lpmcsdk", "$PREFIX/lib/libpmcsdk.a"}) {
        MustShell("cc -rdynamic -I$PREFIX/include host.c " + library + " && ./a.out");
        EXPECT_THAT(outcome_.err, HasSubstr("shop::spin")) << library;
    }
}

// ---- Hosts that are themselves unusual ----

struct Build {
    const char *name, *compile, *launch;
};

class UnusualHost : public InstalledTest, public testing::WithParamInterface<Build>
{
};

void PrintTo(const Build &build, std::ostream *out)
{
    *out << build.compile;
}

// Older ThreadSanitizers cannot cope with as much randomness as newer kernels use.
#define NO_ASLR "$(setarch -R echo setarch -R)"
#define SHARED " $(pkg-config --libs pmcsdk)"
#define STATIC " $PREFIX/lib/libpmcsdk.a"

INSTANTIATE_TEST_SUITE_P(
    Built, UnusualHost,
    testing::Values(Build{"static", "gcc" STATIC, ""},
                    Build{"static_not_pie", "gcc -no-pie -fno-pie" STATIC, ""},
                    Build{"gcc_asan", "gcc -fsanitize=address,undefined" SHARED, ""},
                    Build{"gcc_asan_static", "gcc -fsanitize=address" STATIC, ""},
                    Build{"clang_asan", "clang -fsanitize=address" SHARED, ""},
                    Build{"clang_asan_static", "clang -fsanitize=address" STATIC, ""},
                    Build{"gcc_tsan", "gcc -fsanitize=thread" SHARED, NO_ASLR},
                    Build{"gcc_tsan_static", "gcc -fsanitize=thread" STATIC, NO_ASLR},
                    Build{"clang_tsan", "clang -fsanitize=thread" SHARED, NO_ASLR},
                    Build{"clang_tsan_static", "clang -fsanitize=thread" STATIC, NO_ASLR},
                    Build{"jemalloc", "gcc -Wl,--no-as-needed -l:libjemalloc.so.2" SHARED, ""},
                    Build{"jemalloc_preloaded", "gcc" SHARED,
                          "env LD_PRELOAD=libjemalloc.so.2 MALLOC_CONF=background_thread:true"},
                    Build{"gdb", "gcc" SHARED, "gdb -nx -batch -return-child-result -ex run"},
                    Build{"recorded", "gcc" SHARED, "pmcsdk record"},
                    Build{"recorded_static", "gcc" STATIC, "pmcsdk record"},
                    Build{"recorded_asan", "gcc -fsanitize=address" SHARED, "pmcsdk record"},
                    Build{"recorded_tsan", "gcc -fsanitize=thread" SHARED,
                          NO_ASLR " pmcsdk record"}),
    [](const auto &build) { return std::string(build.param.name); });

TEST_P(UnusualHost, IsProfiledWithWholeStacksAndReportsNothing)
{
    const std::string compile = GetParam().compile;
    const size_t flags = compile.find(' ');

    MustShell(compile.substr(0, flags) +
              " -g -O1 -I$PREFIX/include $SOURCES/tests/programs/linked.c" + compile.substr(flags));
    MustShell(std::string(GetParam().launch) + " ./a.out");
    EXPECT_THAT(outcome_.err, Not(testing::ContainsRegex("Sanitizer|pmcsdk:")));
    EXPECT_GT(stacks().Weight("allocating"), 300);
    EXPECT_LT(stacks().ShareUnder(".*", "\\[truncated\\]"), 0.05);
    EXPECT_GT(report().Calls("allocating"), 0);
}

TEST_F(Installed, ThreadSanitizerSeesThatATaskIsHandedOver)
{
    MustShell(
        "gcc -fsanitize=thread -g -I$PREFIX/include $SOURCES/tests/programs/shared_task.c" SHARED);
    MustShell(NO_ASLR " ./a.out", {{"PMCSDK_SLOW", "request>1us"}});
    EXPECT_THAT(outcome_.err, Not(HasSubstr("Sanitizer")));
    EXPECT_EQ(report().Calls("request/step"), 200);
}

TEST_F(Installed, AHostMayLoadAndUnloadTheLibrary)
{
    MustShell(R"(cc -O2 $SOURCES/tests/programs/plain.c
                 cc -shared -o plugin.so -Wl,--undefined=pmcsdk_start)" STATIC);
    for (const std::string library : {"libpmcsdk.so.1", "./plugin.so"}) {
        MustShell("rm -f out.* && ./a.out dlopen " + library);
        EXPECT_GT(stacks().Weight("visible"), 60) << library;
        EXPECT_GT(stacks().Weight("hidden"), 60) << library;
    }
}

TEST_F(Installed, AHostMayHaveMoreThreadLocalDataThanOurStacks)
{
    WriteFile(folder_ / "large.c", "__thread char large[6 << 20];");
    MustShell("cc -g -I$PREFIX/include $SOURCES/tests/programs/linked.c large.c" SHARED
              " && ./a.out");
    EXPECT_GT(stacks().Weight("allocating"), 300);
}

TEST_F(Installed, ASetUidProgramIgnoresTheEnvironment)
{
    NEED_ROOT();
    MustShell("cc -I$PREFIX/include $SOURCES/tests/programs/linked.c" STATIC
              " && chown 65534 a.out && chmod u+s a.out");
    MustShell("./a.out", {{"PMCSDK_HZ", "not a number"}});
    EXPECT_THAT(folder_.Find("out.*"), testing::IsEmpty());
}

} // namespace
