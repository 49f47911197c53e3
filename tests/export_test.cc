// The formats, as functions of a profile that is written out here.
#include "tests/html/sketch.h"
#include "tests/support/report.h"

#include <nlohmann/json.hpp>
#include <zlib.h>

extern "C" {
#include "src/export/formats.h"
#include "src/export/words.h"
}

using testing::ContainsRegex;
using testing::ElementsAre;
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
        data_.cost = {3 * kMs, 110, kMs / 4, kMs / 2};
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
        return Rendered([&](arena *scratch, buffer *out) { render(&data_, scratch, out); });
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
        data_.program = modules_[0].file.path = warnings_[0] = threads_[0].name = inlined_[0].file =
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
        {{MODULE_EXECUTABLE, "/opt/shop", "abcd", 0, 0x1000, 0x1000, 0x2000, 0x1000}, true, true}};
    profile_function functions_[3] = {
        {"main", "main", 0, true, 0}, {"parse", "parse", 0, true, 0}, {"scan", "scan", 0, true, 0}};
    profile_frame inlined_[2] = {{2, 7, "/src/shop/scan.h"}, {1, 20, "/src/shop/parse.c"}};
    profile_frame in_main_[1] = {{0, 5, "/src/shop/main.c"}};
    profile_location locations_[2] = {{0x1100, 0, 2, inlined_}, {0x1200, 0, 1, in_main_}};
    uint32_t parsing_[2] = {0, 1}, recursing_[2] = {1, 1};
    profile_event events_[2] = {
        {"cpu", UNIT_NS, 10 * kMs, {}, 0, true, MEASURES_CPU_TIME, 0, 0},
        {"page-faults", UNIT_COUNT, 1, {0, 25, 0, 25, 25}, 0, true, MEASURES_OCCURRENCES, 0, 0}};
    profile_stack stacks_[3] = {{"worker",
                                 "shop",
                                 0,
                                 1,
                                 NO_INDEX,
                                 2,
                                 parsing_,
                                 {},
                                 {50, 50, 0, 500 * kMs, 0, 0, 0, 0, 0},
                                 {},
                                 false,
                                 0,
                                 nullptr},
                                {"other",
                                 "shop",
                                 0,
                                 1,
                                 NO_INDEX,
                                 2,
                                 parsing_,
                                 {},
                                 {25, 25, 0, 250 * kMs, 0, 0, 0, 0, 0},
                                 {},
                                 false,
                                 0,
                                 nullptr},
                                {"worker",
                                 "shop",
                                 0,
                                 NO_INDEX,
                                 NO_INDEX,
                                 2,
                                 recursing_,
                                 {},
                                 {25, 15, 0, 250 * kMs, 0, 0, 0, 0, 0},
                                 {},
                                 false,
                                 0,
                                 nullptr}};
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
        {"worker", "shop", 43, 1, 1250 * kMs, {{10, 90, 0, 1000 * kMs, 1250 * kMs}}, nullptr}};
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

// Slow calls, labels and `wall`.
class SlowExport : public testing::Test
{
protected:
    std::string Render(renderer *render)
    {
        return Rendered([&](arena *scratch, buffer *out) { render(shop_.Finish(), scratch, out); });
    }

    std::string Text() { return Render(pmcsdk_render_text); }
    nlohmann::json Json() { return nlohmann::json::parse(Render(pmcsdk_render_json)); }

    std::string Pprof(const std::string &report, const std::string &filter = "-nodefraction=0")
    {
        WriteFile(folder_ / "out.pb.gz", Render(pmcsdk_render_pprof));
        return RunPprof(folder_, {"-sample_index=wall", "-unit=ms", report, filter, "out.pb.gz"});
    }

    // The timeline's events of a phase, as "NAME START END" in ms.
    std::vector<std::string> Timeline(const std::string &phase)
    {
        const nlohmann::json trace = nlohmann::json::parse(Render(pmcsdk_render_trace));
        std::vector<std::string> found;

        for (const nlohmann::json &event : trace.at("traceEvents")) {
            if (event.at("ph") != phase)
                continue;
            const int start = event.at("ts"), end = start + event.value("dur", 0);
            found.push_back(event.at("name").get<std::string>() + " " +
                            std::to_string(start / 1000) + " " + std::to_string(end / 1000));
        }
        return found;
    }

