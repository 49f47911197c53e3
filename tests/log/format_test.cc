// The format, its flaws and its filters, on logs that are written out here.
#include "tests/log/logs.h"

#include <nlohmann/json.hpp>

extern "C" {
#include "tests/log/fuzz_log.h"
}

using testing::ElementsAre;
using testing::HasSubstr;

namespace
{

// Two threads; "worker" parses for 300 ms, and then both reply for 100 ms each.
MadeLog Shop()
{
    MadeLog log;
    const auto request = static_cast<int64_t>(log.Scope("request"));
    const uint64_t parse = log.Scope("parse", request), reply = log.Scope("reply", request);

    log.Samples(log.Stack({"serve", "parse"}, "worker", static_cast<int64_t>(parse)), 300, 43);
    log.Mark("parsed", 43, "worker");
    log.Stretch();
    log.Calls(parse, {{1000000, 100}, {2000000, 100}}, "worker");
    log.Thread(43, "worker", 1, 300);
    log.Samples(log.Stack({"serve", "reply"}, "worker", static_cast<int64_t>(reply)), 100, 43);
    log.Samples(log.Stack({"main", "reply"}, "main", static_cast<int64_t>(reply)), 100);
    log.Stretch();
    log.Add(LOG_SCOPE_TOTALS, Fields()
                                  .Number(reply)
                                  .Change(30)
                                  .Change(3000)
                                  .Change(3000)
                                  .Change(3000)
                                  .Change(0)
                                  .Number(100)
                                  .List({{100, 30}})
                                  .List({{2, 10, 1000, 1000, 1000}, {4, 20, 2000, 2000, 2000}}));
    log.Add(LOG_THREAD_MOVE, Fields().Number(43).Text("worker").Number(0).Text("worker"));
    log.Thread(0, "worker", 0, 100);
    log.Thread(42, "main", 1, 100);
    return log;
}

filter Only(patterns filter::*part, const char *const &pattern)
{
    filter kept = {};

    kept.*part = {&pattern, 1};
    return kept;
}

// A later release may add keys, so only those of that time are compared.
void ExpectKeptJson(const ReadLog &log, const std::string &path)
{
    const auto kept = nlohmann::json::parse(ReadFile(path)).flatten();
    const auto found = nlohmann::json::parse(log.Render(pmcsdk_render_json)).flatten();

    EXPECT_EQ(log.outcome.flaw, STEP_FINISHED);
    EXPECT_EQ(log.outcome.unclosed, 0U);
    for (const auto &item : kept.items())
        EXPECT_EQ(found.value(item.key(), nlohmann::json("missing")), item.value()) << item.key();
}

// Never change the kept files, or these figures: every release must read them so.
TEST(Format, TheKeptLogOfVersion1OpensWhole)
{
    const ReadLog log(ReadFile("tests/log/version_1.pmclog"));
    const Report report = log.Json();

    ExpectKeptJson(log, "tests/log/version_1.json");
    EXPECT_EQ(report.top.Text("program"), "/opt/shop/shop");
    EXPECT_EQ(report.top["processes"], 3);
    EXPECT_EQ(report.Calls("request/parse"), 80);
    EXPECT_EQ(log.Render(pmcsdk_render_folded), ReadFile("tests/log/version_1.folded"));
    EXPECT_THAT(log.Render(pmcsdk_render_trace), HasSubstr(R"("name":"warm")"));
}

TEST(Format, TheKeptLogOfVersion1WithSlowCallsLabelsAndWallOpensWhole)
{
    const ReadLog log(ReadFile("tests/log/version_1.slow.pmclog"));

    ExpectKeptJson(log, "tests/log/version_1.slow.json");
    EXPECT_THAT(log.Render(pmcsdk_render_text),
                testing::AllOf(HasSubstr("request: 2 of 20 calls"), HasSubstr("tenant=kiosk"),
                               HasSubstr("usleep < wait_for_stock")));
}

TEST(Format, TheKeptLogOfVersion1Point2OpensWhole)
{
    const ReadLog log(ReadFile("tests/log/version_1.2.pmclog"));

    ExpectKeptJson(log, "tests/log/version_1.2.json");
    EXPECT_EQ(log.Json().Calls("request/stock"), 2);
    EXPECT_THAT(log.Render(pmcsdk_render_trace), HasSubstr(R"("name":"warm")"));
}

TEST(Format, TheKeptLogOfVersion1Point3OpensWhole)
{
    const ReadLog log(ReadFile("tests/log/version_1.3.pmclog"));

    ExpectKeptJson(log, "tests/log/version_1.3.json");
    EXPECT_EQ(log.Json().heap_lines.at(0).Text("labels.tenant"), "acme");
    EXPECT_THAT(log.Render(pmcsdk_render_trace), HasSubstr(R"("ph":"C")"));
}

TEST(Format, TheKeptIncidentOfVersion1Point4OpensWhole)
{
    const ReadLog log(ReadFile("tests/log/version_1.4.pmclog"));

    ExpectKeptJson(log, "tests/log/version_1.4.json");
    EXPECT_THAT(log.Render(pmcsdk_render_text),
                testing::AllOf(HasSubstr("a deadlock of 2 threads"), HasSubstr("BEFORE"),
                               HasSubstr("which was in flush")));
}

TEST(Format, TheKeptTreeOfVersion1Point5OpensWhole)
{
    const ReadLog log(ReadFile("tests/log/version_1.5.pmclog"));

    ExpectKeptJson(log, "tests/log/version_1.5.json");
    EXPECT_EQ(log.Json().Thread("worker").Text("process"), "worker");
}

TEST(Format, TheSpecificationListsEveryField)
{
    const std::string page = ReadFile("docs/pmclog.md");

    for (unsigned type = LOG_PROCESS; type < LOG_TYPES; type++) {
        const log_layout &layout = pmcsdk_log_layouts[type];
        std::string row = "| " + std::to_string(type) + " | `" + layout.name + "` |";

        for (const log_field *field = layout.fields; field->name != nullptr; field++) {
            row += field->kind == LOG_CHANGE || field->kind == LOG_CHANGES ? " ±" : " ";
            row += field->kind == LOG_STRING ? "\"" + std::string(field->name) + "\"" : field->name;
            row += field->width != 0 ? "[" + std::string(field->columns) + "]" : "";
        }
        EXPECT_THAT(page, HasSubstr(row + " |"));
    }
}

TEST(Format, AProfileSurvivesBeingWrittenAsALog)
{
    const ReadLog first(ReadFile("tests/log/version_1.pmclog") + Shop().Closed());
    const ReadLog second(first.Render(pmcsdk_render_log));

    EXPECT_EQ(second.outcome.flaw, STEP_FINISHED);
    EXPECT_EQ(second.Render(pmcsdk_render_json), first.Render(pmcsdk_render_json));
    EXPECT_EQ(second.Render(pmcsdk_render_text), first.Render(pmcsdk_render_text));
}

TEST(Format, ALogCutAnywhereGivesEverySampleBeforeTheCut)
{
    MadeLog log;
    const uint64_t stack = log.Stack({"main"});
    std::vector<size_t> ends;

    for (int i = 0; i < 20; i++) {
        log.Samples(stack, 1);
        ends.push_back(log.bytes.size());
    }
    const std::string whole = log.Closed(), other = MadeLog(7).Closed();
    for (size_t size = 1; size < whole.size(); size++) {
        const auto before =
            static_cast<uint64_t>(std::upper_bound(ends.begin(), ends.end(), size) - ends.begin());
        const std::string cut = whole.substr(0, size);

        // As a kill, a crash of the machine, and `cat` of two logs leave it.
        for (const std::string &tail : {std::string(), std::string(4096, '\0'), other}) {
            if (size <= LOG_HEADER_BYTES && !tail.empty())
                continue;
            const ReadLog read(cut + tail);
            if (tail.empty() || whole[size] != tail[0]) {
                ASSERT_EQ(read.Samples(), before) << size;
            }
            ASSERT_TRUE(read.outcome.flaw == STEP_CUT || read.outcome.unclosed == 1) << size;
            ASSERT_EQ(read.outcome.logs >= 2, tail == other) << size;
        }
    }
}

TEST(Format, NoFlippedBitGoesUnnoticed)
{
    MadeLog log;

    log.Samples(log.Stack({"main", "parse"}), 5);
    const std::string whole = log.Closed();
    for (size_t bit = 8 * LOG_HEADER_BYTES; bit < 8 * whole.size(); bit++) {
        std::string damaged = whole;

        damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ 1 << bit % 8);
        const ReadLog read(damaged);
        ASSERT_THAT(read.outcome.flaw, testing::AnyOf(STEP_DAMAGED, STEP_CUT)) << bit;
        ASSERT_LE(read.outcome.flaw_offset, bit / 8);
    }
}

