// The answers, their cache, and files that cannot be trusted.
#include "tests/symbols/naming.h"

#include <random>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

extern "C" {
#include "src/modules/kernel_module.h"
#include "src/symbols/helper_history.h"
#include "src/symbols/name_cache.h"
}

using testing::HasSubstr;

namespace
{

std::string WithoutDwarf(std::string image)
{
    for (size_t at; (at = image.find(".debug_info")) != std::string::npos;)
        image[at + 1] = '_';
    return image;
}

// A file with a build id is judged by that alone, so it may be rewritten.
class BuiltWithId : public Naming
{
protected:
    void SetUp() override
    {
        Naming::SetUp();
        ASSERT_STRNE(module_.build_id, "");
    }
};

// ---- Answers ----

TEST_F(Naming, GivesLinesAndInlinedCallsWithoutLoadingLibdw)
{
    ExpectLines(AskForLines());
    EXPECT_EQ(Ask(module_.info, FIND_LINES, places_.plain).frames,
              Frames{"subject subject.c:" + std::to_string(places_.plain_line)});
    EXPECT_THAT(ReadFile("/proc/self/maps"), Not(testing::ContainsRegex("libdw|libelf")));
}

TEST_F(Naming, FindsFunctionsAndVariablesWithoutAHelper)
{
    const uint64_t before_ns = pmcsdk_symbols_helper_cpu_ns();
    const Answer function = Ask(module_.info, FIND_FUNCTIONS, places_.inlined);

    EXPECT_EQ(function.frames, Frames{"subject"});
    EXPECT_NE(function.function_start, 0U);
    EXPECT_FALSE(function.is_final);
    EXPECT_EQ(function.shortfall, "");
    EXPECT_EQ(Ask(module_.info, FIND_VARIABLES, places_.variable).frames,
              Frames{"subjects_variable"});
    EXPECT_EQ(Ask(module_.info, FIND_VARIABLES, places_.inlined).frames, Frames{"?"});
    EXPECT_EQ(pmcsdk_symbols_helper_cpu_ns(), before_ns);
}

TEST_F(Naming, LeavesAMappingAlone)
{
    module_.info.kind = MODULE_MAPPING;
    EXPECT_EQ(Ask(module_.info, FIND_VARIABLES, places_.variable).frames, Frames{});
}

TEST_F(Naming, NamesTheKernel)
{
    const std::string symbols = ReadFile("/proc/kallsyms");
    const size_t end = symbols.find(" T schedule\n");
    SKIP_UNLESS(end != std::string::npos, "this kernel does not list its symbols");
    const uint64_t start = std::stoull(symbols.substr(symbols.rfind('\n', end), 20), nullptr, 16);
    SKIP_UNLESS(start != 0, "the kernel hides its addresses");

    const Answer answer = Ask(pmcsdk_kernel_module(), FIND_LINES, start + 4);
    EXPECT_EQ(answer.frames, Frames{"schedule"});
    EXPECT_EQ(answer.function_start, start);
    EXPECT_TRUE(answer.is_final);
}

// ---- The cache ----

TEST_F(Naming, AsksOnlyForNewAddressesUntilItIsStopped)
{
    NEED_GLIBC("musl never unloads a library, so a deleted one can still be read");
    const uint64_t before_ns = pmcsdk_symbols_helper_cpu_ns();
    EXPECT_EQ(Ask(module_.info, FIND_FUNCTIONS, places_.inlined).frames, Frames{"subject"});
    ExpectLines(AskForLines());
    const uint64_t after_ns = pmcsdk_symbols_helper_cpu_ns();
    EXPECT_GT(after_ns, before_ns);

    ExpectLines(AskForLines());
    EXPECT_EQ(Ask(module_.info, FIND_FUNCTIONS, places_.inlined).frames, Frames{"subject"});
    EXPECT_EQ(pmcsdk_symbols_helper_cpu_ns(), after_ns);

    pmcsdk_symbols_stop();
    ExpectLines(AskForLines());
    unlink(path_.c_str());
    EXPECT_EQ(AskForLines().frames, Frames{"?"});
}

TEST_F(BuiltWithId, AFileThatWasBeingCopiedIsReadOnceItIsWhole)
{
    const std::string image = ReadFile(path_);

    WriteFile(path_, "");
    EXPECT_EQ(AskForLines().frames, Frames{"?"});
    WriteFile(path_, image.substr(0, image.size() / 2));
    EXPECT_THAT(AskForLines().shortfall, HasSubstr("incomplete"));
    WriteFile(path_, WithoutDwarf(image));
    EXPECT_EQ(AskForLines().frames, Frames{"subject"});
    WriteFile(path_, image);
    ExpectLines(AskForLines());
}

void CacheOtherNames(uint64_t first, size_t count)
{
    const module_info module = {MODULE_LIBRARY, "other", "", 0, 0, 0, 0, 0};
    std::vector<symbol_query> queries(count);
    symbol_job job = {&module, FIND_FUNCTIONS, queries.data(), count, false};
    struct arena arena = {};
    table texts = table_in(&arena, 0);
    struct lookup lookup = {};

    ASSERT_TRUE(pmcsdk_lookup_begin(&lookup, &job, &texts));
    for (size_t i = 0; i < count; i++) {
        queries[i].address = first + i;
        pmcsdk_lookup_set_function(&lookup, i,
                                   (std::to_string(first + i) + std::string(KIB, '_')).c_str());
    }
    pmcsdk_name_cache_keep(&lookup);
    pmcsdk_lookup_end(&lookup);
    pmcsdk_arena_clear(&arena);
}

TEST_F(Naming, TheCacheKeepsWhatIsInUseInBoundedMemory)
{
    NEED_GLIBC("musl never unloads a library, so a deleted one can still be read");
    EXPECT_THAT(Ask(module_.info, FIND_LINES, places_.plain).frames[0], HasSubstr("subject"));
    ExpectLines(AskForLines());
    unlink(path_.c_str());

    const size_t before_bytes = MappedBytes();
    for (uint64_t round = 0; round < 30; round++) {
        CacheOtherNames(round * 1000, 1000);
        ExpectLines(AskForLines());
    }
    EXPECT_EQ(Ask(module_.info, FIND_LINES, places_.plain).frames, Frames{"?"});
    if (!kSanitized) {
        EXPECT_LT(MappedBytes() - before_bytes, 2 * NAME_CACHE_GENERATION_BYTES + 2 * MIB);
    }
}

TEST_F(Naming, RecurringReportsStartNoHelperOverTheBudget)
{
    const auto ask = [&](uint64_t address) {
        return Ask(module_.info, FIND_LINES, address, pmcsdk_symbolize_within_budget);
    };

    ExpectLines(ask(places_.inlined));
    pmcsdk_helper_history_add_cpu(2 * HELPER_ADVANCE_NS);
    ExpectLines(ask(places_.inlined));
    ExpectFunctionAlone(ask(places_.plain), "half a percent");
    EXPECT_TRUE(Ask(module_.info, FIND_LINES, places_.plain).is_final);
}

// ---- Shortages ----

TEST_F(Naming, SaysSoWhenTheAnswersDoNotFit)
{
    struct budget none = {};
    struct arena arena = {};
    struct error shortfall = {};
    symbol_query query = {};
    symbol_job job = {&module_.info, FIND_LINES, &query, 1, true};

    arena.budget = &none;
    query.address = places_.inlined;
    pmcsdk_symbolize(&job, 1, &arena, &shortfall);
    EXPECT_THAT(shortfall.text, HasSubstr("short of memory"));
    EXPECT_FALSE(job.is_final);
    ExpectLines(AskForLines());
}

TEST_F(Naming, GivesTheLinesOrSaysWhyNotAtEveryLimitOnDescriptors)
{
    rlimit usual = {};
    Answer answer = {};

    getrlimit(RLIMIT_NOFILE, &usual);
    for (rlimit limit = {0, usual.rlim_max}; !answer.is_final; limit.rlim_cur++) {
        ASSERT_LT(limit.rlim_cur, 1000U) << answer.shortfall;
        setrlimit(RLIMIT_NOFILE, &limit);
        answer = AskForLines();
        setrlimit(RLIMIT_NOFILE, &usual);
        EXPECT_NE(answer.is_final, !answer.shortfall.empty()) << limit.rlim_cur;
    }
    ExpectLines(answer);
}

// ---- Damage ----

TEST_F(BuiltWithId, SurvivesAnyCutAndAnyDamage)
{
    const std::string image = ReadFile(path_);
    std::mt19937 random(1); // NOLINT(cert-msc32-c): the same damage in each run
    unsigned named = 0;

    pmcsdk_symbols_stop();
    for (unsigned round = 0; round < 300; round++) {
        std::string damaged =
            image.substr(0, round % 4 == 0 ? random() % image.size() + 1 : SIZE_MAX);

        // The tables of sections and symbols are at the end.
        for (unsigned i = 0; i < 40; i++) {
            const size_t reach = std::min(damaged.size(), i % 2 == 0 ? 4 * KIB : SIZE_MAX);
            damaged[damaged.size() - 1 - random() % reach] = static_cast<char>(random());
        }
        WriteFile(path_, damaged);
        const symbol_search search = round % 15 == 1 ? FIND_LINES : FIND_FUNCTIONS;
        named += Ask(module_.info, search, places_.inlined).frames.back() != "?";
    }
    EXPECT_GT(named, 50U) << "the damage never got past the check of the file's identity";
}

TEST(Tool, FinishesItsReportWhenLibdwDoesNot)
{
    const Folder folder, debug_files;
    const std::string image = ReadFile(Built("tests/symbols/host"));
    const Command report = {
        Built("src/cli/pmcsdk"), "report",          "out.pmclog", "-o", "out.json",
        "--debug-dir",           debug_files.path()};

    WriteFile(debug_files / "host", image);
    WriteFile(folder / "host", WithoutDwarf(image));
    ASSERT_EQ(chmod((folder / "host").c_str(), 0755), 0);
    MustRun(folder, {folder / "host"}, {{"PMCSDK_OUTPUT", "out.pmclog"}, {"PMCSDK_HZ", "1000"}});
    EXPECT_EQ(MustRun(folder, report).err, "");
    EXPECT_THAT(ReadFile(folder / "out.json"), HasSubstr("subject.c"));

    ASSERT_EQ(mkfifo((debug_files / SUBJECT_GATE).c_str(), 0600), 0);
    EXPECT_THAT(MustRun(folder, report).err, HasSubstr("hung"));
    EXPECT_THAT(ReadFile(folder / "out.json"), HasSubstr("\"subject\""));
}

} // namespace
