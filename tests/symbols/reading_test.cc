// Names and source as a reader gets them, from programs that are built as people build theirs.
#include "tests/support/installed.h"

#include <set>

using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Not;

namespace
{

const std::string kBurn = R"(#include <time.h>
#define KEPT __attribute__((noinline, noclone))
#define BURN() for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) \
    for (volatile int i = 0; i < 200000; i++) continue
)";

class Reading : public InstalledTest
{
protected:
    void Write(const std::string &name, const std::string &code)
    {
        WriteFile(folder_ / "burn.h", kBurn);
        WriteFile(folder_ / name, "#include \"burn.h\"\n" + code);
    }

    // Builds "a.out", and records it.
    void Record(const std::string &build)
    {
        MustShell(build + "; pmcsdk record -o out.folded,out.json,out.txt,out.pmclog -- ./a.out");
    }

    std::set<std::string> Names() const
    {
        const Stacks all = stacks();
        std::set<std::string> names;

        for (const Stacks::Row &row : all.rows())
            names.insert(row.frames.begin(), row.frames.end());
        return names;
    }

    void WriteSimple()
    {
        Write("a.c",
              "static KEPT void hidden(void)\n{\n    BURN();\n}\nint main(void) { hidden(); }\n");
    }
};

TEST_F(Reading, InlinedNamesakesAndOverloadsStayApart)
{
    Write("a.cc", R"(#define INLINED inline __attribute__((always_inline))
namespace { struct A { INLINED void run() { BURN(); } }; struct B { INLINED void run() { BURN(); } }; }
static INLINED void load(int) { BURN(); }
static INLINED void load(double) { BURN(); }
int main() { A().run(); B().run(); load(1); load(1.0); [](long) __attribute__((always_inline)) { BURN(); }(1); }
)");
    Record("g++ -O2 -g a.cc");
    EXPECT_THAT(Names(), AllOf(IsSupersetOf({"(anonymous namespace)::A::run()",
                                             "(anonymous namespace)::B::run()", "load(int)",
                                             "load(double)"}),
                               Contains(HasSubstr("main::{lambda(long)#1}"))));
}

TEST_F(Reading, StaticNamesakesGetTheirFiles)
{
    Write("a.c", "static KEPT void step(void) { BURN(); }\nvoid other(void);\nint main(void) { "
                 "step(); other(); }\n");
    Write("b.c", "static KEPT void step(void) { BURN(); }\nvoid other(void) { step(); }\n");
    Record("gcc -O2 -g a.c b.c");
    EXPECT_THAT(Names(), IsSupersetOf({"step [a.c]", "step [b.c]"}));
}

TEST_F(Reading, SuffixesGoAndRustIsDemangled)
{
    Write("a.c", R"(#define NAMED(f, name) KEPT void f(void) __asm__(name); void f(void) { BURN(); }
NAMED(a, "parse.__uniq.1234.__part.2")
NAMED(b, "_ZN4shop5order5total17h0123456789abcdefE")
NAMED(c, "_RNvNtCs1234_4shop5stock7reserve")
int main(void) { a(); b(); c(); }
)");
    Record("gcc -O2 -fno-ipa-icf a.c");
    EXPECT_THAT(Names(), IsSupersetOf({"parse", "shop::order::total", "shop::stock::reserve"}));
}

TEST_F(Reading, FunctionsThatTheLinkerFoldedSaySo)
{
    Write("a.c", "KEPT void left(void) { BURN(); }\nKEPT void right(void) { BURN(); }\nint "
                 "main(void) { left(); right(); }\n");
    Record("gcc -O2 -g -fno-ipa-icf -ffunction-sections -fuse-ld=lld -Wl,--icf=all a.c");
    EXPECT_THAT(Names(), Contains(ContainsRegex("^(left|right) \\[folded with others\\]")));
}

TEST_F(Reading, AStubIsNamedAfterItsFunction)
{
    WriteFile(folder_ / "b.c", "void nothing(void) {}\n");
    Write("a.c", "void nothing(void);\nint main(void) { while (clock() < CLOCKS_PER_SEC) for (int "
                 "i = 0; i < 100000; i++) nothing(); }\n");
    Record("gcc -O2 -shared -fPIC b.c -o b.so; gcc -O2 a.c ./b.so");
    EXPECT_THAT(Names(), Contains("nothing@plt"));
}

