// The flame graph, under the pointer and the keys.
#include "tests/html/page.h"

using testing::ElementsAre;
using testing::HasSubstr;

namespace
{

class FlameGraph : public PageTest
{
protected:
    // all
    // main                                       100
    // parse 60              reply 30
    // scan 40   copy 20     write 20   copy 10
    //                       tcp_send 20
    void OpenShop()
    {
        const uint32_t request = shop_.Scope("request", NO_INDEX, {{NS_PER_MS, 10}});
        const uint32_t parsing = shop_.Scope("parsing", request, {{NS_PER_US, 10}});

        shop_.events.push_back(
            {"page-faults", UNIT_COUNT, 100, {}, 0, true, MEASURES_OCCURRENCES, 0, 0});
        shop_.Define("scan", Sketch::kProgram, "/src/shop/scan.c", 7);
        shop_.Define("copy", Sketch::kLibc);
        shop_.Define("tcp_send", Sketch::kKernel);
        shop_.Sample({"main", "reply", "copy"}, 10, {"sender", request});
        shop_.Sample({"main", "parse", "scan"}, 40, {"worker", parsing});
        shop_.Sample({"main"}, 10);
        shop_.Sample({"main", "parse", "copy"}, 20, {"worker", parsing});
        shop_.Sample({"main", "reply", "write", "tcp_send"}, 20, {"sender", request});
        shop_.Sample({"main", "grow"}, 3, {"worker", NO_INDEX, 1});
        Open(shop_.Page());
    }

