// The formats, as functions of a profile that is written out here.
#include "tests/support/report.h"

#include <zlib.h>

extern "C" {
#include "src/export/formats.h"
#include "src/export/words.h"
}

using testing::HasSubstr;
using testing::Not;

namespace
{

constexpr uint64_t kMs = NS_PER_MS;

class Export : public testing::Test
{
protected:
    // main calls parse, into which scan is inlined; and main calls itself.
    Export()
    {
        data_.program = "/opt/shop";
        data_.pid = 42;
        data_.start_unix_ns = 1800000000 * NS_PER_S;
        data_.duration_ns = 2000 * kMs;
        data_.process_count = 1;
        data_.cpu_ns = threads_[0].cpu_ns;
        events_[0].counts = threads_[0].counts[0];
        data_.events = events_, data_.event_count = 1;
        data_.profiler_cpu_ns = 3 * kMs;
        data_.warnings = warnings_;
        data_.modules = modules_, data_.module_count = COUNT_OF(modules_);
        data_.functions = functions_, data_.function_count = COUNT_OF(functions_);
        data_.locations = locations_, data_.location_count = COUNT_OF(locations_);
        data_.stacks = stacks_, data_.stack_count = COUNT_OF(stacks_);
        data_.scopes = scopes_, data_.scope_count = COUNT_OF(scopes_);
        data_.threads = threads_, data_.thread_count = COUNT_OF(threads_);
    }

    std::string Render(renderer *render) const
    {
        arena scratch = {};
        buffer out = {};

        render(&data_, &scratch, &out);
        EXPECT_FALSE(scratch.failed || out.failed);
        std::string text(out.data, out.data + out.size);
        pmcsdk_buffer_free(&out);
        pmcsdk_arena_clear(&scratch);
        return text;
    }

    Report Json() const
    {
        WriteFile(folder_ / "out.json", Render(pmcsdk_render_json));
        return Report(folder_ / "out.json");
    }

    std::string UnzippedPprof() const
    {
        std::string text(1 << 16, '\0');

        WriteFile(folder_ / "out.pb.gz", Render(pmcsdk_render_pprof));
        gzFile file = gzopen((folder_ / "out.pb.gz").c_str(), "rb");
        text.resize(
            static_cast<size_t>(gzread(file, text.data(), static_cast<unsigned>(text.size()))));
        EXPECT_EQ(gzdirect(file), 0);
        gzclose(file);
        return text;
    }

    void NameEverything(const char *name)
    {
        data_.program = modules_[0].path = warnings_[0] = threads_[0].name = inlined_[0].file =
            name;
        data_.warning_count = 1;
        for (profile_function &function : functions_)
            function.name = function.linker_name = name;
        for (profile_scope &scope : scopes_)
            scope.name = name;
        stacks_[0].thread = name;
    }