    Sketch shop_;
    Folder folder_;
};

TEST_F(SlowExport, TextNamesTheProgramsOwnLineThatWaited)
{
    shop_.ServeSlowly();
    const std::string text = Text();

    EXPECT_EQ(text.substr(text.find("\nwall")), R"(
wall     4.00 s of all threads together, 100.0% of it sampled
samples  400, one for each 10.0 ms
quality  100.0% whole stacks, 0 samples dropped

 SHARE    WALL     CPU  THREAD           WHERE THREADS WAIT OR WORK (function < its caller)
 50.0%   2.00s       -  listener         libc.so.6                 epoll_wait
 35.0%   1.40s   100ms  worker           shop/main.c:9             main
 10.0%   400ms   400ms  worker           shop/search.c:12          search < main
  5.0%   200ms       -  worker           shop/stock.c:31           std::mutex::lock() < reserve

 SHARE    WALL     CPU  THREAD           THE SAME INSIDE SCOPES
 66.7%   400ms   400ms  worker           shop/search.c:12          search < main
 33.3%   200ms       -  worker           shop/stock.c:31           std::mutex::lock() < reserve

SCOPES     CALLS   TOTAL    SELF     CPU     P50     P90     P99     MAX  TOP FUNCTION
request      400   636ms   636ms   318ms  1.00ms  1.00ms  1.00ms  60.0ms  search
 stock       400   200ms   200ms   100ms  1.00us  1.00us  1.00us  50.0ms

LABELS            VALUE                                     CPU  SHARE         WALL  SHARE  IN SLOW
route             /search                                300 ms  60.0%       300 ms   7.5%     0.0%
                  /order                                 100 ms  20.0%       300 ms   7.5%    80.0%
                  (not labelled)                         100 ms  20.0%       3.40 s  85.0%     0.0%
tenant            school                                 300 ms  60.0%       300 ms   7.5%     0.0%
                  kiosk                                  100 ms  20.0%       300 ms   7.5%    80.0%
                  (not labelled)                         100 ms  20.0%       3.40 s  85.0%     0.0%

THREADS                   TID       CPU   SHARE      WALL  OFF CPU  SAMPLED  SAMPLES  SOURCE
worker                     43    500 ms  100.0%    2.00 s    75.0%   100.0%       50  perf
listener                   44      0 ns    0.0%    2.00 s   100.0%        -        0  -

slow     request: 4 of 400 calls (1.0%) took over 20.0 ms; the .html and .json reports list 4
  SLOW  PER CALL  OTHERS  PER CALL  WHERE THEIR TIME WENT (function < its caller)
 83.3%   50.0 ms    0.0%         -  shop/stock.c:31           std::mutex::lock() < reserve < main
 16.7%   10.0 ms  100.0%    909 us  shop/search.c:12          search < main

slowest  80.0 ms (10.0 ms on the CPU, 70.0 ms off) from 2027-01-15 08:00:00.300, on worker 43
         route=/order tenant=kiosk
         in stock 70.0ms
          70.0 ms  shop/stock.c:31           std::mutex::lock() < reserve < main
          10.0 ms  shop/search.c:12          search < main
second   70.0 ms (10.0 ms on the CPU, 60.0 ms off) from 2027-01-15 08:00:00.100, on worker 43
         route=/order tenant=kiosk
         in stock 60.0ms
          60.0 ms  shop/stock.c:31           std::mutex::lock() < reserve < main
          10.0 ms  shop/search.c:12          search < main
third    50.0 ms (10.0 ms on the CPU, 40.0 ms off) from 2027-01-15 08:00:00.700, on worker 43
         route=/order tenant=kiosk
         in stock 40.0ms
          40.0 ms  shop/stock.c:31           std::mutex::lock() < reserve < main
          10.0 ms  shop/search.c:12          search < main
latest   40.0 ms (10.0 ms on the CPU, 30.0 ms off) from 2027-01-15 08:00:01.500, on worker 43
         route=/order tenant=kiosk
         in stock 30.0ms
          30.0 ms  shop/stock.c:31           std::mutex::lock() < reserve < main
          10.0 ms  shop/search.c:12          search < main
)");
}

