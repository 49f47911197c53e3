// The arithmetic of `wall`, on a made-up thread whose every nanosecond is known.
extern "C" {
#include "src/producers/wall/ledger.h"
#include "src/producers/wall/pace.h"
}

#include <gtest/gtest.h>
#include <map>
#include <memory>
#include <vector>

namespace
{

constexpr uint64_t kMs = NS_PER_MS, kPeriod = 10 * kMs;

struct Spell {
    sample_state state;
    uint32_t place; // the scope path of its samples
    double ms;
    bool is_slow_call = false; // with any neighbour that is one too
};

enum : uint32_t { kNowhere, kFirst, kSecond, kWork };

// Repeats its spells, and is looked at as the observer would.
class Thread
{
public:
    explicit Thread(std::vector<Spell> spells) : spells_(std::move(spells))
    {
        pmcsdk_ledger_begin(ledger_.get(), kPeriod, 0, 0, 0);
        left_ns_ = Length(spells_[0]);
    }

    unsigned others_resting = 0;
    bool kernel_counts_delay = true;
    bool is_settled = true;
    bool dozes = false; // as if every other thread rested too

    void Watch(double seconds)
    {
        round_.resting = others_resting;
        for (const uint64_t end = round_.now_ns + uint64_t(seconds * 1e9); round_.now_ns < end;) {
            round_.gap_ns = kPeriod / 2 + mix_bits(++round_.random) % kPeriod;
            Advance(round_.gap_ns);
            const uint64_t least_ns = std::min(Reach(), LONGEST_DOZE_NS);

            if (dozes && least_ns >= 2 * kPeriod) {
                Advance(round_doze(&round_, kPeriod, least_ns));
                round_.gap_ns = least_ns;
            }
            const uint64_t reach_ns = round_reach(&round_, Reach());
            if (reach_ns != 0)
                Look(reach_ns);
        }
        pmcsdk_ledger_extend(ledger_.get(), round_.now_ns, cpu_ns_);
        Settle(true);
    }

    // What was charged to a place, over what it truly took.
    double Ratio(sample_state state, uint32_t place) const
    {
        return Charged(state, place) / double(truth_.at({state, place}));
    }

    double Charged(sample_state state, uint32_t place) const
    {
        const auto found = charged_.find({state, place});
        return found != charged_.end() ? double(found->second) : 0;
    }

    int64_t UnsampledNs() const
    {
        uint64_t sampled = cpu_ns_;

        for (const auto &each : charged_)
            sampled += each.second;
        return int64_t(ledger_->elapsed_ns - sampled);
    }

    const ledger &book() const { return *ledger_; }

    unsigned looks = 0, samples = 0;
    std::map<uint32_t, uint64_t> charged_to_call;
    uint64_t charged_to_ordinary_calls = 0;

private:
    static uint64_t Length(const Spell &spell) { return uint64_t(spell.ms * 1e6); }

    uint64_t Reach() const
    {
        const bool has_arrived = call_ != 0 && call_ != ledger_->call;
        return has_arrived ? 0 : resting_reach(&round_, rest_, ledger_->call != 0);
    }

    void NextSpell()
    {
        const Spell &last = spells_[at_];
        const Spell &next = spells_[at_ = (at_ + 1) % spells_.size()];

        queued_ns_ += last.state == SAMPLE_RUNNABLE ? Length(last) : 0;
        left_ns_ = Length(next);
        if (last.is_slow_call && !next.is_slow_call) {
            const uint64_t duration_ns = round_.now_ns - call_start_ns_;
            ended_ = {call_, duration_ns, duration_ns - (cpu_ns_ - call_cpu_ns_), round_.now_ns};
            call_ = 0;
        } else if (next.is_slow_call && !last.is_slow_call) {
            call_ = ended_.id + 1;
            call_start_ns_ = round_.now_ns;
            call_cpu_ns_ = cpu_ns_;
        }
    }

    void Advance(uint64_t ns)
    {
        while (ns != 0) {
            const uint64_t step = std::min(ns, left_ns_);

            truth_[{spells_[at_].state, spells_[at_].place}] += step;
            cpu_ns_ += spells_[at_].state == SAMPLE_RUNNING ? step : 0;
            round_.now_ns += step;
            ns -= step;
            if ((left_ns_ -= step) == 0)
                NextSpell();
        }
    }

    void Look(uint64_t reach_ns)
    {
        const Spell &spell = spells_[at_];
        const look now = {round_.now_ns, round_.now_ns, cpu_ns_, reach_ns,
                          round_.now_ns - call_start_ns_};
        const bool has_run = cpu_ns_ != ledger_->cpu_ns;

        looks++;
        seen_->state = spell.state;
        seen_->context.scope_path = spell.place;
        seen_->context.slow_call = call_;
        pmcsdk_ledger_end_call(ledger_.get(), &ended_);
        const bool is_same =
            !has_run && call_ != 0 && ledger_->is_open
                ? pmcsdk_ledger_note_still(ledger_.get(), &now, spell.state)
                : pmcsdk_ledger_note(ledger_.get(), &now,
                                     spell.state != SAMPLE_RUNNING ? seen_.get() : nullptr);
        note_rest(&rest_, round_.now_ns, spell.state == SAMPLE_WAITING, !has_run && is_same, false);
        if (is_settled && pmcsdk_ledger_is_due(ledger_.get(), now.call_age_ns))
            Settle(false);
    }