    Sketch shop_;
};

TEST_F(FlameGraph, DrawsTheWidestFirstAndTellsOfEachFrame)
{
    OpenShop();
    EXPECT_EQ(NameAt(0.59, 2), "parse");
    EXPECT_EQ(NameAt(0.61, 2), "reply");
    EXPECT_EQ(NameAt(0.91, 2), "");
    EXPECT_EQ(NameAt(0.1, 3), "scan");
    EXPECT_EQ(TextOf(".tooltip"), "scan Total 40.0% · 400 ms Self 40.0% · 400 ms Samples 40 "
                                  "Module shop Hottest line shop/scan.c:7");
}

TEST_F(FlameGraph, ZoomsInOnAClickAndOutAgain)
{
    OpenShop();
    browser().Click(Frame(0.7, 2));
    EXPECT_THAT(Status(), HasSubstr("reply Total 30.0%"));
    EXPECT_EQ(NameAt(0.01, 3), "write");
    EXPECT_EQ(NameAt(0.99, 3), "copy");
    browser().Click(Frame(0.5, 1));
    EXPECT_EQ(NameAt(0.01, 3), "scan");

    browser().Click(Frame(0.7, 2));
    Click("button", "Reset zoom");
    EXPECT_EQ(NameAt(0.01, 3), "scan");
}

TEST_F(FlameGraph, AnAnimatedZoomEndsOnItsFrame)
{
    browser().Prefer("light", true);
    OpenShop();
    browser().Click(Frame(0.7, 2));
    EXPECT_TRUE(
        Eventually([] { return NameAt(0.001, 3) == "write" && NameAt(0.998, 3) == "copy"; }));
}

TEST_F(FlameGraph, InvertedBeginsWithWhatWasRunning)
{
    OpenShop();
    Click("button", "Inverted");
    EXPECT_EQ(NameAt(0.45, 1), "copy");
    EXPECT_THAT(TextOf(".tooltip"), HasSubstr("Total 30.0%"));
    EXPECT_EQ(NameAt(0.45, 2), "parse");
    EXPECT_EQ(NameAt(0.65, 2), "reply");
}

TEST_F(FlameGraph, SearchCountsAStackOnceAndVisitsEachMatch)
{
    OpenShop();
    Search("COPY");
    EXPECT_EQ(TextOf(".found"), "No match");
    Press({"Escape"});
    Search("parse|copy");
    EXPECT_EQ(TextOf(".found"), "70.0% match");
    Press({"Enter"});
    EXPECT_EQ(Selected(), "parse");
    Press({"Enter"});
    EXPECT_THAT(Status(), HasSubstr("copy Total 10.0%"));
    Press({"Enter"});
    EXPECT_EQ(Selected(), "parse");
}

TEST_F(FlameGraph, MarksAMatchThatIsFarNarrowerThanAPixel)
{
    shop_.Sample({"main", "busy"}, 1000000);
    shop_.Sample({"main", "rare", "needle"}, 1);
    Open(shop_.Page());
    EXPECT_EQ(ColorAt(0.9999, 3).red, 0);
    Search("needle");
    const Rgb mark = ColorAt(0.9999, 3);
    EXPECT_TRUE(mark.red > 200 && mark.green < 50);
}

TEST_F(FlameGraph, SearchTakesACxxNameAsItIs)
{
    shop_.Sample({"main", "operator[](char const*)"}, 1);
    shop_.Sample({"main"}, 3);
    Open(shop_.Page());
    Search("[](char");
    EXPECT_EQ(TextOf(".found"), "25.0% match");
    browser().Type(" const*)");
    EXPECT_EQ(TextOf(".found"), "25.0% match");
}

TEST_F(FlameGraph, AFunctionOfTheTableLeadsToAllItsCallers)
{
    OpenShop();
    Click(Card("Functions") + ".link", "copy");
    EXPECT_EQ(TextOf(".chip"), "Callees of copy");
    Press({"i"});
    EXPECT_EQ(TextOf(".chip"), "Callers of copy");
    EXPECT_EQ(NameAt(0.6, 2), "parse");
    EXPECT_EQ(NameAt(0.7, 2), "reply");
    Click(".chip");
    EXPECT_EQ(NameAt(0.1, 1), "scan");
}

TEST_F(FlameGraph, FiltersByThreadScopeAndEvent)
{
    OpenShop();
    Choose("thread", "sender");
    EXPECT_EQ(NameAt(0.01, 2), "reply");
    EXPECT_THAT(Column("Functions", "Self"), ElementsAre("66.7%", "33.3%", "0.0%", "0.0%", "0.0%"));
    Choose("scope", "request/parsing");
    EXPECT_EQ(TextOf(".flame .empty"), "No samples match.");
    Choose("thread", "All");
    EXPECT_THAT(Status(), HasSubstr("Samples 60"));
    Choose("scope", "request");
    EXPECT_THAT(Status(), HasSubstr("Samples 90"));
    Choose("scope", "Outside all scopes");
    EXPECT_THAT(Status(), HasSubstr("Samples 10"));
    Click("button", "Clear");
    EXPECT_THAT(Status(), HasSubstr("Samples 100"));
    Choose("event", "page-faults");
    EXPECT_EQ(Status(), "all Total 100.0% · 300 Samples 3");
    EXPECT_EQ(Tile("Samples"), "3 one per 100");
}

TEST_F(FlameGraph, KeepsItsZoomWhenAFilterChanges)
{
    OpenShop();
    browser().Click(Frame(0.7, 3));
    Choose("thread", "sender");
    EXPECT_THAT(Status(), HasSubstr("write Total 66.7%"));
}

TEST_F(FlameGraph, NeedsNoPointer)
{
    OpenShop();
    for (int i = 0; i < 30 && TextsOf(".scroller:focus").empty(); i++)
        Press({"Tab"});
    Press({"ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "ArrowRight"});
    EXPECT_EQ(Selected(), "write");
    Press({"Enter"});
    EXPECT_EQ(NameAt(0.01, 4), "tcp_send");
    Press({"Backspace"});
    EXPECT_EQ(Selected(), "reply");
    Press({"m"});
    EXPECT_EQ(NameAt(0.01, 1), "reply");
    Press({"Escape"});
    EXPECT_EQ(NameAt(0.01, 1), "main");
}

TEST_F(FlameGraph, ColoursTheProgramLibrariesAndTheKernelApartInLightAndDark)
{
    OpenShop();
    EXPECT_THAT(TextsOf(".legend li"), ElementsAre("shop", "libc.so.6", "[kernel]"));
    for (const bool dark : {false, true}) {
        const Rgb program = ColorAt(0.1, 3), library = ColorAt(0.5, 3), kernel = ColorAt(0.7, 4);

        EXPECT_TRUE(program.red > program.green && program.green > program.blue);
        EXPECT_TRUE(library.blue > library.green && library.green > library.red);
        EXPECT_TRUE(kernel.blue > kernel.red && kernel.red > kernel.green);
        EXPECT_EQ(ColorAt(0.5, 0).green < 128, dark);
        Click(".theme");
    }
}

TEST_F(FlameGraph, FollowsTheSystemsTheme)
{
    browser().Prefer("dark", false);
    OpenShop();
    EXPECT_LT(ColorAt(0.5, 0).green, 128);
    EXPECT_EQ(browser().Evaluate("getComputedStyle(document.body).color"), "rgb(230, 232, 236)");
}

TEST_F(FlameGraph, FitsANarrowWindow)
{
    browser().Resize(360, 700);
    OpenShop();
    Click(Card("Scopes") + ".link", "request");
    EXPECT_EQ(NameAt(0.7, 2), "reply");
    EXPECT_EQ(browser().Evaluate("{ const e = document.documentElement; "
                                 "e.scrollWidth - e.clientWidth }"),
              "0");
}

TEST_F(FlameGraph, ReachesTheEndOfAStackThatIsDeeperThanACanvas)
{
    Texts deep(5000, "recurse");

    deep.emplace_back("bottom");
    shop_.Sample(deep, 1);
    Open(shop_.Page());
    EXPECT_THAT(Column("Functions", "Total"), ElementsAre("100.0%", "100.0%"));
    Search("bottom");
    Press({"Enter"});
    EXPECT_EQ(Selected(), "bottom");
    const int rows = std::stoi(browser().Evaluate("document.querySelector('canvas').height / 19"));
    EXPECT_TRUE(Eventually([&] { return NameAt(0.5, rows - 1) == "bottom"; }));
}

TEST_F(FlameGraph, FindsOneOfFiftyThousandStacks)
{
    shop_.SampleMany(50000);
    Open(shop_.Page());
    RecordProperty("opened_after_ms", browser().Evaluate("Math.round(performance.now())"));
    EXPECT_EQ(Status(), "all Total 100.0% · 500 s Samples 50,000");
    Search("needle");
    EXPECT_EQ(TextOf(".found"), "<0.1% match");
    Press({"Enter"});
    EXPECT_THAT(Status(), HasSubstr("needle Total <0.1% · 10.0 ms"));
    Click("button", "Inverted");
    Press({"n", "ArrowDown"});
    EXPECT_THAT(Selected(), testing::StartsWith("step_"));
}

} // namespace
