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

constexpr uintptr_t kBase = 0x7000, kWord = sizeof(uintptr_t), kCall = ARCH_CALL_BYTES;

// A frame of two words at `sp` holds the frame pointer and then the return address; or, where that
// goes in the caller's frame, would hold them if it were so much higher.
constexpr uintptr_t FpSlot(uintptr_t sp)
{
    return sp + ARCH_LINKAGE_BYTES;
}

constexpr uintptr_t ReturnSlot(uintptr_t sp)
{
    return FpSlot(sp) + kWord;
}

// A page of code for each kind of frame.
enum : uintptr_t {
    kLeaf = 0x1010,
    kFramed = 0x2010,
    kRoot = 0x3010,
    kBare = 0x4010,
    kTrampoline = 0x5010,
    kUnseen = 0x6010,
    kSpare = 0x9010
};

class Unwind : public testing::Test
{
protected:
    Unwind()
    {
        Teach(kLeaf, make_rule({RULE_FROM_SP, 2 * kWord, 1, 0, 0}));
        Teach(kFramed, make_rule({RULE_FROM_FP, 2 * kWord, 1, 2, 0}));
        Teach(kRoot, plain_rule(RULE_ROOT));
        Teach(kBare, plain_rule(RULE_NONE));
        Teach(kTrampoline, make_rule({RULE_SIGNAL, 4 * kWord, 0, 0, 0}));
    }

    void Teach(uintptr_t pc, unwind_rule rule)
    {
        pmcsdk_rule_cache_add_page(rules_.get(), pc & ~0xfffUL, &rule, 1);
    }

    uintptr_t &At(uintptr_t address) { return words_.at((address - kBase) / sizeof(uintptr_t)); }

