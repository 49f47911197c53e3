// What a reader chooses on the page: filters, a span of time, folding, and keeping all of it.
#include "tests/html/page.h"

using testing::Contains;
using testing::ElementsAre;
using testing::StartsWith;
using testing::UnorderedElementsAre;

namespace
{

const std::string kInsert =
    "shop::catalogue::detail::OrderedIndex<std::pair<int const, long> >::insert";

class Choices : public PageTest
{
protected:
    // Later, since a page that has gone gives no answer.
    static void Leave(const std::string &script)
    {
        browser().Await([&] { browser().Evaluate("setTimeout(() => " + script + ")"); });
    }

    void Label(uint64_t samples, const Labels &labels)
    {
        shop_.Sample({"main"}, samples, {"worker", NO_INDEX, 0, NO_INDEX, 0, labels});
    }

    Sketch shop_;
};

TEST_F(Choices, OutlastAReloadAndAVisitElsewhere)
{
    shop_.ServeSlowly();
    Open(shop_.Page());
    Choose("event", "wall");
    Choose("thread", "worker");
    Choose("label", "tenant: kiosk");
    browser().Click(Frame(0.1, 2));
    Search("lock");
    const std::string status = Status(), found = TextOf(".found"), tile = Tile("Selected");

    ASSERT_THAT(status, StartsWith("reserve"));
    Leave("location.reload()");
    EXPECT_EQ(Status(), status);
    Leave("location.assign('about:blank')");
    Leave("history.back()");
    EXPECT_EQ(Status(), status);
    EXPECT_EQ(TextOf(".found"), found);
    EXPECT_EQ(Tile("Selected"), tile);
    EXPECT_EQ(browser().Evaluate("document.querySelector('[name=thread]').value"), "worker");
    EXPECT_THAT(TextsOf(".filters .chip"), ElementsAre("tenant: kiosk"));
}

TEST_F(Choices, InAnAddressThatFitsNothingAreLeftOut)
{
    shop_.Sample({"main", "parse"}, 100);
    Open(shop_.Page());
    Leave("location.hash = 'thread=x&label=%&zoom=a.b&merge=1&span=9-z'");
    EXPECT_THAT(Status(), StartsWith("all Total 100.0% · 1.00 s"));
}

TEST_F(Choices, OfLabelsAllApplyAndTheFiguresFollow)
{
    Label(100, {{"route", "/a"}, {"tenant", "x"}});
    Label(200, {{"route", "/a"}, {"tenant", "y"}});
    Label(300, {{"route", "/b"}, {"tenant", "x"}});
    for (int i = 0; i < 400; i++)
        Label(1, {{"id", std::to_string(i)}});
    Open(shop_.Page());
    EXPECT_LT(std::stoi(browser().Evaluate("document.querySelector('[name=label]').length")), 15);
    Choose("label", "route: /a");
    Choose("label", "tenant: x");
    EXPECT_THAT(Tile("Samples"), StartsWith("100 "));
    EXPECT_EQ(Tile("Selected"), "10.0% of all cpu");
    EXPECT_THAT(Tile("Chance"), StartsWith("±10.0"));
    Choose("label", "tenant: y");
    EXPECT_THAT(Tile("Samples"), StartsWith("300 ")) << "either value of one key will do";
}

TEST_F(Choices, OfASpanShowASpike)
{
    shop_.Sample({"main", "steady"}, 20);
    shop_.Sample({"main", "spike"}, 5);
    for (uint64_t i = 0; i < 25; i++)
        shop_.moments.push_back(
            {shop_.data.start_unix_ns + (i < 20 ? 100 * i : 1530 + i) * NS_PER_MS, "shop", 42, 1,
             i / 20U != 0, 10 * NS_PER_MS});
    Open(shop_.Page());
    std::istringstream box(
        browser().Evaluate("{ const r = document.querySelector('.bars').getBoundingClientRect(); "
                           "`${r.x} ${r.y} ${r.width}` }"));
    double x = 0, y = 0, width = 0;

    box >> x >> y >> width;
    EXPECT_THAT(TextsOf(".ticks span"), Contains("08:00:01.00"));
    browser().Drag({x + 0.765 * width, y + 20}, {x + 0.785 * width, y + 20});
    EXPECT_THAT(Column("Functions", "Function"), UnorderedElementsAre("main", "spike"));
    Leave("location.reload()");
    EXPECT_THAT(Tile("Samples"), StartsWith("5 "));
}

TEST_F(Choices, OfWhatToFoldGiveItsTimeToTheCaller)
{
    shop_.Define("memcpy", Sketch::kLibc);
    shop_.Sample({"main", "std::sort<int*>(int*, int*)", "is_less"}, 10);
    shop_.Sample({"main", "std::sort<int*>(int*, int*)"}, 30);
    shop_.Sample({"main", "memcpy"}, 60);
    Open(shop_.Page());
    Choose("fold", "std::");
    EXPECT_THAT(Column("Functions", "Function"), ElementsAre("memcpy", "main", "is_less"));
    Choose("fold", "libc.so.6");
    EXPECT_THAT(Column("Functions", "Self"), ElementsAre("90.0%", "10.0%"));
    Click(".filters .chip", "std::");
    EXPECT_THAT(Column("Functions", "Self"), ElementsAre("60.0%", "30.0%", "10.0%"));
}

TEST_F(Choices, OfANameAsItIsShownFindJustThat)
{
    shop_.Sample({"main", kInsert + "(int)"}, 50);
    shop_.Sample({"main", kInsert + "(double)"}, 30);
    shop_.Sample({"main", "run()"}, 15);
    shop_.Sample({"main", "runner"}, 5);
    Open(shop_.Page());
    Search(Column("Functions", "Function").at(1));
    EXPECT_EQ(TextOf(".found"), "30.0% match");
    Press({"Escape"});
    Search(" run() ");
    EXPECT_EQ(TextOf(".found"), "15.0% match");
}

TEST_F(Choices, OnAPhoneShowEachFunctionsOwnName)
{
    shop_.Sample({"main", kInsert + "(int)"}, 50);
    shop_.Sample({"main", kInsert + "(double)"}, 30);
    browser().Resize(380, 800);
    Open(shop_.Page());
    EXPECT_THAT(
        Column("Functions", "Function"),
        ElementsAre("OrderedIndex<>::insert(int)", "OrderedIndex<>::insert(double)", "main"));
    EXPECT_EQ(
        browser().Evaluate(
            "[...document.querySelectorAll('td .link')].some(e => e.scrollWidth > e.clientWidth)"),
        "false");
    browser().Tap(Frame(0.9, 2));
    EXPECT_TRUE(Eventually([] { return Selected() == kInsert + "(double)"; })) << Selected();
    EXPECT_EQ(TextOf(".tooltip"), "");
}

TEST_F(Choices, OfAFunctionShowItsSourceAsText)
{
    const char *const lines[] = {"int parse(void) {", "\treturn a <b> c;", "}"};
    listing listings[] = {{1, 9, 11, false, "/src/parse.c", lines}};

    shop_.Define("main", Sketch::kProgram);
    shop_.Define("parse", Sketch::kProgram, "/src/parse.c", 10);
    shop_.Sample({"main", "parse"}, 75);
    shop_.Sample({"main"}, 25);
    Open(shop_.Page());
    EXPECT_EQ(TextOf(Card("Source")), "");
    shop_.data.listings = listings;
    shop_.data.listing_count = 1;
    Open(shop_.Page());
    EXPECT_THAT(TextsOf(".source tbody tr"),
                ElementsAre("9 int parse(void) {", "75.0% 75.0% 10 return a <b> c;", "11 }"));
}

} // namespace
