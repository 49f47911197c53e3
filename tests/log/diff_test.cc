// Telling change from chance, on runs whose samples are drawn from a seeded generator.
#include "tests/log/logs.h"

#include <deque>
#include <random>

extern "C" {
#include "src/export/diff_formats.h"
}

using testing::ContainsRegex;

namespace
{

using Work = std::map<std::string, double>; // the expected samples of each function

class Diff : public testing::Test
{
protected:
    ~Diff() override { pmcsdk_arena_clear(&arena_); }

    // With `calls`, all of it runs in a scope that is called so often.
    std::string Draw(const Work &work, int64_t calls = 0)
    {
        MadeLog log;
        int64_t samples = 0;

        for (const auto &[function, mean] : work) {
            const unsigned count = std::poisson_distribution<unsigned>(mean)(random_);

            log.Samples(log.Stack({"main", function}), count);
            samples += count;
        }
        log.Stretch();
        if (calls != 0)
            log.Calls(log.Scope("request"), {{samples * 900000 / calls, calls / 2},
                                             {samples * 1100000 / calls, calls / 2}});
        return log.Closed();
    }

    // Runs on a machine whose speed varies from run to run, and for each function.
    std::vector<std::string> Runs(const Work &work, size_t count, double spread, int64_t calls = 0)
    {
        std::vector<std::string> logs;

        while (logs.size() < count) {
            const double speed = std::lognormal_distribution<>(0, spread)(random_);
            Work drawn = work;

            for (auto &[function, mean] : drawn)
                mean *= speed * std::lognormal_distribution<>(0, spread / 3)(random_);
            logs.push_back(Draw(drawn, calls));
        }
        return logs;
    }

    struct Worst {
        const char *name, *measure;
        double percent;
    };

    // Returns the worst regression, and leaves the text in `text_`.
    Worst CompareRuns(const std::vector<std::string> &old_logs,
                      const std::vector<std::string> &new_logs, bool same_work = false)
    {
        diff_side sides[2] = {};
        diff changes = {sides, "cpu", same_work};
        comparison all = {&changes, 1, 10};
        buffer out = {};

        read_.clear();
        for (const int side : {OLD, NEW}) {
            std::string together;

            for (const std::string &log : side == OLD ? old_logs : new_logs) {
                sides[side].runs[sides[side].run_count++] = &read_.emplace_back(log).data;
                together += log;
            }
            sides[side].profile = &read_.emplace_back(together).data;
        }
        EXPECT_TRUE(pmcsdk_diff(&changes, &arena_));
        pmcsdk_find_regressions(&all, &arena_);
        pmcsdk_render_diff_text(&all, &arena_, &out);
        text_ = pmcsdk_buffer_string(&out);
        pmcsdk_buffer_free(&out);
        if (all.regression_count == 0)
            return {};
        return {all.regressions->name, all.regressions->measure, all.regressions->change->percent};
    }

    Worst Compare(const std::string &old_log, const std::string &new_log, bool same_work = false)
    {
        return CompareRuns({old_log}, {new_log}, same_work);
    }