TEST(Format, WhatALaterReleaseAddsIsSkipped)
{
    MadeLog log;
    const uint64_t stack = log.Stack({"main"});

    log.bytes.replace(0, LOG_HEADER_BYTES, Header(1, 9));
    log.Add(200, Fields().Text("a new kind of record"));
    log.Add(LOG_SAMPLE,
            Fields().Number(42).Number(stack).Number(0).Number(5).Number(0).Number(0).Text(
                "a new field"));
    log.Stretch();
    log.Add(LOG_THREAD, Fields().Number(42).Text("main").Change(1).Change(5).List(
                            {{0, 1, 0, 0, 5, 5, 77, 88}}));
    const ReadLog read(log.Closed());

    EXPECT_EQ(read.outcome.flaw, STEP_FINISHED);
    EXPECT_EQ(read.Json().cpu["sampled"], 5);
    EXPECT_EQ(read.Json().Thread("main")["sampled_ns"], 5);
}

TEST(Format, ANewerMajorVersionIsRefused)
{
    const ReadLog read(Shop().Closed().replace(0, LOG_HEADER_BYTES, Header(2)));

    EXPECT_EQ(read.outcome.flaw, STEP_TOO_NEW);
    EXPECT_EQ(read.outcome.major, 2U);
    EXPECT_EQ(read.Samples(), 0U);
}

