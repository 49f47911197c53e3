// The pages of profiles that timers alone have sampled.
#include "tests/html/page.h"

namespace
{

class TickOnlyPage : public PageTest
{
protected:
    static void SampleByTimer(Sketch &sketch, uint64_t samples)
    {
        sketch.Sample({"main", "work"}, samples);
        std::swap(sketch.events[0].counts.timer_samples, sketch.events[0].counts.perf_samples);
        sketch.data.is_tick_only = true;
    }

    Sketch old_, new_;
};

TEST_F(TickOnlyPage, AReportGivesTheReasonInPlaceOfABound)
{
    SampleByTimer(new_, 100);
    Open(new_.Page());
    EXPECT_THAT(TextOf(".notice"), testing::HasSubstr("timers took the samples"));
    EXPECT_THAT(TextOf("body"), testing::HasSubstr("unknown: timers alone"));
    EXPECT_THAT(TextOf("body"), testing::Not(testing::HasSubstr("±")));
}

TEST_F(TickOnlyPage, ADiffGivesTheReasonIfEitherSideNeedsIt)
{
    SampleByTimer(old_, 1000);
    new_.Sample({"main", "work"}, 2000);
    Open(old_.DiffTo(new_));
    EXPECT_THAT(TextOf(".notice"), testing::HasSubstr("timers took the samples"));
    EXPECT_THAT(TextOf("body"), testing::HasSubstr("if the tick was fair"));
    EXPECT_EQ(NameAt(0.5, 2), "work");
    EXPECT_THAT(TextOf(".tooltip"), testing::HasSubstr("Change +100.0%"));
    EXPECT_THAT(TextOf(".tooltip"), testing::Not(testing::HasSubstr("±")));
}

} // namespace