TEST_F(SlowExport, TextAsksForWallWhenCallsWaitedUnseen)
{
    shop_.ServeSlowly(false);
    EXPECT_THAT(Text(), HasSubstr("hint     they were off the CPU for 83.3% of their time"));
    EXPECT_THAT(Text(), HasSubstr("WHERE THEIR CPU TIME WENT"));
    for (slow_call &call : shop_.slow_calls)
        call.cpu_ns = call.total_ns;
    EXPECT_THAT(Text(), Not(HasSubstr("hint")));
}

TEST_F(SlowExport, TextGivesNoTimePerCallWhereThresholdsNest)
{
    shop_.ServeSlowly();
    shop_.scopes[1].slow_threshold_ns = kMs;
    EXPECT_THAT(Text(), HasSubstr("slow     request/stock: none of 400 calls took over 1.00 ms\n"));
    shop_.scopes[1].slow_calls = 2;
    EXPECT_THAT(Text(), HasSubstr("SLOW includes the slow calls of scopes around it"));
    EXPECT_THAT(Text(), ContainsRegex("83.3% +- +0.0% +-  shop/stock.c:31"));
}

TEST_F(SlowExport, AWaitForACpuIsNoLinesDoing)
{
    shop_.ServeSlowly();
    for (const char *function : {"search", "reserve"})
        shop_.SampleSlow({"main", function, "[runnable]"}, 38, {"worker", 0, 1});
    const profile *data = shop_.Finish();
    profile_location &mark = data->locations[data->location_count - 1];
    mark.address = FRAME_RUNNABLE;
    mark.module = data->functions[mark.frames->function].module = NO_INDEX;

    EXPECT_THAT(Text(),
                ContainsRegex("\n 76.0% [^\n]* waiting for a CPU +\\[runnable\\]\n 20.0% "));
}

TEST_F(SlowExport, HotLinesDoNotCrowdOutAWait)
{
    shop_.ServeSlowly();
    for (const char *function : {"parse", "sort", "match", "rank", "print", "pack"}) {
        for (const uint32_t event : {0U, 1U}) {
            shop_.SampleSlow({"main", function}, 100, {"worker", 0, event});
            shop_.Sample({"main", function}, 50, {"worker", 0, event});
        }
    }
    const std::string text = Text();
    const std::vector<std::string> rows = Split(text.substr(text.find("  SLOW  PER CALL")), '\n');

    EXPECT_THAT(rows.at(4), HasSubstr("rank < main"));
    EXPECT_THAT(rows.at(5), ContainsRegex("^  3.2% +50.0 ms .* shop/stock.c:31 "));
    EXPECT_THAT(rows.at(6) + rows.at(7), testing::AllOf(HasSubstr("print <"), HasSubstr("pack <")));
}

TEST_F(SlowExport, TextGivesEndlessLabelValuesOneRow)
{
    for (int id = 0; id < 100; id++)
        shop_.Sample({"main"}, 1,
                     {"worker", NO_INDEX, 0, NO_INDEX, 0, {{"id", std::to_string(id)}}});
    EXPECT_THAT(Text(), ContainsRegex("SHARE\nid +\\(100 values\\) +1.00 s 100.0%\n\n"));
}

TEST_F(SlowExport, ShowsLabelsWhereLockWaitsAreTheOnlyEvent)
{
    shop_.Sample({"main"}, 1, {"worker", NO_INDEX, 0, NO_INDEX, 0, {{"tenant", "school"}}});
    shop_.events.resize(1);
    shop_.events[0].name = "mutex";
    shop_.events[0].measure = MEASURES_LOCK_WAITS;
    EXPECT_THAT(Text(), ContainsRegex("\ntenant +school "));
    EXPECT_THAT(Render(pmcsdk_render_json), HasSubstr("\"school\""));
}