    void Settle(bool in_full)
    {
        pmcsdk_ledger_settle(ledger_.get(), kernel_counts_delay ? queued_ns_ : QUEUED_UNKNOWN,
                             in_full);
        rest_.unsettled_ns = std::max(rest_.unsettled_ns, round_.now_ns);
        pmcsdk_ledger_hand_over(
            ledger_.get(),
            [](void *self, sample *taken, const uintptr_t *, const char *) {
                static_cast<Thread *>(self)->Take(*taken);
            },
            this);
    }

    void Take(const sample &taken)
    {
        samples++;
        charged_[{sample_state(taken.state), taken.scope_path}] += taken.weight;
        if (taken.slow_call != 0)
            charged_to_call[taken.slow_call] += taken.weight;
        else if (taken.scope_path == kSecond)
            charged_to_ordinary_calls += taken.weight;
    }

    std::vector<Spell> spells_;
    std::unique_ptr<ledger> ledger_ = std::make_unique<ledger>();
    std::unique_ptr<sighting> seen_ = std::make_unique<sighting>();
    std::map<std::pair<sample_state, uint32_t>, uint64_t> truth_, charged_;
    struct round round_ = {};
    ended_call ended_ = {};
    size_t at_ = 0;
    uint32_t call_ = 0;
    uint64_t left_ns_, cpu_ns_ = 0, queued_ns_ = 0;
    rest rest_ = {NOT_RESTING, NOT_RESTING};
    uint64_t call_start_ns_ = 0, call_cpu_ns_ = 0;
};

constexpr Spell kBlip = {SAMPLE_RUNNING, kWork, 0.01};

TEST(Ledger, GivesOneWaitExactlyItsTime)
{
    Thread thread({{SAMPLE_RUNNING, kWork, 0.4}, {SAMPLE_WAITING, kFirst, 0.6}});

    thread.Watch(2.5);
    EXPECT_DOUBLE_EQ(thread.Ratio(SAMPLE_WAITING, kFirst), 1);
    EXPECT_EQ(thread.UnsampledNs(), 0);
}

TEST(Ledger, DoesNotSlightAShortWaitThatFollowsWork)
{
    Thread thread({{SAMPLE_WAITING, kFirst, 30},
                   {SAMPLE_RUNNING, kWork, 8},
                   {SAMPLE_WAITING, kSecond, 2},
                   kBlip});

    thread.Watch(4000);
    EXPECT_NEAR(thread.Ratio(SAMPLE_WAITING, kSecond), 1, 0.03);
    EXPECT_NEAR(thread.Ratio(SAMPLE_WAITING, kFirst), 1, 0.003);
    EXPECT_EQ(thread.UnsampledNs(), 0);
}

TEST(Ledger, ChargesSpellsOfAnyLengthFairlyAfterALongRest)
{
    for (const double ms : {50.0, 400.0, 3000.0}) {
        Thread thread(
            {{SAMPLE_WAITING, kFirst, 5003}, kBlip, {SAMPLE_WAITING, kSecond, ms}, kBlip});

        thread.others_resting = 1000;
        thread.Watch(100000);
        EXPECT_NEAR(thread.Ratio(SAMPLE_WAITING, kSecond), 1, 0.05) << ms;
        EXPECT_EQ(thread.UnsampledNs(), 0) << ms;
    }
}

TEST(Ledger, ChargesThemAsFairlyWhereTheObserverDozes)
{
    for (const double ms : {20.0, 400.0}) {
        Thread thread(
            {{SAMPLE_WAITING, kFirst, 5003}, kBlip, {SAMPLE_WAITING, kSecond, ms}, kBlip});

        thread.dozes = true;
        thread.Watch(100000);
        EXPECT_NEAR(thread.Ratio(SAMPLE_WAITING, kSecond), 1, 0.05) << ms;
        EXPECT_EQ(thread.UnsampledNs(), 0) << ms;
        EXPECT_LT(thread.looks, 100000U * 40) << ms;
    }
}

TEST(Ledger, GivesEachLongWaitOfASlowCallItsTimeWithFewLooks)
{
    Thread thread({kBlip,
                   {SAMPLE_WAITING, kFirst, 20000, true},
                   {SAMPLE_RUNNING, kWork, 0.1, true},
                   {SAMPLE_WAITING, kSecond, 10000, true}});

    thread.others_resting = 1000;
    thread.Watch(3000.5);
    EXPECT_NEAR(thread.Ratio(SAMPLE_WAITING, kSecond), 1, 0.03);
    EXPECT_LT(thread.looks, 3001U * 20);
    for (uint32_t call = 1; call <= 100; call++)
        EXPECT_NEAR(double(thread.charged_to_call[call]), 30e9, 0.03e9) << call;
}

TEST(Ledger, TakesFewLooksAndSamplesOfAnIdleThreadAmongMany)
{
    Thread thread({{SAMPLE_WAITING, kFirst, 1e9}});

    thread.others_resting = 1000;
    thread.Watch(1000);
    EXPECT_DOUBLE_EQ(thread.Ratio(SAMPLE_WAITING, kFirst), 1);
    EXPECT_LT(thread.looks, 2000U);
    EXPECT_LE(thread.samples, 101U);
}

TEST(Ledger, KeepsTheWaitForACpuApart)
{
    for (const bool kernel_counts_delay : {true, false}) {
        Thread thread({{SAMPLE_WAITING, kFirst, 7},
                       {SAMPLE_RUNNING, kWork, 3},
                       {SAMPLE_RUNNABLE, kWork, 6},
                       {SAMPLE_RUNNING, kWork, 1}});

        thread.kernel_counts_delay = kernel_counts_delay;
        thread.Watch(100);
        const double tolerance = kernel_counts_delay ? 0.002 : 0.06;
        EXPECT_NEAR(thread.Ratio(SAMPLE_RUNNABLE, kWork), 1, tolerance);
        EXPECT_NEAR(thread.Ratio(SAMPLE_WAITING, kFirst), 1, tolerance);
    }
}

TEST(Ledger, DoesNotWaitForTheKernelToCountALongStarvation)
{
    Thread thread({{SAMPLE_WAITING, kFirst, 2500}, kBlip, {SAMPLE_RUNNABLE, kWork, 4700}, kBlip});

    thread.Watch(3600);
    EXPECT_NEAR(thread.Ratio(SAMPLE_RUNNABLE, kWork), 1, 0.003);
    EXPECT_NEAR(thread.Ratio(SAMPLE_WAITING, kFirst), 1, 0.003);
}

TEST(Ledger, LeavesTimeThatNoLookSawUnsampled)
{
    const auto book = std::make_unique<ledger>();
    const auto seen = std::make_unique<sighting>();
    uint64_t charged = 0;

    pmcsdk_ledger_begin(book.get(), kPeriod, 0, 0, 0);
    for (uint64_t now = kPeriod; now <= 1000 * kPeriod; now += kPeriod) {
        const look running = {now, now, now / 2, kPeriod, 0};
        pmcsdk_ledger_note(book.get(), &running, nullptr);
        pmcsdk_ledger_settle(book.get(), 0, false);
    }
    const look last = {1001 * kPeriod, 1, 500 * kPeriod, kPeriod, 0};
    seen->state = SAMPLE_WAITING;
    pmcsdk_ledger_note(book.get(), &last, seen.get());
    pmcsdk_ledger_settle(book.get(), 0, true);
    pmcsdk_ledger_hand_over(
        book.get(),
        [](void *sum, sample *taken, const uintptr_t *, const char *) {
            *static_cast<uint64_t *>(sum) += taken->weight;
        },
        &charged);
    EXPECT_EQ(book->elapsed_ns, 1001 * kPeriod);
    EXPECT_LE(charged, 10 * kPeriod);
}

TEST(Ledger, GivesASlowCallItsOwnWaitAndNoOther)
{
    Thread thread({{SAMPLE_WAITING, kFirst, 1503},
                   {SAMPLE_RUNNING, kWork, 0.1, true},
                   {SAMPLE_WAITING, kSecond, 30, true},
                   kBlip});

    thread.others_resting = 1000;
    thread.Watch(300);
    ASSERT_EQ(thread.charged_to_call.size(), 195U);
    for (const auto &[call, ns] : thread.charged_to_call)
        EXPECT_NEAR(double(ns), 30e6, 0.1e6) << call;
    EXPECT_NEAR(thread.Ratio(SAMPLE_WAITING, kFirst), 1, 0.001);
    EXPECT_EQ(thread.charged_to_ordinary_calls, 0U);
}

TEST(Ledger, ChargesShortCallsFairlyButNoneMoreThanItTook)
{
    Thread thread({{SAMPLE_WAITING, kFirst, 7}, kBlip, {SAMPLE_WAITING, kSecond, 1, true}, kBlip});

    thread.Watch(2000);
    EXPECT_NEAR(thread.Ratio(SAMPLE_WAITING, kSecond), 1, 0.03);
    for (const auto &[call, ns] : thread.charged_to_call)
        ASSERT_LE(ns, kMs) << call;
}

TEST(Ledger, LosesNoTimeWhenItIsFull)
{
    Thread thread({{SAMPLE_WAITING, kFirst, 3}, kBlip, {SAMPLE_WAITING, kSecond, 3}, kBlip});

    thread.is_settled = false;
    thread.Watch(15);
    EXPECT_GT(thread.book().dropped, 0U);
    EXPECT_EQ(thread.UnsampledNs(), 0);
}

} // namespace
