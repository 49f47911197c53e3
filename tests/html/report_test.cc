// The tables and figures of a report.
#include "tests/html/page.h"

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

namespace
{

class ReportPage : public PageTest
{
protected:
    void AddScopes()
    {
        const uint32_t request =
            shop_.Scope("request", NO_INDEX, {{NS_PER_MS, 89}, {5 * NS_PER_MS, 10}, {NS_PER_S, 1}});

        shop_.Scope("parse", request, {{2 * NS_PER_US, 300}});
        shop_.Sample({"main", "scan"}, 3,
                     {"worker", shop_.Scope("query", request, {{NS_PER_MS, 50}})});
        shop_.Sample({"main"}, 1, {"sender", shop_.Scope("serve", NO_INDEX, {})});
    }

    Sketch shop_;
};

TEST_F(ReportPage, PutsALeakBeforeALargerCacheAndAccountsForTheResidentSize)
{
    const auto keep = [&](const char *function, uint64_t mib, block_ages ages) {
        shop_.Sample({"main", function}, 1);
        shop_.LastStack().totals = {1, 0, 0, mib * MIB, 0, 0, 0, 1000, 512 * 512};
        shop_.LastStack().ages = ages;
    };

    keep("cache", 90, {0, 5000, 6000});
    keep("leak", 10, {2 * MIB, 2000, 4000});
    shop_.events[0] = {"heap",     UNIT_BYTES, 512 * KIB,           {2, 0, 0, 100 * MIB, 0},
                       0,          false,      MEASURES_LIVE_BYTES, 2000,
                       1024 * 1024};
    shop_.data.resident.bytes[RESIDENT_HEAP] = 100 * MIB;
    shop_.data.resident.bytes[RESIDENT_STACKS] = 25 * MIB;
    Open(shop_.Page());

    EXPECT_THAT(TextsOf(".summary > div"), testing::IsSupersetOf({"heap 100 MiB in 2,000 blocks",
                                                                  "Chance ±2.0% of those bytes"}));
    EXPECT_THAT(TextOf("body"),
                testing::ContainsRegex(
                    "10.0 MiB 10.0% 1,000 2.00 MiB 2.00 s 4.00 s .*leak main 90.0 MiB 1.1% 1,000 – "
                    "5.00 s 6.00 s .*cache main"
                    ".*125 MiB by the kernel.*80.0% 100 MiB live heap.*20.0% 25.0 MiB stacks"));
}

TEST_F(ReportPage, SaysHowGoodTheProfileIs)
{
    shop_.Sample({"main"}, 100);
    shop_.events[0].counts = {10, 90, 7, NS_PER_S, 1250 * NS_PER_MS};
    shop_.events[0].truncated = 5;
    shop_.events[0].period = NS_PER_MS;
    shop_.warnings = {"the counter was refused"};
    shop_.data.filter = "thread worker";
    shop_.data.process_count = 3;
    Open(shop_.Page());

    EXPECT_EQ(TextOf(".title"), "shop 3 processes, the busiest pid 42 · 2027-01-15 08:00:00 UTC");
    EXPECT_THAT(TextsOf(".summary > div"),
                ElementsAre("Duration 2.00 s 1 thread", "CPU time 1.00 s 0.50 cores",
                            "Samples 100 at 100 Hz (1,000 asked)", "Sampled 80.0% of 1.25 s cpu",
                            "Whole stacks 95.0% 5 cut short", "Dropped 7 samples",
                            "Chance ±10.0 points in a share",
                            "Profiler 3.00 ms threads, handlers, scopes"));
    EXPECT_THAT(TextsOf(".poor dt"), ElementsAre("Sampled", "Dropped"));
    EXPECT_THAT(TextsOf(".notice"),
                ElementsAre("Filter thread worker", "Warning the counter was refused",
                            testing::StartsWith("Missing lines in shop: ")));
    EXPECT_THAT(Column("Health", "By timer"), ElementsAre("10"));
    EXPECT_THAT(Column("Threads", "Source"), ElementsAre("perf"));
}

TEST_F(ReportPage, RanksFunctionsAndLines)
{
    shop_.Define("scan", Sketch::kProgram, "/src/shop/scan.c", 7);
    shop_.Sample({"main", "parse", "parse", "scan"}, 3);
    shop_.Sample({"main"}, 1);
    Open(shop_.Page());

    EXPECT_THAT(Column("Functions", "Function"), ElementsAre("scan", "main", "parse"));
    EXPECT_THAT(Column("Functions", "Total"), ElementsAre("75.0%", "100.0%", "75.0%"));
    EXPECT_THAT(TextsOf(Card("Lines") + "td"), ElementsAre("75.0%", "shop/scan.c:7", "scan"));
    Click(Card("Functions") + "th button", "Function");
    EXPECT_THAT(Column("Functions", "Function"), ElementsAre("main", "parse", "scan"));
    Click(Card("Functions") + "input");
    browser().Type("^[ms]");
    EXPECT_THAT(Column("Functions", "Function"), ElementsAre("main", "scan"));
}

TEST_F(ReportPage, ALongCxxNameGivesUpItsArgumentsFirst)
{
    const std::string name =
        "(anonymous namespace)::Index<std::vector<int> >::operator<<(Key const&)";

    shop_.Sample({name}, 1);
    Open(shop_.Page());
    EXPECT_THAT(Column("Functions", "Function"), ElementsAre("Index<>::operator<<()"));
    EXPECT_EQ(NameAt(0.5, 1), name);
}

TEST_F(ReportPage, ShowsMoreRowsWhenAsked)
{
    for (int i = 0; i < 20; i++)
        shop_.Sample({"f" + std::to_string(i)}, 1);
    Open(shop_.Page());
    EXPECT_EQ(Column("Functions", "Function").size(), 12U);
    Click(Card("Functions") + ".more");
    EXPECT_EQ(Column("Functions", "Function").size(), 20U);
}

TEST_F(ReportPage, SortsAndFoldsScopesAsATree)
{
    AddScopes();
    Open(shop_.Page());
    EXPECT_THAT(Column("Scopes", "Scope"), ElementsAre("request", "query", "parse", "serve"));
    EXPECT_THAT(Column("Scopes", "p90"), ElementsAre("5.00 ms", "1.00 ms", "2.00 µs", "–"));
    EXPECT_THAT(Column("Scopes", "Top function"), ElementsAre("scan", "scan", "–", "main"));
    Click("th button", "Calls");
    EXPECT_THAT(Column("Scopes", "Scope"), ElementsAre("request", "parse", "query", "serve"));
    Click("th button", "Calls");
    EXPECT_THAT(Column("Scopes", "Scope"), ElementsAre("serve", "request", "query", "parse"));
    Click(".fold");
    EXPECT_THAT(Column("Scopes", "Scope"), ElementsAre("serve", "request"));
    Press({"Enter"});
    EXPECT_EQ(Column("Scopes", "Scope").size(), 4U);
}

TEST_F(ReportPage, AScopeOpensToItsHistogramAndLeadsToItsSamples)
{
    AddScopes();
    Open(shop_.Page());
    Click(Card("Scopes") + ".link", "request");
    EXPECT_THAT(
        browser().Evaluate("[...document.querySelectorAll('.histogram title')]"
                           ".map(e => e.textContent).join('|')"),
        testing::MatchesRegex("1.00 ms to [^|]*: 89 calls, 89.0%\\|[^|]*: 10 calls, 10.0%\\|"
                              "1.00 s to [^|]*: 1 call, 1.0%"));
    Click("button", "Show its samples");
    EXPECT_THAT(Status(), HasSubstr("Samples 3"));
}

TEST_F(ReportPage, AThreadHasItsOwnPartOfAScopeButNoLatencies)
{
    AddScopes();
    shop_.Share(0, {{"worker", "shop", {60, NS_PER_S, 0, 0}},
                    {"sender", "shop", {40, 139 * NS_PER_MS, 0, 0}}});
    Open(shop_.Page());
    Click(Card("Threads") + ".link", "worker");
    EXPECT_THAT(Column("Scopes", "Calls"), ElementsAre("60", "50", "300", "0"));
    EXPECT_THAT(Column("Scopes", "p50"), ElementsAre("–", "1.00 ms", "2.00 µs", "–"));
}

TEST_F(ReportPage, AProcessIsAColumnAndAFilter)
{
    Place cache;

    cache.process = "cache";
    shop_.Sample({"main", "serve"}, 3);
    shop_.Sample({"main", "evict"}, 1, cache);
    Open(shop_.Page());
    EXPECT_THAT(Column("Processes", "Share"), ElementsAre("75.0%", "25.0%"));
    EXPECT_THAT(Column("Threads", "Process"), ElementsAre("shop", "cache"));
    Click(Card("Processes") + ".link", "cache");
    EXPECT_THAT(Column("Threads", "Process"), ElementsAre("cache"));
    EXPECT_THAT(Column("Functions", "Function"), ElementsAre("evict", "main"));
}

TEST_F(ReportPage, AThreadWithoutSamplesShowsNoOthers)
{
    shop_.Sample({"main"}, 1);
    shop_.threads.push_back({"idle", "shop", 0, 1, 0, {}, nullptr});
    Open(shop_.Page());
    Click(Card("Threads") + ".link", "idle");
    EXPECT_EQ(TextOf(".flame .empty"), "No samples match.");
    EXPECT_THAT(Column("Threads", "Thread"), ElementsAre("idle"));
}

TEST_F(ReportPage, WhatAFilterLeftUnknownIsNotZero)
{
    AddScopes();
    shop_.data.scopes_uncounted = true;
    shop_.events[0].has_total = false;
    Open(shop_.Page());
    for (const char *heading : {"Calls", "Total", "p99", "Max"})
        EXPECT_THAT(Column("Scopes", heading), Each("–")) << heading;
    EXPECT_THAT(Column("Scopes", "Samples"), ElementsAre("75.0%", "0.0%", "75.0%", "25.0%"));
    EXPECT_EQ(Tile("Sampled"), "– the total is unknown");
}

TEST_F(ReportPage, ShowsCountersAndTheirRatiosBesideScopesAndThreads)
{
    AddScopes();
    shop_.Count("cycles", {1000, 10, 10, 0});
    shop_.Count("instructions", {1250, 10, 5, 0});
    shop_.Count("page-faults", {0, 10, 0, 0});
    Open(shop_.Page());
    EXPECT_THAT(Column("Scopes", "IPC"), ElementsAre("2.50", "–", "–", "–"));
    EXPECT_THAT(Column("Threads", "instructions"), ElementsAre("≈ 2,500", "–"));
    EXPECT_EQ(Tile("instructions"), "≈ 2,500 1,250 a second, scaled up from 50.0%");
    EXPECT_EQ(Tile("page-faults"), "– not counted");
    Click(Card("Scopes") + ".link", "request");
    EXPECT_THAT(TextOf(".scope .facts"), HasSubstr("cycles per call 10.0"));
}

TEST_F(ReportPage, AProfileOfCountersAloneShowsThoseAlone)
{
    shop_.events.clear();
    shop_.Count("cycles", {UINT64_C(9000000000), 10, 10, 0});
    Open(shop_.Page());
    EXPECT_THAT(TextsOf("h2"), ElementsAre("Counters"));
    EXPECT_EQ(Tile("cycles"), "9.00G 4.50G a second");
    EXPECT_EQ(Tile("CPU time"), "–");
}

TEST_F(ReportPage, RanksVariablesAndMappingsWithTheirLatency)
{
    shop_.touched = {{8, Sketch::kProgram, "table"},
                     {16, Sketch::kProgram, "table"},
                     {0, Sketch::kHeap, nullptr}};
    shop_.Sample({"main"}, 1, {"worker", NO_INDEX, 0, 0, 100});
    shop_.Sample({"main"}, 3, {"worker", NO_INDEX, 0, 1, 20});
    shop_.Sample({"main"}, 6, {"worker", NO_INDEX, 0, 2, 0});
    Open(shop_.Page());
    EXPECT_THAT(TextsOf(Card("Variables") + "td"),
                ElementsAre("40.0%", "table", "shop", "4", "40.0 cycles"));
    EXPECT_THAT(Column("Mappings", "Mapping"), ElementsAre("[heap]", "/opt/shop"));
    EXPECT_THAT(Column("Mappings", "Latency"), ElementsAre("–", "40.0 cycles"));
}

TEST_F(ReportPage, AnEmptyProfileSaysSo)
{
    Open(shop_.Page());
    EXPECT_EQ(Tile("Samples"), "0 one is taken per 10.0 ms");
    EXPECT_THAT(TextsOf("canvas"), IsEmpty());
}

TEST_F(ReportPage, KeepsWeightsBeyond32Bits)
{
    shop_.Sample({"main"}, UINT64_C(8640000000));
    Open(shop_.Page());
    EXPECT_EQ(Status(), "all Total 100.0% · 1000 d Samples 8.64G");
}

TEST_F(ReportPage, UsersTextStaysText)
{
    const std::string expected = R"("'`<!--<script></script><img src=x onerror=alert(1)>&amp;)"
                                 R"(\x0a\x1b[31m\xe2\x80\xae\xffé)";

    shop_.NameEverything(kHostileName);
    Open(shop_.Page());
    Click(Card("Scopes") + ".link");
    EXPECT_EQ(NameAt(0.5, 1), expected);
    EXPECT_THAT(Column("Functions", "Function"), ElementsAre(expected));
    EXPECT_THAT(Column("Scopes", "Scope"), ElementsAre(expected));
    EXPECT_THAT(Column("Threads", "Thread"), ElementsAre(expected));
    EXPECT_THAT(Column("Variables", "Variable"), ElementsAre(expected));
    EXPECT_THAT(TextsOf(".notice"), Contains("Warning " + expected));
    Click(Card("Slow calls") + ".link");
    EXPECT_THAT(Column("Slow calls", "Labels"), ElementsAre(expected + "=" + expected));
    Click(".call .link");
    EXPECT_THAT(TextsOf(Card("Labels") + ".name"), ElementsAre(expected, expected));
    EXPECT_EQ(browser().Evaluate("document.querySelectorAll('body script, img').length"), "0");

    Open(shop_.DiffTo(shop_));
    EXPECT_EQ(NameAt(0.5, 1), expected);
}

TEST_F(ReportPage, ItsPolicyRefusesAnyOtherScript)
{
    std::string page = shop_.Page();
    Folder folder;

    page.insert(page.rfind("</body>"), "<script>window.intruded = true</script>");
    WriteFile(folder / "page.html", page);
    browser().Open(folder / "page.html");
    EXPECT_EQ(browser().Evaluate("'intruded' in window"), "false");
    EXPECT_THAT(browser().problems(), ElementsAre(HasSubstr("Content Security Policy")));
}

TEST_F(ReportPage, AFileThatWasCutSaysSo)
{
    const std::string page = shop_.Page();
    Folder folder;

    WriteFile(folder / "page.html", page.substr(0, page.size() - 100));
    browser().Open(folder / "page.html");
    EXPECT_THAT(TextOf("body"), HasSubstr("cut short"));
}

} // namespace