TEST(Format, AReferenceToNothingIsDamage)
{
    MadeLog log = Shop();
    const size_t offset = log.bytes.size();

    log.Samples(99, 1);
    const ReadLog read(log.Closed());
    EXPECT_EQ(read.outcome.flaw, STEP_DAMAGED);
    EXPECT_EQ(read.outcome.flaw_offset, offset);
    EXPECT_EQ(read.Samples(), 500U);
}

TEST(Format, TheFuzzTargetTakesMutationsOfTheKeptLog)
{
    const std::string kept = ReadFile("tests/log/version_1.pmclog");

    for (size_t i = 0; i < 300; i++) {
        std::string mutant = kept;

        mutant[mix_bits(i) % mutant.size()] = static_cast<char>(mix_bits(i + 1000));
        EXPECT_EQ(
            LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t *>(mutant.data()), mutant.size()),
            0);
    }
}

TEST(Merging, AddsUpWhatIsTheSame)
{
    MadeLog late(7, MadeLog::kStartNs + 10 * NS_PER_S);

    late.Samples(late.Stack({"serve", "parse"}, "worker"), 50, 8);
    late.Stretch();
    const ReadLog read(Shop().Closed() + Shop().Closed() + late.Closed());
    const Report report = read.Json();

    EXPECT_EQ(read.Render(pmcsdk_render_folded),
              "main;reply 200\nserve;parse 650\nserve;reply 200\n");
    EXPECT_EQ(report.top["processes"], 3);
    EXPECT_EQ(report.top["pid"], 42);
    EXPECT_EQ(report.top["duration_ns"], 10.05e9);
    EXPECT_EQ(report.Calls("request/parse"), 400);
    EXPECT_NEAR(report.scopes.at("request/parse")["p50_ns"], 1e6, 1e3);
    EXPECT_EQ(report.Thread("worker")["count"], 2);
    EXPECT_EQ(report.Thread("worker")["cpu_ns"], 800e6);
}

