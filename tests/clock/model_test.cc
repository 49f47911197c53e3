// The steady timeline, on a made-up counter and a made-up kernel.
#include <gtest/gtest.h>
#include <random>

extern "C" {
#include "src/kern_iface/clock_model.h"
}

namespace
{

constexpr double kMs = 1e6, kHourMs = 3.6e6;

class ClockModel : public testing::Test
{
protected:
    ClockModel() { Run(1000); }

    uint64_t Raw() const { return static_cast<uint64_t>(raw_); }

    void Pass(double ms)
    {
        ns_ += ms * kMs;
        raw_ += ms * kMs * ghz_;
    }

    // The kernel's clock is read somewhere between two readings of the counter.
    void Check()
    {
        const uint64_t off = std::uniform_int_distribution<uint64_t>(0, 800)(random_);
        const uint64_t ns = static_cast<uint64_t>(ns_) / resolution_ns_ * resolution_ns_;

        pmcsdk_clock_model_note(&model_, {Raw() + off - 400, ns, static_cast<uint64_t>(asleep_ns_),
                                          400, resolution_ns_});
    }

    void Run(int ms)
    {
        for (int i = 0; i < ms; i += 100) {
            Pass(100);
            Check();
        }
    }

    tick_span Span(uint64_t start, uint64_t end) const
    {
        return pmcsdk_clock_model_span(&model_, start, end, Raw());
    }

    double Ms(uint64_t ticks) const
    {
        return static_cast<double>(ticks) * steady_tick_ns(&model_) / kMs;
    }

    uint64_t TicksOfACall(double ms)
    {
        const uint64_t start = Raw();

        Pass(ms);
        return Span(start, Raw()).awake_ticks;
    }

    // One call ends before the change, one is open during it, and one begins after it.
    template <typename Change>
    void ExpectTrueTimesAround(Change change, double asleep_ms = 0)
    {
        const uint64_t before = TicksOfACall(10), start = Raw();

        Pass(30);
        change();
        Pass(30);
        Check();
        Run(200);
        const tick_span across = Span(start, Raw());
        const uint64_t after = TicksOfACall(10);
        Run(1000);

        EXPECT_NEAR(Ms(before), 10, 0.001);
        EXPECT_NEAR(Ms(after), 10, 0.001);
        EXPECT_NEAR(Ms(across.awake_ticks), 260, 0.01);
        EXPECT_NEAR(Ms(across.end_ticks - across.start_ticks), 260 + asleep_ms,
                    0.01 + asleep_ms * 1e-5);
    }

    clock_model model_ = {};
    double raw_ = 1e15, ns_ = 5e12, asleep_ns_ = 0, ghz_ = 2.5;
    uint64_t resolution_ns_ = 1;
    std::mt19937_64 random_{1};
};

TEST_F(ClockModel, WithoutABreakSteadyTicksAreRawOnes)
{
    for (int i = 0; i < 10000; i++) {
        ghz_ = 2.5 * (1 + 1e-4 * (i % 3));
        Pass(i % 2 == 0 ? 100 : 0.002);
        Check();
    }
    EXPECT_EQ(model_.era_count, 1U);
    EXPECT_EQ(Span(Raw() - 5000, Raw()).start_ticks, Raw() - 5000);
    EXPECT_EQ(Span(Raw() - 5000, Raw()).awake_ticks, 5000U);
}

TEST_F(ClockModel, AKernelClockThatStepsByTheTickIsNoBreak)
{
    model_ = {};
    resolution_ns_ = 4000000;
    for (int i = 0; i < 2000; i++) {
        Pass(i % 4 == 0 ? 97 : 0.7);
        Check();
    }
    EXPECT_EQ(model_.era_count, 1U);
    EXPECT_NEAR(Ms(TicksOfACall(10)), 10, 0.002);
}

TEST_F(ClockModel, ASuspendThatTheCounterCountsIsOnTheTimelineAndInNoCall)
{
    ExpectTrueTimesAround(
        [&] {
            raw_ += kHourMs * kMs * ghz_;
            asleep_ns_ += kHourMs * kMs;
        },
        kHourMs);
}

TEST_F(ClockModel, ASuspendThatResetsTheCounterIsOnTheTimelineAndInNoCall)
{
    ExpectTrueTimesAround(
        [&] {
            raw_ = 1000;
            asleep_ns_ += kHourMs * kMs;
        },
        kHourMs);
}

TEST_F(ClockModel, TheCounterMayJumpEitherWayAgainAndAgain)
{
    for (const double jump : {1e14, -3e14, 2.5e9, -2.5e9, 7e15, -1e12, 1e9})
        ExpectTrueTimesAround([&] { raw_ += jump; });
    EXPECT_EQ(model_.eras[0].scale, 1) << "scopes stay inline";
}

TEST_F(ClockModel, AMigrationMayChangeTheRateAndAnotherChangeItBack)
{
    for (const double ghz : {3.0, 0.025, 2.52, 2.5}) {
        ExpectTrueTimesAround([&] {
            raw_ += 1e13;
            ghz_ = ghz;
        });
        EXPECT_EQ(model_.eras[0].scale == 1, ghz == 2.5);
    }
}

TEST_F(ClockModel, TheRateMayChangeWithoutAJump)
{
    const uint64_t before = TicksOfACall(10);

    ghz_ = 2;
    Run(300);
    EXPECT_NEAR(Ms(TicksOfACall(10)), 10, 0.001);
    EXPECT_NEAR(Ms(before), 10, 0.001);
}

TEST_F(ClockModel, AStepBackThatNoCheckHasSeenMakesNoCallLong)
{
    Pass(50);
    const uint64_t start = Raw();

    raw_ -= 20 * kMs * ghz_;
    EXPECT_EQ(Span(start, Raw()).awake_ticks, 0U);
}

TEST_F(ClockModel, AClockThatStandsStillLeavesTicksAsTheyAre)
{
    model_ = {};
    for (int i = 0; i < 10; i++) {
        raw_ += 1e6;
        Check();
    }
    EXPECT_EQ(steady_tick_ns(&model_), 1);
    EXPECT_EQ(Span(Raw() - 5000, Raw()).awake_ticks, 5000U);
}

} // namespace