    std::deque<ReadLog> read_;
    std::mt19937 random_{1};
    arena arena_ = {};
    std::string text_;
};

// One in 500 is allowed.
TEST_F(Diff, EqualProgramsHardlyEverDifferWhateverTheLengthOfTheirRuns)
{
    Work work, longer;
    int alarms = 0;

    for (int i = 1; i <= 40; i++)
        longer["f" + std::to_string(i)] = 2.5 * (work["f" + std::to_string(i)] = 200.0 / i);
    for (int run = 0; run < 200; run++) {
        Compare(Draw(work), Draw(run % 2 == 0 ? work : longer));
        alarms += Matches(text_, ".*  (slower|faster)  .*");
    }
    EXPECT_LE(alarms, 2);
}

TEST_F(Diff, OneRunIsUnsureOfWhatANeighbourOnTheCoreCouldCause)
{
    EXPECT_EQ(Compare(Draw({{"parse", 20000}, {"reply", 20000}}),
                      Draw({{"parse", 38000}, {"reply", 20000}}))
                  .name,
              nullptr);
    EXPECT_THAT(text_, ContainsRegex("unsure +parse\n.*passed"));
}

TEST_F(Diff, NamesTheFunctionThatMoreThanDoubledAndNoOther)
{
    const Worst worst = Compare(Draw({{"parse", 2000}, {"reply", 2000}, {"log", 300}}),
                                Draw({{"parse", 4500}, {"reply", 2000}, {"log", 300}}));

    EXPECT_STREQ(worst.name, "parse");
    EXPECT_NEAR(worst.percent, 125, 15);
    EXPECT_THAT(text_, ContainsRegex("slower +parse\n.*noise +reply\n.*failed +parse grew"));
}

TEST_F(Diff, AnImprovementIsNoRegressionOfTheRest)
{
    EXPECT_EQ(
        Compare(Draw({{"parse", 4000}, {"reply", 1000}}), Draw({{"parse", 1000}, {"reply", 1000}}))
            .name,
        nullptr);
    EXPECT_THAT(text_, ContainsRegex("faster +parse\n.*passed"));
}

TEST_F(Diff, FindsARegressionInARunOfAnotherLength)
{
    EXPECT_NEAR(
        Compare(Draw({{"parse", 1000}, {"reply", 3000}}), Draw({{"parse", 6000}, {"reply", 9000}}))
            .percent,
        100, 25);
    EXPECT_THAT(text_, ContainsRegex("scaled by [23]\\."));
}

// In a run of fixed length, what gets faster leaves more time to the rest.
TEST_F(Diff, ScalesByTheCallsOfAScopeThatHasMostOfTheWork)
{
    EXPECT_EQ(Compare(Draw({{"parse", 3000}, {"reply", 1000}}, 1000),
                      Draw({{"parse", 1400}, {"reply", 2000}}, 2000))
                  .name,
              nullptr);
    EXPECT_THAT(text_, ContainsRegex("scaled by 2.00.*faster +parse\n.*faster +request\n"));
}

TEST_F(Diff, AllOfItSlowingDownShowsInScopesOrWhenTheWorkIsTheSame)
{
    const Work work = {{"parse", 1000}, {"reply", 1000}}, slow = {{"parse", 3000}, {"reply", 3000}};

    EXPECT_EQ(Compare(Draw(work), Draw(slow)).name, nullptr);
    EXPECT_THAT(text_, testing::HasSubstr("--same-work"));
    EXPECT_NEAR(Compare(Draw(work), Draw(slow), true).percent, 200, 30);
    EXPECT_NEAR(Compare(Draw(work, 1000), Draw(slow, 1000)).percent, 200, 30);
}

TEST_F(Diff, ANewFunctionCountsByWhatItAddsToTheWhole)
{
    const Worst worst = Compare(Draw({{"parse", 4000}}), Draw({{"parse", 4000}, {"audit", 1000}}));

    EXPECT_STREQ(worst.name, "audit");
    EXPECT_NEAR(worst.percent, 25, 3);
}

TEST_F(Diff, RunsThatVaryFarMoreThanTheirSamplesStillPass)
{
    const Work work = {{"parse", 1500}, {"reply", 900}, {"index", 300}, {"log", 300}};
    int alarms = 0;

    for (size_t pair = 0; pair < 100; pair++)
        alarms +=
            CompareRuns(Runs(work, 1 + pair % 3, 0.1, 1000), Runs(work, 1 + pair % 3, 0.1, 1000))
                .name != nullptr;
    EXPECT_LE(alarms, 2);
}

TEST_F(Diff, SeveralRunsSettleWhatOneLeavesUnsure)
{
    const Work work = {{"parse", 3000}, {"reply", 6000}},
               slower = {{"parse", 3600}, {"reply", 6000}};

    EXPECT_EQ(Compare(Draw(work), Draw(slower)).name, nullptr);
    EXPECT_THAT(text_, ContainsRegex("unsure +parse"));
    EXPECT_STREQ(CompareRuns(Runs(work, 8, 0.01), Runs(slower, 8, 0.01)).name, "parse");
}

TEST_F(Diff, ARenamedFunctionIsNoRegression)
{
    EXPECT_EQ(
        Compare(Draw({{"parse", 2000}, {"reply", 2000}}), Draw({{"decode", 2000}, {"reply", 2000}}))
            .name,
        nullptr)
        << text_;
}

TEST_F(Diff, FailsATailThatTrebledUnderASteadyMean)
{
    const auto with_tail = [](int64_t ns) {
        MadeLog log;

        log.Stretch();
        log.Calls(log.Scope("request"), {{1000000, 9700}, {ns, 300}});
        return log.Closed();
    };

    EXPECT_STREQ(Compare(with_tail(2000000), with_tail(6000000)).measure, "p99") << text_;
    EXPECT_EQ(Compare(with_tail(2000000), with_tail(2200000)).name, nullptr) << text_;
}

TEST_F(Diff, ARunWithoutSamplesIsNotJudged)
{
    EXPECT_EQ(Compare(MadeLog().Closed(), Draw({{"parse", 100}})).name, nullptr);
    EXPECT_THAT(text_, testing::HasSubstr("one run has no samples"));
}

} // namespace