TEST_F(SlowExport, UsersTextStaysTextAndKeepsToItsColumns)
{
    for (const std::string piece : {"x", "漢", "\033[2J\n\xff", "word "}) {
        Sketch hostile;
        std::string name;

        for (int i = 0; i < 200; i++)
            name += piece;
        hostile.NameEverything(name.c_str());
        hostile.events.push_back(
            {"wall", UNIT_NS, UINT64_C(1) << 62, {}, 0, true, MEASURES_ELAPSED_TIME, 0, 0});
        hostile.SampleSlow({name, name + "2"}, 1, {name, 0, 1, NO_INDEX, 0, {{name, name}}});
        const auto render = [&](renderer *format) {
            return Rendered(
                [&](arena *scratch, buffer *out) { format(hostile.Finish(), scratch, out); });
        };

        EXPECT_THAT(render(pmcsdk_render_text), Not(HasSubstr("\033")));
        for (const std::string &line : Split(render(pmcsdk_render_text), '\n'))
            ASSERT_LE(pmcsdk_columns_of(line.c_str()), 100U) << line;
        EXPECT_TRUE(nlohmann::json::accept(render(pmcsdk_render_json)));
        EXPECT_TRUE(nlohmann::json::accept(render(pmcsdk_render_trace)));
    }
}

TEST_F(SlowExport, JsonHasEachCallAndTheTotals)
{
    EXPECT_EQ(Json().at("slow_calls"), nlohmann::json::array());
    shop_.ServeSlowly();
    const nlohmann::json json = Json(), &call = json.at("slow_calls").at(0);

    EXPECT_EQ(call.at("path").dump(), R"(["request"])");
    EXPECT_EQ(call.at("total_ns"), 80 * kMs);
    EXPECT_EQ(call.at("cpu_ns"), 10 * kMs);
    EXPECT_EQ(call.at("labels").dump(), R"({"route":"/order","tenant":"kiosk"})");
    EXPECT_EQ(call.at("scopes").dump(),
              R"([{"calls":1,"path":["request","stock"],"total_ns":70000000}])");
    EXPECT_EQ(call.at("stacks").at(0).at("sampled_ns"), 70 * kMs);
    EXPECT_EQ(call.at("stacks").at(0).at("frames").at(2).dump(),
              R"({"file":"/src/shop/stock.c","function":"reserve","line":31,)"
              R"("module":"/opt/shop","own":true})");
    EXPECT_EQ(json.at("scopes").at(0).at("slow_calls"), 4);
    EXPECT_TRUE(json.at("scopes").at(1).at("slow_calls").is_null());
    EXPECT_EQ(json.at("slow_lines").at(0).at("slow_ns"), 200 * kMs);
    EXPECT_EQ(json.at("wall_lines").at(0).at("thread"), "listener");
    EXPECT_EQ(json.at("labels").at(1).dump(),
              R"({"key":"route","sampled":{"cpu":100000000,"wall":300000000},)"
              R"("slow":{"cpu":40000000,"wall":240000000},"value":"/order"})");
    EXPECT_TRUE(json.at("labels").at(2).at("value").is_null());
}

TEST_F(SlowExport, FoldedMergesStacksThatDifferByLabels)
{
    shop_.ServeSlowly();
    EXPECT_EQ(Render(pmcsdk_render_folded), "main 10\nmain;search 40\n");
}

TEST_F(SlowExport, GooglesPprofFocusesOnLabelsAndOnTheSlowPart)
{
    shop_.ServeSlowly();
    shop_.Sample({"main", "tidy"}, 5,
                 {"worker", NO_INDEX, 1, NO_INDEX, 0, {{"slow", "a"}, {"user_slow", ""}}});
    stack_totals &partly_slow = shop_.Finish()->stacks[shop_.data.stack_count - 1].totals;
    partly_slow.slow_samples = 2;
    partly_slow.slow_weight = 20 * kMs;
    const std::string tags = Pprof("-tags"), slow = Pprof("-top", "-tagfocus=slow=true");

    EXPECT_THAT(tags, ContainsRegex(" tenant: Total 600.0ms\n"));
    EXPECT_THAT(tags, ContainsRegex(" slow: Total 260.0ms\n[^\n]*: true\n"));
    EXPECT_THAT(tags, ContainsRegex(" user_slow: Total 50.0ms\n[^\n]*: a\n"));
    EXPECT_THAT(tags, ContainsRegex(" user_user_slow: Total 50.0ms\n[^\n]*: \\(empty\\)\n"));
    EXPECT_THAT(slow, ContainsRegex("\n +200ms [^\n]* futex_wait\n +40ms [^\n]* search\n"
                                    " +20ms [^\n]* tidy\n"));
    EXPECT_THAT(Pprof("-top", "-tagfocus=tenant=school"), HasSubstr("accounting for 300ms"));
}

