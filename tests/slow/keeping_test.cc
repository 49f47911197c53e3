// Which slow calls are kept, and which samples they get, against plain models.
#include "tests/log/logs.h"

#include <memory>
#include <random>
#include <set>

extern "C" {
#include "src/producers/call_samples.h"
}

namespace
{

class Keeping : public testing::Test
{
protected:
    void SetUp() override
    {
        for (epoch *each : {open_, sealed_})
            pmcsdk_epoch_event(each, {"cpu", UNIT_NS, MEASURES_CPU_TIME, 1, false});
    }

    void TearDown() override
    {
        pmcsdk_epoch_free(open_);
        pmcsdk_epoch_free(sealed_);
    }

    static void AddSample(epoch *to, uint32_t call, uint64_t ticks, uint64_t frame)
    {
        stack_head *head = pmcsdk_epoch_draft_stack(to, 1);
        timed_sample sample = {};

        *head = {pmcsdk_epoch_text(to, "main"), 0, NO_INDEX, NO_INDEX, NO_INDEX};
        locations_of(head)[0] = pmcsdk_epoch_location(to, {frame, NO_INDEX, 0});
        sample.stack = pmcsdk_epoch_stack(to, head, 1);
        sample.ticks = ticks;
        sample.weight = 1;
        sample.call = call;
        pmcsdk_timeline_add(to, &sample);
    }

    std::vector<uint32_t> SamplesByStack(uint32_t call, uint64_t start, uint64_t end)
    {
        const auto found =
            std::make_unique<call_samples>(call_samples{call, start, end, 0, true, {}});
        std::vector<uint32_t> samples;

        pmcsdk_find_call_samples(found.get(), open_, open_);
        pmcsdk_find_call_samples(found.get(), open_, sealed_);
        for (uint32_t i = 0; i < found->count; i++)
            samples.push_back(found->stacks[i].samples);
        return samples;
    }

    epoch *open_ = pmcsdk_epoch_new(), *sealed_ = pmcsdk_epoch_new();
};

std::vector<uint64_t> Largest(const std::multiset<uint64_t> &all)
{
    return {all.rbegin(),
            std::next(all.rbegin(), static_cast<long>(std::min<size_t>(all.size(), 10)))};
}

TEST_F(Keeping, CallsThatOnlyGetFasterStayInBoundedMemory)
{
    slow_record call = {};
    std::set<uint64_t> kept;
    call_cursor at = {0, 0};

    call.scope = pmcsdk_epoch_scope(open_, NO_INDEX, "request");
    for (uint64_t ns = 10000; ns > 0; ns--) {
        const std::string labels = "id" + std::string(1, '\0') + std::to_string(ns);

        call.start_unix_ns += 20000;
        call.total_ns = ns;
        call.labels = labels.c_str();
        call.label_bytes = labels.size() + 1;
        ASSERT_TRUE(pmcsdk_epoch_add_slow_call(open_, &call));
    }
    for (const slow_record *each; (each = next_slow_call(open_, &at)) != nullptr;) {
        EXPECT_EQ(each->labels + sizeof "id", std::to_string(each->total_ns));
        kept.insert(each->total_ns);
    }
    EXPECT_THAT(kept, testing::ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 9991, 9992, 9993, 9994,
                                           9995, 9996, 9997, 9998, 9999, 10000));
    EXPECT_LE(epoch_bytes(open_), 32 * KIB);
}

TEST_F(Keeping, ACallGetsItsOwnSamplesOnBothSidesOfASealAndCountsEachOnce)
{
    uint64_t slow = 0;

    for (uint64_t ticks = 1; ticks <= 10; ticks++)
        for (uint32_t call = 1; call <= 2000; call++)
            AddSample(ticks <= 8 ? sealed_ : open_, call, ticks, call == 77 ? ticks % 2 : 2);

    EXPECT_THAT(SamplesByStack(77, 8, 10), testing::UnorderedElementsAre(1, 2));
    EXPECT_THAT(SamplesByStack(77, 1, 10), testing::ElementsAre(5, 5));
    for (uint32_t i = 0; i < open_->stacks.count; i++)
        slow += totals_at(open_, i)->slow_samples;
    EXPECT_EQ(slow, 10U);
}

TEST(Merging, GivesTheSlowestAndTheLatestOfAllProcesses)
{
    std::mt19937 random(2);
    std::map<uint64_t, uint64_t> by_end;
    std::multiset<uint64_t> all, found;
    std::string logs;

    for (uint64_t pid = 1; pid <= 3; pid++) {
        MadeLog log(pid);
        const uint64_t scope = log.Scope("request");

        for (uint64_t i = 0; i < 300; i++) {
            const uint64_t total = (random() % 1000) * 1000 + i * 3 + pid, start = random();

            log.Add(LOG_LABEL, Fields().Text("id").Text(std::to_string(total)));
            log.Add(LOG_SLOW_CALL,
                    Fields().Number(scope).Number(0).Number(pid).Text("main").Number(start).Number(
                        total));
            all.insert(by_end[start + total] = total);
        }
        logs += log.Closed();
    }
    const std::vector<uint64_t> slowest = Largest(all);
    std::set<uint64_t> expected(slowest.begin(), slowest.end());
    for (auto call = by_end.rbegin(); call != std::next(by_end.rbegin(), 10); ++call)
        expected.insert(call->second);

    const ReadLog read(logs);
    for (uint32_t i = 0; i < read.data.slow_call_count; i++) {
        const slow_call &call = read.data.slow_calls[i];

        EXPECT_EQ(call.labels.labels[0].value, std::to_string(call.total_ns));
        found.insert(call.total_ns);
    }
    EXPECT_THAT(found, testing::ElementsAreArray(expected));
    EXPECT_EQ(read.data.slow_calls[0].total_ns, slowest[0]);
}

} // namespace
