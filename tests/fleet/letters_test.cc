// The mailbox, letters that lie, and who succeeds a root; with no other process and no clock.
#include "tests/model/made_epochs.h"

extern "C" {
#include "src/log/epoch_writer.h"
#include "src/runtime/succession.h"
#include "src/sinks/letter_reading.h"
#include "src/sinks/workers.h"
}

namespace
{

class Mailbox : public testing::Test
{
protected:
    ~Mailbox() override { pmcsdk_mailbox_leave(box_); }

    bool Post(const std::string &text) const
    {
        return pmcsdk_mailbox_post(box_, text.data(), text.size());
    }

    std::vector<std::string> TakeAll() const
    {
        std::vector<std::string> letters;
        buffer letter = {};

        while (pmcsdk_mailbox_take(box_, &letter))
            letters.emplace_back(letter.data, letter.size);
        pmcsdk_buffer_free(&letter);
        return letters;
    }

    mailbox *box_ = pmcsdk_mailbox_new();
};

TEST_F(Mailbox, GivesWholeLettersInTheirOrderAndRefusesWhenFull)
{
    std::mt19937 random(1);
    std::vector<std::string> sent, taken;
    buffer letter = {};
    int refusals = 0;

    box_->last_ticket = UINT32_MAX - 400;
    for (int turn = 0; turn < 300; turn++) {
        const std::string text =
            std::to_string(turn) + std::string(random() % 200000, static_cast<char>(turn)) + "end";

        if (Post(text))
            sent.push_back(text);
        else
            refusals++;
        if (random() % 2 == 0 && pmcsdk_mailbox_take(box_, &letter))
            taken.emplace_back(letter.data, letter.size);
    }
    for (const std::string &rest : TakeAll())
        taken.push_back(rest);
    pmcsdk_buffer_free(&letter);
    EXPECT_TRUE(taken == sent);
    EXPECT_GT(refusals, 0);
    EXPECT_THAT(box_->states, testing::Each(0U));
}

TEST_F(Mailbox, RecoversFromWhateverASenderWritesInIt)
{
    std::mt19937 random(2);
    uint32_t seen[MAIL_BLOCKS] = {};

    for (size_t i = 0; i < MAIL_BLOCKS; i++) {
        box_->states[i] = static_cast<uint32_t>(random()) | 1;
        box_->letter_bytes[i] = static_cast<uint32_t>(random());
    }
    for (const std::string &letter : TakeAll())
        EXPECT_LE(letter.size(), static_cast<size_t>(MAX_LETTER_BYTES));
    pmcsdk_mailbox_sweep(box_, seen);
    EXPECT_FALSE(Post(std::string(MAX_LETTER_BYTES, 'x') + "x"));
    pmcsdk_mailbox_sweep(box_, seen);
    EXPECT_THAT(box_->states, testing::Each(0U));
    EXPECT_TRUE(Post("again"));
    EXPECT_THAT(TakeAll(), testing::ElementsAre("again"));
}

// ---- Letters ----

Epoch Delivered(const epoch *content, size_t bytes_lost = 0)
{
    envelope outside = {};
    epoch_writer writer = {};
    buffer letter = {};

    pmcsdk_buffer_add(&letter, &outside, sizeof outside);
    pmcsdk_epoch_write(&writer, content, &letter);
    pmcsdk_epoch_writer_close(&writer, &letter);
    letter.size -= bytes_lost;
    Epoch read(pmcsdk_letter_read(&letter, 0, &outside));

    pmcsdk_buffer_free(&letter);
    return read;
}

TEST(Letter, NamesNoFileToOpenAndCountsOnlyIfWhole)
{
    const Epoch content = MadeLife(1, 30).Next(), read = Delivered(content.get());

    ASSERT_TRUE(read != nullptr && read->modules.count != 0);
    for (uint32_t i = 0; i < read->modules.count; i++)
        EXPECT_EQ(ROW_AT(read->modules, module_info, i)->kind, MODULE_MAPPING);
    EXPECT_EQ(Delivered(content.get(), 1), nullptr);
}

TEST(Workers, ThatEndLeaveTheirSumsAndNothingOfTheirOwn)
{
    workers all = {};
    uint64_t samples = 0;

    all.most_bytes = MIB;
    pmcsdk_history_reset();
    pmcsdk_history_fit({64 * MIB, MIB, 1000, MIB});
    for (unsigned worker = 1; worker <= 300; worker++) {
        const Epoch content = MadeLife(worker, 4).Next(10);

        ROW_AT(content->processes, process, 0)->identity = worker;
        samples += SumsOf(content.get())["cpu #0"];
        pmcsdk_workers_admit(&all, Delivered(content.get()).get(), {0, worker % 2, 0});
        ASSERT_LT(all.bytes, 2 * all.most_bytes);
    }
    EXPECT_EQ(pmcsdk_workers_awaited(&all, 2), 150U);
    pmcsdk_workers_age(&all, 6 * NS_PER_S);
    const Epoch total(pmcsdk_history_total(OF_TREE, WITH_STACKS));

    ASSERT_TRUE(pmcsdk_workers_add_present(&all, total.get(), {WITH_STACKS, true, 0}));
    EXPECT_EQ(SumsOf(total.get())["cpu #0"], samples);
    EXPECT_EQ(pmcsdk_epoch_whole(total.get()).count, 300U);
    EXPECT_EQ(total->processes.count + total->levels.count + total->nows.count, 1U);
    EXPECT_LE(total->threads.count, 4U);
    EXPECT_EQ(all.bytes, 0U);
    EXPECT_EQ(Epoch(pmcsdk_history_total(OF_PROCESS, WITH_STACKS))->stacks.count, 0U);
    pmcsdk_workers_free(&all);
    pmcsdk_history_reset();
}

// ---- Succession ----

// The root is in session 1. Times are in milliseconds since the tree was founded.
bool TakesOver(uint64_t forked, pid_t session, uint32_t depth, uint64_t last_heartbeat,
               uint64_t now)
{
    const auto at = [](uint64_t ms) { return NS_PER_S + ms * NS_PER_MS; };
    const descent own = {at(0), at(forked), depth};
    const notice_board board = {at(last_heartbeat), 1, 1, 0, 0};

    return succession_of(&own, &board, session, at(now)).may_take_over;
}

TEST(Succession, GoesToADaemonWhoseParentHasGone)
{
    EXPECT_TRUE(TakesOver(10, 1, 1, 10, 500)) << "fork and exit";
    EXPECT_TRUE(TakesOver(10, 2, 1, 60000, 60500)) << "the parent waited until it was ready";
    EXPECT_FALSE(TakesOver(10, 2, 1, 60000, 60100)) << "the parent is there";
    EXPECT_FALSE(TakesOver(10, 2, 3, 10, 500)) << "the daemon comes before its workers";
}

TEST(Succession, PassesOverTheOrphansOfAServerThatHasDied)
{
    EXPECT_FALSE(TakesOver(10, 1, 1, 60000, 61000));
    EXPECT_FALSE(TakesOver(3600000, 2, 1, 3600000, 3601000));
}

} // namespace
