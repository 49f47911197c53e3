// Slow calls, labels and `wall` in a report.
#include "tests/html/page.h"

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

namespace
{

class SlowPage : public PageTest
{
protected:
    const std::string kLines = "Slow and ordinary calls by line";
    Sketch shop_;
};

TEST_F(SlowPage, ListsTheCallsAndOpensOne)
{
    shop_.ServeSlowly();
    Open(shop_.Page());

    EXPECT_THAT(TextsOf(".counts li"), ElementsAre("request 4 of 400 calls (1.0%) over 20.0 ms"));
    EXPECT_THAT(Column("Slow calls", "Took"),
                ElementsAre("80.0 ms", "70.0 ms", "50.0 ms", "40.0 ms"));
    EXPECT_THAT(Column("Slow calls", "Mostly at"), testing::Each("shop/stock.c:31"));
    Click(Card("Slow calls") + "th button", "Started");
    EXPECT_EQ(Column("Slow calls", "Started").at(0), "08:00:01.500");

    Click(Card("Slow calls") + ".link");
    EXPECT_THAT(TextsOf(".call .facts div, .call .facts dd"), Contains("30.0 ms"));
    EXPECT_THAT(TextsOf(".call .link"), ElementsAre("/order", "kiosk"));
    EXPECT_THAT(
        TextsOf(".call tbody tr"),
        ElementsAre(
            "stock 1 30.0 ms 75.0%",
            "75.0% 30.0 ms shop/stock.c:31 futex_wait < std::mutex::lock() < reserve < main",
            "25.0% 10.0 ms shop/search.c:12 search < main"));
    Click(Card("Slow calls") + ".segments button", "cpu");
    EXPECT_THAT(TextsOf(".call .path"), ElementsAre("search < main"));
}

TEST_F(SlowPage, SetsSlowCallsBesideOrdinaryOnesOfTheSameScopes)
{
    shop_.ServeSlowly();
    stack_totals &partly_slow = shop_.Finish()->stacks[3].totals;
    partly_slow.slow_samples = 6;
    partly_slow.slow_weight = 60 * NS_PER_MS;
    Open(shop_.Page());

    EXPECT_THAT(TextsOf(Card(kLines) + "tbody tr"),
                ElementsAre("66.7% 50.0 ms 0.0% – shop/stock.c:31 reserve std::mutex::lock()",
                            "33.3% 25.0 ms 100.0% 758 µs shop/search.c:12 search"));
    for (const auto &[title, share] :
         {std::pair{"In slow calls", "66.7% match"}, {"In ordinary calls", "No match"}}) {
        EXPECT_THAT(TextOf(Card(title) + ".status"), HasSubstr("300 ms Samples 30"));
        Click(Card(title) + "input");
        browser().Type("reserve");
        EXPECT_EQ(TextOf(Card(title) + ".found"), share);
    }
}

TEST_F(SlowPage, ALabelFiltersEveryViewOfSamples)
{
    shop_.ServeSlowly();
    Open(shop_.Page());

    EXPECT_THAT(TextsOf(Card("Labels") + ".table:last-child tbody tr"),
                ElementsAre("school 60.0% 300 ms 0.0%", "(not labelled) 20.0% 100 ms 0.0%",
                            "kiosk 20.0% 100 ms 40.0%"));
    Click(Card("Labels") + ".link", "school");
    EXPECT_THAT(Status(), HasSubstr("300 ms"));
    EXPECT_THAT(Column("Slow calls", "Took"), ElementsAre("no such column"));
    EXPECT_THAT(TextOf(Card("Scopes") + ".note"), StartsWith("A label filters the samples"));
    EXPECT_THAT(Column(kLines, "Per call"), ElementsAre("–"));

    Click(".filters .chip", "tenant: school");
    Choose("label", "tenant: (not labelled)");
    EXPECT_THAT(Column("Functions", "Function"), ElementsAre("main"));
    Click(".filters button", "Clear");
    EXPECT_EQ(Column("Slow calls", "Took").size(), 4U);
}

TEST_F(SlowPage, WallShowsTheProgramsLinesAndHowLongThreadsWaited)
{
    shop_.ServeSlowly();
    Open(shop_.Page());
    Choose("event", "wall");

    EXPECT_THAT(Column("Lines", "Line"),
                ElementsAre("libc.so.6", "shop/main.c:9", "shop/search.c:12", "shop/stock.c:31"));
    EXPECT_THAT(Column("Threads", "Off CPU"), ElementsAre("75.0%", "100.0%"));
}

TEST_F(SlowPage, AsksForWallWhenCallsWaitedUnseen)
{
    shop_.ServeSlowly(false);
    Open(shop_.Page());
    EXPECT_THAT(TextOf(".counts .poor"), StartsWith("They were off the CPU for 83.3%"));
}

TEST_F(SlowPage, ShowsNothingUnmeasuredAsZero)
{
    shop_.Sample({"main"}, 5);
    shop_.threads.push_back({"counted", "shop", 0, 1, 0, {}, nullptr});
    shop_.data.filter = "scope parse";
    shop_.events[0].counts.perf_samples = 2;
    Open(shop_.Page());

    EXPECT_THAT(Column("Threads", "CPU"), ElementsAre("50.0 ms", "–"));
    EXPECT_THAT(Column("Threads", "Samples"), ElementsAre("5", "–"));
    EXPECT_THAT(TextOf(Card("Threads") + ".note"), HasSubstr("whole figures"));
    EXPECT_THAT(TextsOf(Card("Slow calls") + "," + Card("Labels")), IsEmpty());
}

} // namespace
