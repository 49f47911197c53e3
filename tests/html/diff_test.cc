// The page that compares two profiles.
#include "tests/html/page.h"

using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

namespace
{

bool IsRed(Rgb color)
{
    return color.red > color.blue + 25;
}

bool IsBlue(Rgb color)
{
    return color.blue > color.red + 25;
}

class DiffPage : public PageTest
{
protected:
    // Their means: steady 40%, slower 30%, faster 15%, gone 10%, added 5%.
    void OpenChanges()
    {
        old_.Sample({"main", "steady"}, 3990);
        old_.Sample({"main", "slower"}, 2000);
        old_.Sample({"main", "faster"}, 2000);
        old_.Sample({"main", "gone"}, 2000, {"cleaner"});
        new_.Sample({"main", "added"}, 1000);
        new_.Sample({"main", "faster"}, 1000);
        new_.Sample({"main", "slower"}, 4000);
        new_.Sample({"main", "steady"}, 4010);
        Open(old_.DiffTo(new_));
    }

    Sketch old_, new_;
};

TEST_F(DiffPage, ColoursRealChangesAndLeavesNoiseGrey)
{
    OpenChanges();
    EXPECT_FALSE(IsRed(ColorAt(0.2, 2)) || IsBlue(ColorAt(0.2, 2)));
    EXPECT_TRUE(IsRed(ColorAt(0.55, 2)));
    EXPECT_TRUE(IsBlue(ColorAt(0.8, 2)));
    EXPECT_EQ(NameAt(0.2, 2), "steady");
    EXPECT_THAT(TextOf(".tooltip"), testing::ContainsRegex("Change \\+0.5% ± .*, within noise"));
    EXPECT_EQ(NameAt(0.55, 2), "slower");
    EXPECT_THAT(TextOf(".tooltip"), HasSubstr("Old 20.0 s New 40.0 s Change +100.0%"));
}

TEST_F(DiffPage, TheCauseOfAChangeOutshinesItsCallers)
{
    old_.Sample({"main", "cause"}, 1000);
    new_.Sample({"main", "cause"}, 3000);
    Open(old_.DiffTo(new_));
    EXPECT_TRUE(IsRed(ColorAt(0.5, 1)));
    EXPECT_LT(ColorAt(0.5, 2).blue, ColorAt(0.5, 1).blue - 25);
}

TEST_F(DiffPage, ShowsCodeThatIsInOneProfileAlone)
{
    OpenChanges();
    EXPECT_EQ(NameAt(0.9, 2), "gone");
    EXPECT_EQ(NameAt(0.98, 2), "added");
    Click("button", "New");
    EXPECT_NE(NameAt(0.99, 2), "gone");
    Click(Card("Functions") + ".link", "gone");
    EXPECT_EQ(TextOf(".flame .empty"), "No samples match.");
    Click(".segments button", "Old");
    EXPECT_EQ(NameAt(0.5, 1), "gone");
    Click(".chip");
    Choose("thread", "cleaner");
    EXPECT_EQ(NameAt(0.1, 2), "gone");
}

TEST_F(DiffPage, ListsChangedFunctionsApartFromTheRest)
{
    OpenChanges();
    EXPECT_THAT(Column("Functions", "Function"),
                UnorderedElementsAre("slower", "gone", "faster", "added"));
    EXPECT_THAT(Column("Functions", "Change"),
                UnorderedElementsAre("+100.0%", "gone", "−50.0%", "new, moved"));
    Click(Card("Functions") + "button", "Within noise");
    EXPECT_THAT(Column("Functions", "Function"), UnorderedElementsAre("main", "steady"));
}

TEST_F(DiffPage, ScalesTheOldProfileToTheNewOnesWork)
{
    old_.Sample({"main"}, 10000, {"worker", old_.Scope("request", NO_INDEX, {{NS_PER_S, 1000}})});
    new_.Sample({"main"}, 20000, {"worker", new_.Scope("request", NO_INDEX, {{NS_PER_S, 2000}})});
    Open(old_.DiffTo(new_, false));
    EXPECT_EQ(Tile("Work"), "2.00× by the calls of request");
    EXPECT_THAT(Status(), HasSubstr("Old 200 s New 200 s"));
}

// The page judges frames, and the library functions: here they are the same, on both sides of the
// line between noise and change.
TEST_F(DiffPage, JudgesAFrameAsTheLibraryJudgesAFunction)
{
    constexpr int kFunctions = 12;

    old_.Scope("request", NO_INDEX, {{NS_PER_S, 1000}});
    new_.Scope("request", NO_INDEX, {{NS_PER_S, 1500}});
    for (int i = 0; i < kFunctions; i++) {
        old_.Sample({"f" + std::to_string(i)}, 1000);
        new_.Sample({"f" + std::to_string(i)}, 1000 + 25 * i * i);
    }
    for (const bool same_work : {true, false}) {
        Texts changed;

        Open(old_.DiffTo(new_, same_work));
        browser().Click(Frame(0.5, 0));
        Press({"ArrowDown"});
        for (int i = 0; i < kFunctions; i++, Press({"ArrowRight"}))
            if (Status().find(',') == std::string::npos)
                changed.push_back(Selected());
        EXPECT_THAT(changed.size(), testing::AllOf(testing::Gt(2U), testing::Lt(kFunctions + 0U)));
        EXPECT_THAT(Column("Functions", "Function"), testing::UnorderedElementsAreArray(changed));
    }
}

TEST_F(DiffPage, ComparesScopesWithoutAnyEvent)
{
    old_.events.clear();
    new_.events.clear();
    old_.Scope("request", NO_INDEX, {{NS_PER_MS, 1000}});
    old_.Scope("retired", NO_INDEX, {{NS_PER_MS, 1000}});
    new_.Scope("request", NO_INDEX, {{3 * NS_PER_MS, 1000}});
    Open(old_.DiffTo(new_));
    EXPECT_THAT(TextsOf("h2"), ElementsAre("Scopes"));
    Click("th button", "Scope");
    EXPECT_THAT(Column("Scopes", "Verdict"), ElementsAre("grew", "only in old"));
    EXPECT_THAT(Column("Scopes", "New mean"), ElementsAre("3.00 ms", "–"));
}

TEST_F(DiffPage, ShowsNoChangeBetweenEqualRunsOnAMachineOfAnotherSpeed)
{
    old_.Sample({"main"}, 1000,
                {"worker", old_.Scope("request", NO_INDEX, {{10 * NS_PER_MS, 2000}})});
    new_.Sample({"main"}, 1200,
                {"worker", new_.Scope("request", NO_INDEX, {{12 * NS_PER_MS, 2000}})});
    Open(old_.DiffTo(new_, false));
    EXPECT_THAT(TextsOf(".segments [aria-pressed=true]"),
                testing::Contains("Changed (0)").Times(2));
    EXPECT_FALSE(IsRed(ColorAt(0.5, 1)));
}

TEST_F(DiffPage, HasAMenuOfEvents)
{
    old_.ServeSlowly();
    new_.ServeSlowly();
    Open(old_.DiffTo(new_));
    EXPECT_NE(Tile("New cpu"), "");
    browser().Await([] { Choose("event", "wall"); });
    EXPECT_THAT(TextsOf(".summary dt"), testing::Contains("New wall"));
}

} // namespace