TEST_F(Reading, GeneratedCodeIsNamedByAMapOfTheSameUser)
{
#ifndef __x86_64__
    GTEST_SKIP() << "the generated code is for x86-64";
#endif
    Write("a.c", R"(#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
int main(int count, char **arguments)
{
    /* A frame, and a loop that counts its argument down. */
    void *code = memcpy(mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3", 11);
    char path[64];
    sprintf(path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx b JS:*sum \033[31m<b>\r\n", (long)code);
    fflush(map);
    if (symlink(path, "map") != 0 || (count > 1 && fchown(fileno(map), 65534, 65534) != 0))
        return 1;
    while (clock() < CLOCKS_PER_SEC / 3)
        ((void (*)(long))code)(1000000);
}
)");
    const std::string clean_up = "; rm $(readlink map) map";

    MustShell("gcc -O1 -fno-omit-frame-pointer a.c; pmcsdk record -o out.folded -- ./a.out" +
              clean_up);
    EXPECT_GT(stacks().ShareUnder("JS:.sum .x1b.31m<b>", "main"), 0.9)
        << ReadFile(folder_ / "out.folded");
    NEED_ROOT();
    MustShell("pmcsdk record -o out.folded -- ./a.out stranger" + clean_up);
    EXPECT_THAT(Names(), Not(Contains(HasSubstr("sum"))));
}

TEST_F(Reading, MiniDebugInfoGivesNamesAndTheReportSaysWhatIsMissing)
{
    WriteSimple();
    Record("gcc -O2 a.c; objcopy --only-keep-debug a.out mini; xz mini; strip a.out;"
           "objcopy --add-section .gnu_debugdata=mini.xz a.out");
    EXPECT_THAT(Names(), Contains("hidden"));
    EXPECT_THAT(ReadFile(folder_ / "out.txt"),
                ContainsRegex("missing +[^\n]*a.out, because .* -g"));
}

TEST_F(Reading, ARelativeDwzLinkIsFollowed)
{
    Write("a.c", "static inline __attribute__((always_inline)) void inlined(void) { BURN(); }\nint "
                 "main(void) { inlined(); }\n");
    Record("mkdir bin common; gcc -O2 -g a.c -o bin/a; cp bin/a bin/b; dwz -m common/both -r bin/a "
           "bin/b; ln -s bin/a a.out");
    EXPECT_THAT(Names(), Contains("inlined"));
}

TEST_F(Reading, OnlyTheToolAsksDebuginfod)
{
    const Environment server = {{"DEBUGINFOD_URLS", "file://" + folder_ / "server"},
                                {"DEBUGINFOD_CACHE_PATH", folder_ / "cache"}};

    Write("a.c", "#include <pmcsdk/pmcsdk.h>\nstatic KEPT void hidden(void) { BURN(); }\nint "
                 "main(void) { pmcsdk_start(0); hidden(); }\n");
    MustShell("gcc -O2 -g -Wl,--build-id=0xfeedc0de12345678 a.c $(pkg-config --cflags --libs "
              "pmcsdk); mkdir -p "
              "server/buildid/feedc0de12345678;"
              "cp a.out server/buildid/feedc0de12345678/debuginfo; strip a.out;"
              "PMCSDK_OUTPUT=out.folded,out.pmclog "
              "./a.out",
              server);
    EXPECT_THAT(Names(), AllOf(Not(testing::IsEmpty()), Not(Contains("hidden"))));
    MustShell("pmcsdk report out.pmclog -o out.folded", server);
    EXPECT_THAT(Names(), Contains("hidden"));
}

TEST_F(Reading, ADeletedPluginKeepsItsExportedNames)
{
    Write("b.c", "void plugin_work(void) { BURN(); }\n");
    Write("a.c", R"(#include <dlfcn.h>
#include <unistd.h>
int main(void) { void *b = dlopen("./b.so", RTLD_NOW); unlink("b.so"); ((void (*)(void))dlsym(b, "plugin_work"))(); }
)");
    Record("gcc -O2 -shared -fPIC b.c -o b.so; gcc a.c");
    EXPECT_THAT(Names(), Contains("plugin_work"));
}

TEST_F(Reading, AnnotateShowsTheHotLineWhereverTheSourceHasGone)
{
    WriteSimple();
    Record("gcc -O2 -g a.c");
    const std::string hot_line = "[0-9]%[^\n]* 4 +BURN\\(\\);";

    EXPECT_THAT(Shell("pmcsdk annotate out.pmclog hidden").out, ContainsRegex(hot_line));
    MustShell("mkdir moved; mv a.c moved");
    EXPECT_THAT(Shell("pmcsdk annotate --source-dir moved out.pmclog ' hid*'").out,
                ContainsRegex(hot_line));
    const Outcome mistyped = Shell("pmcsdk annotate out.pmclog hiden");

    EXPECT_EQ(mistyped.status, 1);
    EXPECT_THAT(mistyped.err, HasSubstr("hidden"));
}

TEST_F(Reading, APageHasSourceOnlyWhenAskedAndATimeAxisAlways)
{
    WriteSimple();
    Record("gcc -O2 -g a.c");
    MustShell(
        "pmcsdk report out.pmclog -o plain.html; pmcsdk report --source out.pmclog -o source.html");
    EXPECT_THAT(ReadFile(folder_ / "plain.html"),
                AllOf(Not(HasSubstr("BURN")), HasSubstr("\"start_unix_ms\"")));
    EXPECT_THAT(ReadFile(folder_ / "source.html"), HasSubstr("BURN"));
}

TEST_F(Reading, AProgramGoesByTheNameThatItWasStartedWith)
{
    WriteSimple();
    Record("gcc -O2 a.c -o checker; ln -s checker a.out");
    EXPECT_THAT(ReadFile(folder_ / "out.txt"), testing::StartsWith("pmcsdk   a.out "));
}

} // namespace
