// The unwinder on stacks that are written as arrays, and then on every instruction of a real
// program.
#include "tests/support/report.h"

#include <memory>
#include <random>

extern "C" {
#include "src/unwind/walk.h"
}

using testing::ElementsAre;

namespace
{

constexpr uintptr_t kBase = 0x7000;

// A page of code for each kind of frame.
enum : uintptr_t {
    kLeaf = 0x1010,
    kFramed = 0x2010,
    kRoot = 0x3010,
    kBare = 0x4010,
    kTrampoline = 0x5010,
    kUnseen = 0x6010
};

class Unwind : public testing::Test
{
protected:
    Unwind()
    {
        Teach(kLeaf, make_rule(RULE_FROM_SP, 16, 1, 0));
        Teach(kFramed, make_rule(RULE_FROM_FP, 16, 1, 2));
        Teach(kRoot, plain_rule(RULE_ROOT));
        Teach(kBare, plain_rule(RULE_NONE));
        Teach(kTrampoline, plain_rule(RULE_SIGNAL));
    }

    void Teach(uintptr_t pc, unwind_rule rule)
    {
        pmcsdk_rule_cache_add_page(rules_.get(), pc & ~0xfffUL, &rule, 1);
    }

    uintptr_t &At(uintptr_t address) { return words_.at((address - kBase) / sizeof(uintptr_t)); }

    unwind_stop Walk(unwind_cursor cursor)
    {
        stack_view view = {kBase, words_.size() * sizeof(uintptr_t),
                           reinterpret_cast<uintptr_t>(words_.data()) - kBase, nullptr};
        stack found = {};
        const unwind_stop stop = pmcsdk_unwind(rules_.get(), &view, &cursor, &found);

        frames_.assign(found.frames, found.frames + found.depth);
        return stop;
    }

    std::unique_ptr<rule_cache> rules_ = std::make_unique<rule_cache>();
    std::vector<uintptr_t> words_ = std::vector<uintptr_t>(1024), frames_;
};

TEST_F(Unwind, FollowsBothKindsOfFrameAndMovesReturnAddressesIntoTheCall)
{
    At(0x7008) = kFramed + 1;
    At(0x7040) = 0x7100;
    At(0x7048) = kFramed + 5;
    At(0x7108) = kRoot + 1;
    EXPECT_EQ(Walk({kLeaf, kBase, 0x7040}), UNWIND_ROOT);
    EXPECT_THAT(frames_, ElementsAre(kLeaf, kFramed, kFramed + 4, kRoot));
}

TEST_F(Unwind, StopsAtAFrameThatPointsToItself)
{
    At(0x7010) = 0x7010;
    At(0x7018) = kFramed + 1;
    EXPECT_EQ(Walk({kFramed, kBase, 0x7010}), UNWIND_LEFT_STACK);
    EXPECT_EQ(frames_.size(), 2U);
}

TEST_F(Unwind, SaysWhyItStopped)
{
    At(0x7008) = kBare + 1;
    EXPECT_EQ(Walk({kLeaf, kBase, 0}), UNWIND_NO_RULE);
    At(0x7008) = kUnseen + 1;
    EXPECT_EQ(Walk({kLeaf, kBase, 0}), UNWIND_UNLEARNT);
    EXPECT_THAT(frames_, ElementsAre(kLeaf, kUnseen));
    At(0x7008) = 0;
    EXPECT_EQ(Walk({kLeaf, kBase, 0}), UNWIND_ROOT);
    EXPECT_THAT(frames_, ElementsAre(kLeaf));
}

TEST_F(Unwind, KeepsExactlyTheMostFrames)
{
    std::fill(words_.begin(), words_.end(), kLeaf + 1);
    EXPECT_EQ(Walk({kLeaf, kBase, 0}), UNWIND_TOO_DEEP);
    EXPECT_EQ(frames_.size(), size_t{MAX_FRAMES});
    At(kBase + uintptr_t{16} * (MAX_FRAMES - 1) - 8) = kRoot + 1;
    EXPECT_EQ(Walk({kLeaf, kBase, 0}), UNWIND_ROOT);
    EXPECT_EQ(frames_.size(), size_t{MAX_FRAMES});
}

TEST_F(Unwind, GoesDownThroughASignalFrameToTheExactInstruction)
{
    At(0x8008) = kTrampoline + 1;
    At(0x8010 + arch_context_offset(ARCH_PC)) = kLeaf;
    At(0x8010 + arch_context_offset(ARCH_SP)) = kBase;
    At(0x7008) = kRoot + 1;
    EXPECT_EQ(Walk({kLeaf, 0x8000, 0}), UNWIND_ROOT);
    EXPECT_THAT(frames_, ElementsAre(kLeaf, kTrampoline + 1, kLeaf, kRoot));
}

TEST_F(Unwind, ForgetsTheRulesOfARangeEvenFromTheMemo)
{
    ASSERT_EQ(Walk({kRoot, kBase, 0}), UNWIND_ROOT);
    pmcsdk_rule_cache_forget(rules_.get(), kRoot, kRoot + 1);
    EXPECT_EQ(Walk({kRoot, kBase, 0}), UNWIND_UNLEARNT);
    EXPECT_EQ(Walk({kBare, kBase, 0}), UNWIND_NO_RULE);
}

// A read outside the array would fault, or AddressSanitizer would see it in the words' neighbours.
TEST_F(Unwind, NeverLeavesTheViewWhateverTheRulesAndTheStack)
{
    std::mt19937_64 random(1); // NOLINT(cert-msc*): the same cases on every run
    const auto near_edge = [&] {
        return (random() % 2 != 0 ? kBase : kBase + 8192) + random() % 64 - 32;
    };
    std::map<unwind_stop, int> stops;

    for (int i = 0; i < 100000; i++) {
        Teach(kLeaf,
              make_rule(static_cast<rule_kind>(1 + random() % 3),
                        static_cast<int64_t>(random() % 96) - 32, 1 + random() % 4, random() % 4));
        pmcsdk_rule_cache_forget(rules_.get(), kUnseen, kUnseen + 1);
        Teach(kUnseen, plain_rule(RULE_ROOT));
        words_[random() % words_.size()] = random() % 4 != 0 ? kLeaf + 1 : near_edge();
        stops[Walk({kLeaf, near_edge(), random() % 8 != 0 ? near_edge() : random()})]++;
        ASSERT_GE(frames_.size(), 1U);
    }
    EXPECT_GT(stops[UNWIND_LEFT_STACK], 0);
    EXPECT_GT(stops[UNWIND_TOO_DEEP], 0);
}

TEST(SingleStep, EveryInstructionHasTheStackThatLibunwindFinds)
{
    SKIP_UNLESS(!kSanitized, "a sanitizer's runtime cannot be interrupted at every instruction");
    const Folder folder;
    const Outcome outcome = MustRun(folder, {Built("tests/programs/single_step")});

    EXPECT_THAT(outcome.out, testing::ContainsRegex("[0-9]{5,} steps agree"));
}

} // namespace