TEST(Filtering, ByThreadKeepsThePercentilesOnlyOfScopesThatItKeepsWhole)
{
    const ReadLog read(Shop().Closed(), Only(&filter::threads, "work*"));
    const Report report = read.Json();

    EXPECT_EQ(read.Render(pmcsdk_render_folded), "serve;parse 300\nserve;reply 100\n");
    EXPECT_EQ(report.cpu["unsampled"], 0);
    EXPECT_EQ(report.threads.size(), 1U);
    EXPECT_EQ(report.scopes.at("request/parse")["max_ns"], 2e6);
    EXPECT_EQ(report.Calls("request/reply"), 10);
    EXPECT_TRUE(report.scopes.at("request/reply").IsNull("p50_ns"));
}

TEST(Filtering, ByAThreadsIdLeavesScopesUncounted)
{
    const ReadLog read(Shop().Closed(), Only(&filter::threads, "43"));

    EXPECT_EQ(read.Samples(), 400U);
    EXPECT_EQ(read.Json().Thread("worker")["tid"], 43);
    EXPECT_TRUE(read.Json().scopes.at("request/parse").IsNull("calls"));
}

TEST(Filtering, ByScopeTakesANameOrAPathAndWhatIsInside)
{
    for (const char *scope : {"reply", "request/reply", "*/rep??"}) {
        const ReadLog read(Shop().Closed(), Only(&filter::scopes, scope));

        EXPECT_EQ(read.Render(pmcsdk_render_folded), "main;reply 100\nserve;reply 100\n") << scope;
        EXPECT_THAT(read.Json().Paths(), ElementsAre("request", "request/reply"));
        EXPECT_TRUE(read.Json().cpu.IsNull("unsampled"));
    }
    EXPECT_EQ(ReadLog(Shop().Closed(), Only(&filter::scopes, "request")).Samples(), 500U);
    EXPECT_EQ(ReadLog(Shop().Closed(), Only(&filter::scopes, "eply")).Samples(), 0U);
}

TEST(Filtering, WindowsThatMeetAddUpToTheWhole)
{
    filter early = {}, late = {};

    early.until_unix_ns = late.from_unix_ns = MadeLog::kStartNs + 251 * NS_PER_MS;
    const ReadLog first(Shop().Closed(), early), second(Shop().Closed(), late);
    EXPECT_EQ(first.Render(pmcsdk_render_folded), "serve;parse 250\n");
    EXPECT_EQ(second.Samples(), 250U);
    EXPECT_EQ(first.Json().Calls("request/parse"), 200);
    EXPECT_EQ(second.Json().Calls("request/parse"), 0);
    EXPECT_EQ(second.Json().Calls("request/reply"), 30);
    EXPECT_EQ(first.data.duration_ns + second.data.duration_ns, 500 * NS_PER_MS);
}

TEST(Timeline, JoinsNeighbouringSamplesIntoSlicesThatNest)
{
    const auto trace = nlohmann::json::parse(ReadLog(Shop().Closed()).Render(pmcsdk_render_trace));
    std::vector<std::string> events;

    for (const auto &event : trace.at("traceEvents"))
        events.push_back(event.at("tid").dump() + " " + event.at("name").get<std::string>() + " " +
                         (event.at("ph") == "M" ? event.at("args").at("name").get<std::string>()
                                                : event.at("ts").dump() + "+" +
                                                      std::to_string(event.value("dur", 0))));
    EXPECT_THAT(events, testing::UnorderedElementsAre(
                            "43 process_name shop", "43 thread_name worker", "42 thread_name main",
                            "43 serve 0+400000", "43 parse 0+300000", "43 request/parse 0+300000",
                            "43 parsed 300000+0", "43 reply 300000+100000",
                            "43 request/reply 300000+100000", "42 main 400000+100000",
                            "42 reply 400000+100000", "42 request/reply 400000+100000"));
}

} // namespace