TEST_F(SlowExport, PprofsSamplesTimesItsPeriodIsTheTime)
{
    shop_.Sample({"main"}, 100);
    // As asked; as a timer that the tick holds back; and as logs of several rates.
    for (const uint64_t asked_ns : {10 * kMs, kMs, UINT64_C(0)}) {
        shop_.events[0].period = asked_ns;
        WriteFile(folder_ / "out.pb.gz", Render(pmcsdk_render_pprof));
        EXPECT_THAT(RunPprof(folder_, {"-raw", "out.pb.gz"}), HasSubstr("Period: 10000000\n"));
    }
}

TEST_F(SlowExport, TheTimelineCutsAHeavyWallSampleAroundASlowCall)
{
    const uint32_t scope = shop_.Scope("request", NO_INDEX, {});

    shop_.events.push_back({"wall", UNIT_NS, 10 * kMs, {}, 0, true, MEASURES_ELAPSED_TIME, 0, 0});
    shop_.Sample({"main", "wait"}, 100, {"worker", NO_INDEX, 1});
    const uint32_t tid = shop_.KeepSlowCall(scope, 200, 300, 1, {{"tenant", "kiosk"}}).tid;
    shop_.KeepSlowCall(scope, 400, 200, 1).was_suspended = true;
    shop_.moments = {
        {shop_.data.start_unix_ns + NS_PER_S, "shop", 42, tid, 0, NS_PER_S, 0, {}, {}, false}};

    EXPECT_THAT(Timeline("X"),
                ElementsAre("slow request 200 500", "main 0 200", "wait 0 200", "main 200 500",
                            "wait 200 500", "main 500 1000", "wait 500 1000"));
    EXPECT_THAT(Timeline("b"), ElementsAre("slow request 400 400"));
    EXPECT_THAT(Timeline("e"), ElementsAre("slow request 600 600"));
    EXPECT_THAT(Render(pmcsdk_render_trace), HasSubstr(R"("labels":{"tenant":"kiosk"})"));
}

TEST_F(SlowExport, TheTimelineHasOnlyTheWaitsWhoseTimesAreTheirOwn)
{
    enum Stack : uint32_t { kWorks, kItsCopy, kSleeps, kReads };

    shop_.events.push_back({"wall", UNIT_NS, 10 * kMs, {}, 0, true, MEASURES_ELAPSED_TIME, 0, 0});
    shop_.Sample({"work"}, 1);
    for (const char *function : {"work", "sleep", "read"})
        shop_.Sample({function}, 1, {"worker", NO_INDEX, 1});
    for (const auto &[ms, stack] : {std::pair{10U, kItsCopy},
                                    {10, kWorks},
                                    {20, kSleeps},
                                    {30, kSleeps},
                                    {90, kReads},
                                    {90, kSleeps}})
        shop_.moments.push_back({shop_.data.start_unix_ns + ms * kMs,
                                 "shop",
                                 42,
                                 43,
                                 stack,
                                 10 * kMs,
                                 0,
                                 {},
                                 {},
                                 false});

    EXPECT_THAT(Timeline("X"), ElementsAre("work 0 10", "sleep 10 30"));
}

TEST_F(SlowExport, AThreadOfCounterReadingsHasNoCpuTime)
{
    shop_.Sample({"main"}, 1);
    shop_.threads.push_back({"counted", "shop", 0, 1, 0, {}, nullptr});
    EXPECT_THAT(Text(), ContainsRegex("\ncounted +1 ended +- +- +- +-  -\n"));
    EXPECT_TRUE(Json().at("threads").at(1).at("cpu_ns").is_null());
    EXPECT_TRUE(Json().at("threads").at(1).at("samples").is_null());
}

TEST_F(SlowExport, ThreadsSayWhenAFilterHasPassedThemBy)
{
    shop_.Sample({"main"}, 5);
    shop_.data.filter = "scope parse";
    EXPECT_THAT(Text(), Not(HasSubstr("whole figures")));
    shop_.events[0].counts.perf_samples = 2;
    EXPECT_THAT(Text(), HasSubstr("the threads' whole figures"));
    EXPECT_EQ(Json().at("threads_unfiltered"), true);
}

} // namespace
