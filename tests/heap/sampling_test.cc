// The heap's arithmetic, its table and its verdicts, on made-up blocks and a made-up clock.
#include <cmath>
#include <functional>
#include <gtest/gtest.h>
#include <map>
#include <random>

extern "C" {
#include "src/capture/heap/blocks.h"
#include "src/capture/heap/odds.h"
#include "src/producers/heap/trend.h"
}

namespace
{

TEST(HeapOdds, AgreeWithTheMathLibrary)
{
    for (int step = 0; step < 1200; step++) {
        const double share = std::pow(0.97, step);
        const auto bytes = static_cast<uint64_t>(std::pow(1.02, step));

        EXPECT_NEAR(minus_log(share), -std::log(share), 1e-8);
        EXPECT_NEAR(sampling_chance(bytes, 1 << 19) /
                        -std::expm1(-static_cast<double>(bytes) / (1 << 19)),
                    1, 1e-9);
    }
}

TEST(HeapOdds, AGapEndsInAnAllocationWithItsChance)
{
    for (const uint64_t bytes : {1, 7, 40}) {
        const double chance = sampling_chance(bytes, 16), tries = 400000;
        uint64_t random = bytes;
        double hits = 0;

        for (int i = 0; i < tries; i++)
            hits += bytes >= random_gap(&random, 16);
        EXPECT_NEAR(hits, tries * chance, 4 * std::sqrt(tries * chance * (1 - chance)));
    }
}

heap_block ExactBlock(uintptr_t address, uint64_t bytes)
{
    heap_block block = {};

    block.address = address;
    block.bytes = block.weight = bytes;
    block.objects = 1;
    return block;
}

uint64_t WeightAtPeak(const block_table *table)
{
    uint64_t weight = 0;

    for (uint32_t i = 0; i < table->live_count; i++)
        weight += was_live_at_peak(&table->live[i], table->peaks) ? table->live[i].weight : 0;
    for (uint32_t i = 0; i < table->ghost_count; i++)
        weight += table->ghosts[i].weight;
    return weight;
}

TEST(HeapBlocks, AgreeWithAMapAndKeepTheExactPeak)
{
    block_table *table = pmcsdk_blocks_for(MIB);
    std::map<uintptr_t, uint64_t> live;
    std::mt19937 random(1); // NOLINT(cert-msc*): a failure must repeat
    uint64_t peak = 0;

    for (int step = 0; step < 20000; step++) {
        const uintptr_t address = 16 + random() % 300 * 16, other = address + 8;
        uint64_t sum = 0;

        if (random() % 2 == 0) {
            ASSERT_TRUE(
                pmcsdk_blocks_add(table, ExactBlock(address, live[address] = 1 + random() % 999)));
        } else {
            ASSERT_EQ(pmcsdk_blocks_move(table, address, other), live.count(address) != 0);
            ASSERT_FALSE(pmcsdk_blocks_have(table, address));
            ASSERT_EQ(pmcsdk_blocks_release(table, other), live.erase(address) != 0);
            pmcsdk_blocks_settle(table);
        }
        for (const auto &[at, bytes] : live) {
            ASSERT_TRUE(pmcsdk_blocks_have(table, at) && table->filter[heap_filter_index(at)] != 0);
            sum += bytes;
        }
        peak = std::max(peak, sum);
        ASSERT_EQ(table->live_weight, sum);
        ASSERT_EQ(WeightAtPeak(table), peak);
        if (step % 1000 == 999) {
            table->live[table->live_count++] = table->live[0]; // as a fork may catch it
            pmcsdk_blocks_repair(table);
            pmcsdk_blocks_restart_peak(table);
            peak = sum;
        }
    }
    pmcsdk_blocks_clear(table);
    for (const uint8_t count : table->filter)
        ASSERT_EQ(count, 0);
}

TEST(HeapBlocks, FillToTheirCapacity)
{
    block_table *table = pmcsdk_blocks_for(64 * MIB);
    uintptr_t page = 1;

    while (pmcsdk_blocks_add(table, ExactBlock(page << 12, 1)))
        page++;
    EXPECT_GE(table->live_count, 0.9 * table->capacity);
    EXPECT_LT(pmcsdk_blocks_bytes(table), 64 * MIB / 16);
    pmcsdk_blocks_clear(table);
}

// Over many trials, the mean is the truth, and the stated variance is the one that is seen.
TEST(HeapBlocks, ThinningIsUnbiasedAndStatesItsError)
{
    const double truth = 100 * (64.0 + 20000 + 900000), trials = 2000;
    block_table *table = pmcsdk_blocks_for(MIB);
    double sum = 0, squares = 0, stated = 0, objects = 0;
    uint64_t random = 1;

    for (int trial = 0; trial < trials; trial++) {
        for (uintptr_t i = 0; i < 300; i++)
            pmcsdk_blocks_add(table, ExactBlock(16 + 16 * i, i % 3 == 0   ? 64
                                                             : i % 3 == 1 ? 20000
                                                                          : 900000));
        for (uint64_t period = 1024; period <= 512 * KIB; period *= 8)
            pmcsdk_blocks_thin(table, period, &random);
        sum += static_cast<double>(table->live_weight);
        squares += std::pow(static_cast<double>(table->live_weight) - truth, 2);
        for (uint32_t i = 0; i < table->live_count; i++) {
            stated += static_cast<double>(totals_of_block(&table->live[i]).variance * KIB * KIB);
            objects += table->live[i].bytes > 64 ? static_cast<double>(table->live[i].objects) : 0;
        }
        pmcsdk_blocks_clear(table);
    }
    EXPECT_NEAR(sum / trials, truth, 4 * std::sqrt(squares) / trials);
    EXPECT_NEAR(stated / squares, 1, 0.15);
    EXPECT_NEAR(objects / trials, 200, 5);
}

// `live` gives the number of samples at each second, which are a byte each.
trend TrendAfter(uint64_t seconds, const std::function<double(double)> &live)
{
    checkpoints times = {};
    uint64_t taken_s[CHECKPOINTS] = {};
    float earlier[CHECKPOINTS] = {};

    for (uint64_t now_s = 1; now_s < seconds; now_s++)
        taken_s[pmcsdk_checkpoint_add(&times, 1000 * now_s)] = now_s;
    for (int i = 0; i < CHECKPOINTS; i++)
        earlier[i] = static_cast<float>(live(static_cast<double>(taken_s[i])));
    const checkpoint_order order = pmcsdk_checkpoints_in_order(&times, 1000 * seconds);

    return pmcsdk_trend_of(&order, earlier, live(static_cast<double>(seconds)), 1);
}

TEST(HeapTrend, FindsALeakAndItsRateAtAnyAge)
{
    for (uint64_t age_s = 20; age_s < 100000; age_s = age_s * 9 / 7) {
        const double rate = 300.0 / static_cast<double>(age_s);
        const trend found = TrendAfter(age_s, [&](double t) { return std::floor(rate * t); });

        EXPECT_NEAR(found.bytes_per_ms * 1000 / rate, 1, 0.05) << age_s;
    }
}

TEST(HeapTrend, FindsALeakOfTheLastHoursOnTheHundredthDay)
{
    const double day_100 = 100 * 86400;
    const trend found = TrendAfter(
        100 * 86400, [&](double t) { return 50 + std::max(0.0, t - (day_100 - 7200)) / 20; });

    EXPECT_NEAR(found.bytes_per_ms * 1000 * 20, 1, 0.3);
}

TEST(HeapTrend, FindsALeakThatComesInBursts)
{
    for (uint64_t age_s = 3600; age_s < 3660; age_s += 7)
        EXPECT_GT(TrendAfter(age_s, [](double t) { return 40 * std::floor(t / 60); }).bytes_per_ms,
                  0);
}

TEST(HeapTrend, IgnoresAFullCacheAStepAndASawtooth)
{
    for (uint64_t age_s = 40; age_s < 100000; age_s = age_s * 9 / 7) {
        const auto age = static_cast<double>(age_s);

        for (const double full : {0.1, 0.4, 0.6})
            EXPECT_EQ(
                TrendAfter(age_s, [&](double t) { return 500 * std::min(t / age, full); }).span_ms,
                0)
                << age_s;
        for (const double step : {0.3, 0.7, 0.99})
            EXPECT_EQ(TrendAfter(age_s, [&](double t) { return t > step * age ? 500 : 0; }).span_ms,
                      0)
                << age_s;
        EXPECT_EQ(TrendAfter(age_s, [](double t) { return 100 * std::fmod(t, 7); }).span_ms, 0)
            << age_s;
    }
}

TEST(HeapTrend, SeldomTakesChanceForALeak)
{
    std::mt19937 random(1); // NOLINT(cert-msc*): a failure must repeat
    int alarms = 0;

    for (int stack = 0; stack < 5000; stack++) {
        std::poisson_distribution<int> samples(1 + stack % 100);

        alarms +=
            TrendAfter(100 + stack % 50, [&](double) { return samples(random); }).span_ms != 0;
    }
    EXPECT_LE(alarms, 2);
}

} // namespace