    Folder folder_;
    const char *warnings_[1] = {};
    profile_module modules_[1] = {
        {"/opt/shop", "abcd", 0x1000, 0x1000, 0x2000, 0x1000, true, true, MODULE_EXECUTABLE, 0}};
    profile_function functions_[3] = {
        {"main", "main", 0, true, 0}, {"parse", "parse", 0, true, 0}, {"scan", "scan", 0, true, 0}};
    profile_frame inlined_[2] = {{2, 7, "/src/shop/scan.h"}, {1, 20, "/src/shop/parse.c"}};
    profile_frame in_main_[1] = {{0, 5, "/src/shop/main.c"}};
    profile_location locations_[2] = {{0x1100, 0, 2, inlined_}, {0x1200, 0, 1, in_main_}};
    uint32_t parsing_[2] = {0, 1}, recursing_[2] = {1, 1};
    profile_event events_[2] = {{"cpu", UNIT_NS, 10 * kMs, {}, 0, true},
                                {"page-faults", UNIT_COUNT, 1, {0, 25, 0, 25, 25}, 0, true}};
    profile_stack stacks_[3] = {
        {"worker", 0, 1, NO_INDEX, 2, parsing_, {}, {50, 50, 0, 500 * kMs, 0, 0, 0}},
        {"other", 0, 1, NO_INDEX, 2, parsing_, {}, {25, 25, 0, 250 * kMs, 0, 0, 0}},
        {"worker", 0, NO_INDEX, NO_INDEX, 2, recursing_, {}, {25, 15, 0, 250 * kMs, 0, 0, 0}}};
    latency_bucket buckets_[3] = {{kMs, 89}, {5 * kMs, 10}, {50 * kMs, 1}};
    profile_scope scopes_[2] = {
        {"serve", NO_INDEX, {}, 0, 0, nullptr, nullptr, 0, 0, nullptr, 0, 0},
        {"parse",
         0,
         {100, 900 * kMs, 800 * kMs, 750 * kMs},
         0,
         51 * kMs,
         buckets_,
         nullptr,
         3,
         0,
         nullptr,
         0,
         0}};
    profile_thread threads_[1] = {
        {"worker", 43, 1, 1250 * kMs, {{10, 90, 0, 1000 * kMs, 1250 * kMs}}, nullptr}};
    profile data_ = {};
};

TEST_F(Export, TextIsOneScreen)
{
    EXPECT_EQ(Render(pmcsdk_render_text), ReadFile("tests/report.golden.txt"));
}

TEST_F(Export, FoldedMergesThreadsAndExpandsInlinedCalls)
{
    EXPECT_EQ(Render(pmcsdk_render_folded), "main;main 25\nmain;parse;scan 75\n");
}

TEST_F(Export, JsonCountsARecursiveFunctionOnceAndLeavesTheUnmeasuredNull)
{
    const Report report = Json();

    EXPECT_EQ(report.cpu["unsampled"], 250e6);
    EXPECT_EQ(report.functions.at(1).Text("name"), "main");
    EXPECT_EQ(report.functions.at(1)["total_ns"], 1000e6);
    EXPECT_EQ(report.scopes.at("serve/parse")["p50_ns"], 1e6);
    EXPECT_EQ(report.scopes.at("serve/parse")["p90_ns"], 5e6);
    EXPECT_EQ(report.scopes.at("serve/parse")["p99_ns"], 5e6);
    EXPECT_TRUE(report.scopes.at("serve").IsNull("p50_ns"));
}

TEST_F(Export, AnEmptyProfileIsValidAndSaysSo)
{
    data_.stack_count = data_.scope_count = data_.location_count = data_.function_count = 0;
    events_[0].counts = {};
    EXPECT_THAT(Render(pmcsdk_render_text), HasSubstr("none yet"));
    EXPECT_EQ(Render(pmcsdk_render_folded), "");
    EXPECT_TRUE(Json().cpu.IsNull("source"));
    EXPECT_THAT(UnzippedPprof(), HasSubstr("nanoseconds"));
}

TEST_F(Export, UsersTextStaysText)
{
    NameEverything("a;\"b\\\n\033[2J\xff%s");
    EXPECT_EQ(Json().threads.at(0).Text("name"), "a;\"b\\\n\033[2J\\xff%s");
    for (const std::string &text :
         {Render(pmcsdk_render_text), Render(pmcsdk_render_folded), UnzippedPprof()}) {
        EXPECT_THAT(text, HasSubstr("\"b\\\\x0a\\x1b[2J\\xff%s"));
        EXPECT_THAT(text, Not(HasSubstr("\033[")));
    }
    for (const std::string &line : Split(Render(pmcsdk_render_folded), '\n'))
        EXPECT_LE(Split(line, ';').size(), 3U);
}

TEST_F(Export, TextKeepsToItsColumnsWhateverTheNamesAndTheNumbers)
{
    for (const std::string piece : {"x", "漢", "\xff", "word "}) {
        std::string name;
        for (int i = 0; i < 2000; i++)
            name += piece;
        NameEverything(name.c_str());
        data_.pid = threads_[0].tid = 4194304;
        events_[0].period = 100000;
        data_.process_count = 9999999;
        data_.duration_ns = scopes_[1].times.total_ns = scopes_[1].times.self_ns = 1234 * NS_PER_S;
        events_[0].counts = {4999999, 4999999, 9999999, 1234 * NS_PER_S, 1234 * NS_PER_S};
        scopes_[1].times.calls = UINT64_C(1) << 48;
        inlined_[0].line = 9999999;
        for (const std::string &line : Split(Render(pmcsdk_render_text), '\n'))
            ASSERT_LE(pmcsdk_columns_of(line.c_str()), 100U) << line;
    }
}

} // namespace