    unwind_stop Walk(uintptr_t pc, uintptr_t sp, uintptr_t fp, uintptr_t link = 0)
    {
        unwind_cursor cursor = {pc, sp, fp, link, 0};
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
    At(ReturnSlot(kBase)) = kFramed + kCall;
    At(FpSlot(0x7040)) = 0x7100;
    At(ReturnSlot(0x7040)) = kFramed + 4 + kCall;
    At(ReturnSlot(0x7100)) = kRoot + kCall;
    EXPECT_EQ(Walk(kLeaf, kBase, 0x7040), UNWIND_ROOT);
    EXPECT_THAT(frames_, ElementsAre(kLeaf, kFramed, kFramed + 4, kRoot));
}

TEST_F(Unwind, StopsAtAFrameThatPointsToItself)
{
    At(FpSlot(0x7010)) = 0x7010;
    At(ReturnSlot(0x7010)) = kFramed + kCall;
    EXPECT_EQ(Walk(kFramed, kBase, 0x7010), UNWIND_LEFT_STACK);
    EXPECT_EQ(frames_.size(), 2U);
}

TEST_F(Unwind, SaysWhyItStopped)
{
    At(ReturnSlot(kBase)) = kBare + kCall;
    EXPECT_EQ(Walk(kLeaf, kBase, 0), UNWIND_NO_RULE);
    At(ReturnSlot(kBase)) = kUnseen + kCall;
    EXPECT_EQ(Walk(kLeaf, kBase, 0), UNWIND_UNLEARNT);
    EXPECT_THAT(frames_, ElementsAre(kLeaf, kUnseen));
    At(ReturnSlot(kBase)) = 0;
    EXPECT_EQ(Walk(kLeaf, kBase, 0), UNWIND_ROOT);
    EXPECT_THAT(frames_, ElementsAre(kLeaf));
}

TEST_F(Unwind, KeepsExactlyTheMostFrames)
{
    std::fill(words_.begin(), words_.end(), kLeaf + kCall);
    EXPECT_EQ(Walk(kLeaf, kBase, 0), UNWIND_TOO_DEEP);
    EXPECT_EQ(frames_.size(), size_t{MAX_FRAMES});
    At(ReturnSlot(kBase + 2 * kWord * (MAX_FRAMES - 2))) = kRoot + kCall;
    EXPECT_EQ(Walk(kLeaf, kBase, 0), UNWIND_ROOT);
    EXPECT_EQ(frames_.size(), size_t{MAX_FRAMES});
}

TEST_F(Unwind, GoesDownThroughASignalFrameToTheExactInstruction)
{
    At(ReturnSlot(0x7400)) = kTrampoline + kCall;
    At(0x7400 + 6 * kWord + arch_context_offset(ARCH_PC)) = kLeaf;
    At(0x7400 + 6 * kWord + arch_context_offset(ARCH_SP)) = kBase;
    At(ReturnSlot(kBase)) = kRoot + kCall;
    EXPECT_EQ(Walk(kLeaf, 0x7400, 0), UNWIND_ROOT);
    EXPECT_THAT(frames_, ElementsAre(kLeaf, kTrampoline + kCall, kLeaf, kRoot));
}

TEST_F(Unwind, TakesTheLinkRegisterOnlyFromAFrameThatWasInterrupted)
{
    SKIP_UNLESS(ARCH_HAS_LINK, "this CPU has no link register");
    Teach(kSpare, make_rule({RULE_FROM_SP, 0, 0, 0, 0}));
    At(ReturnSlot(kBase)) = kRoot + kCall;
    EXPECT_EQ(Walk(kSpare, kBase, 0, kLeaf + kCall), UNWIND_ROOT);
    EXPECT_THAT(frames_, ElementsAre(kSpare, kLeaf, kRoot));
    At(ReturnSlot(kBase)) = kSpare + kCall;
    EXPECT_EQ(Walk(kLeaf, kBase, 0, kRoot + kCall), UNWIND_LEFT_STACK);
    EXPECT_EQ(Walk(kSpare, kBase, 0, kSpare + 4 + kCall), UNWIND_LEFT_STACK);
    EXPECT_THAT(frames_, ElementsAre(kSpare, kSpare + 4));
}

TEST_F(Unwind, FindsARealignedFrameThroughItsFramePointer)
{
    Teach(kSpare, make_rule({RULE_VIA_FP, -static_cast<int64_t>(kWord), 1, 0, 0}));
    At(0x7040 - kWord) = 0x7080 + 2 * kWord;
    At(0x7040) = 0x7100;
    At(ReturnSlot(0x7080)) = kFramed + kCall;
    At(ReturnSlot(0x7100)) = kRoot + kCall;
    EXPECT_EQ(Walk(kSpare, kBase, 0x7040), UNWIND_ROOT);
    EXPECT_THAT(frames_, ElementsAre(kSpare, kFramed, kRoot));
}

TEST_F(Unwind, ForgetsTheRulesOfARangeEvenFromTheMemo)
{
    ASSERT_EQ(Walk(kRoot, kBase, 0), UNWIND_ROOT);
    pmcsdk_rule_cache_forget(rules_.get(), kRoot, kRoot + 1);
    EXPECT_EQ(Walk(kRoot, kBase, 0), UNWIND_UNLEARNT);
    EXPECT_EQ(Walk(kBare, kBase, 0), UNWIND_NO_RULE);
}

// A read outside the array would fault, or AddressSanitizer would see it in the words' neighbours.
TEST_F(Unwind, NeverLeavesTheViewWhateverTheRulesAndTheStack)
{
    std::mt19937_64 random(1); // NOLINT(cert-msc*): the same cases on every run
    const auto near_edge = [&] {
        return (random() % 2 != 0 ? kBase : kBase + 1024 * kWord) + random() % 64 - 32;
    };
    std::map<unwind_stop, int> stops;
    size_t deepest = 0;

    for (int i = 0; i < 100000; i++) {
        const auto words = [&](int most) { return static_cast<int64_t>(random() % (most + 1)); };
        const int64_t return_words = words(4), fp_words = words(1) * (return_words + words(3));

        Teach(kLeaf, make_rule({static_cast<rule_kind>(1 + words(4)), 4 * words(24) - 32,
                                return_words, fp_words, ARCH_HAS_FP2 ? fp_words : 0}));
        pmcsdk_rule_cache_forget(rules_.get(), kUnseen, kUnseen + 1);
        Teach(kUnseen, plain_rule(RULE_ROOT));
        words_[random() % words_.size()] = random() % 4 != 0 ? kLeaf + kCall : near_edge();
        stops[Walk(kLeaf, near_edge(), random() % 8 != 0 ? near_edge() : random(),
                   kLeaf + kCall)]++;
        ASSERT_GE(frames_.size(), 1U);
        deepest = std::max(deepest, frames_.size());
    }
    EXPECT_GT(stops[UNWIND_LEFT_STACK], 0);
    EXPECT_GT(deepest, 10U);
}

TEST(SingleStep, EveryInstructionHasTheStackThatLibunwindFinds)
{
    SKIP_UNLESS(!kSanitized, "a sanitizer's runtime cannot be interrupted at every instruction");
    NEED_GLIBC("libunwind, which is the reference, cannot get through musl");
    const Folder folder;
    const Outcome outcome = RunIn(folder, {Built("tests/programs/single_step")});

    SKIP_UNLESS(outcome.status != 77, "on this CPU a program cannot step through itself");
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, testing::ContainsRegex("[0-9]{5,} steps agree"));
}

// On i386, glibc's memcpy() pushes a word that its table does not mention.
constexpr double kWrongShareOfLibc = sizeof(void *) == 4 && !ARCH_HAS_LINK ? 0.2 : 0.005;

class Interrupted : public HostTest
{
protected:
    void SetUp() override
    {
        SKIP_UNLESS(!kSanitized, "a sanitizer's runtime cannot be interrupted everywhere");
    }

    static std::string Program(int style)
    {
        return "tests/programs/interrupted_" + std::to_string(style);
    }

    void Interrupt(int style, const char *count, Environment settings)
    {
        settings["QEMU_SINGLESTEP"] = "1"; // or an emulator takes signals only at branches
        outcome_ = MustRun(folder_, {Built(Program(style)), count}, settings);
        EXPECT_GT(Fact("places"), 300);
        EXPECT_LT(Fact("wrong_in_libc") / std::stod(count), kWrongShareOfLibc);
        EXPECT_LT(Fact("wrong_in_loader") / std::stod(count), 0.01);
    }
};

TEST_F(Interrupted, AnywhereInEachStyleOfCodeAWorkloadHasTheStackThatItRecords)
{
    for (int style = 0; style < 2 || Exists(Program(style)); style++)
        Interrupt(style, "10000", {});
}

TEST_F(Interrupted, InTheLazyBindingResolverToo)
{
    Interrupt(0, "3000", {{"LD_BIND_NOT", "1"}});
}

} // namespace
