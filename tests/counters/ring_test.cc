// A sampler's records, from a ring that no hardware has written.
#include <cstring>
#include <gmock/gmock.h>

extern "C" {
#include "src/kern_iface/perf_sampler.h"
}

using testing::ElementsAre;

namespace
{

class FakeRing : public testing::Test
{
protected:
    static constexpr uint64_t kWords = 32;

    FakeRing()
    {
        memory_.page.data_offset = offsetof(Memory, words);
        memory_.page.data_size = sizeof memory_.words;
        // Records will wrap around the ring, and positions around 32 bits.
        memory_.page.data_head = memory_.page.data_tail = (UINT64_C(1) << 32) - 24;
        sampler_.ring = &memory_.page;
        sampler_.generation = pmcsdk_fork_generation();
    }

    void Add(uint32_t type, uint16_t misc, std::vector<uint64_t> words, int more_bytes = 0)
    {
        const perf_event_header header = {type, misc,
                                          static_cast<uint16_t>(8 + 8 * words.size() + more_bytes)};

        memcpy(&*words.insert(words.begin(), 0), &header, sizeof header);
        for (const uint64_t word : words) {
            memory_.words[memory_.page.data_head / 8 % kWords] = word;
            memory_.page.data_head += 8;
        }
    }

    bool Next() { return pmcsdk_sampler_next(&sampler_, &record_, frames_, 2); }

    struct Memory {
        perf_event_mmap_page page;
        uint64_t words[kWords];
    } memory_ = {};
    sampler sampler_ = {};
    sampler_record record_ = {};
    uint64_t frames_[3] = {};
};

TEST_F(FakeRing, APreciseRecordHasItsAddressLatencyAndKernelFrames)
{
    const uint64_t kernel = PERF_CONTEXT_KERNEL, user = PERF_CONTEXT_USER;

    sampler_.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD |
                           PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_WEIGHT;
    Add(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL | PERF_RECORD_MISC_EXACT_IP,
        {0x401000, 0xdada, 7777, 6, kernel, 11, 12, 13, user, 14, 245});
    ASSERT_TRUE(Next());
    EXPECT_EQ(record_.ip, 0x401000U);
    EXPECT_EQ(record_.address, 0xdadaU);
    EXPECT_EQ(record_.period, 7777U);
    EXPECT_EQ(record_.latency, 245U);
    EXPECT_TRUE(record_.in_kernel && record_.exact_ip);
    EXPECT_EQ(record_.kernel_depth, 2U);
    EXPECT_THAT(frames_, ElementsAre(11, 12, 0));
    EXPECT_FALSE(Next());
    EXPECT_EQ(memory_.page.data_tail, memory_.page.data_head);
}

TEST_F(FakeRing, ABranchStackGivesTheProgramsBranchesAndWhichWereMispredicted)
{
    perf_branch_entry wrong = {};
    uint64_t words[3];

    wrong.mispred = 1;
    memcpy(words, &wrong, sizeof words);
    sampler_.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_WEIGHT;
    Add(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
        {0x401000, 4, 0x4010, 1, 0, 0xffffffff81000000, 0x4020, words[2], 0, 0, 0, 0x4030, 2,
         words[2], 245});
    Add(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, {0x401000, UINT64_MAX, 0x4010});
    ASSERT_TRUE(Next());
    EXPECT_THAT(std::vector(record_.branches, record_.branches + record_.branch_count),
                ElementsAre(0x4010, 0x4030));
    EXPECT_EQ(record_.mispredicted, 2U);
    EXPECT_EQ(record_.latency, 245U);
    EXPECT_TRUE(Next());
    EXPECT_EQ(record_.branch_count, 1U);
}

TEST_F(FakeRing, LossesAndThrottlingAreCounted)
{
    Add(PERF_RECORD_LOST, 0, {99, 5});
    Add(PERF_RECORD_THROTTLE, 0, {1, 99, 99});
    Add(PERF_RECORD_UNTHROTTLE, 0, {2, 99, 99});
    Add(PERF_RECORD_LOST_SAMPLES, 0, {2});
    Add(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, {0x401000});
    EXPECT_TRUE(Next());
    EXPECT_EQ(sampler_.lost, 7U);
    EXPECT_EQ(sampler_.throttles, 1U);
}

TEST_F(FakeRing, ABrokenRecordIsALossAndNoMore)
{
    sampler_.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN;
    for (const int more_bytes : {-16, 3, 800}) {
        Add(PERF_RECORD_SAMPLE, 0, {1}, more_bytes);
        EXPECT_FALSE(Next());
    }
    EXPECT_EQ(sampler_.lost, 3U);
    Add(PERF_RECORD_SAMPLE, 0, {1, UINT64_MAX});
    EXPECT_TRUE(Next());
}

} // namespace
