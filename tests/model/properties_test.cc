// What must hold of any epochs, tried on made-up ones.
#include "tests/model/made_epochs.h"

extern "C" {
#include "src/log/coarsen.h"
#include "src/log/epoch_writer.h"
#include "src/log/replay.h"
#include "src/model/fold.h"
#include "src/model/timeline.h"
#include "src/sinks/history.h"
}

namespace
{

class Epochs : public testing::TestWithParam<unsigned>
{
protected:
    void TearDown() override { pmcsdk_history_reset(); }

    // Few names give many rows in common, and many give few.
    MadeLife life_{GetParam(), GetParam() % 2 == 0 ? 4U : 300U};
    MadeLife varied_life_{GetParam(), 3000};
};

INSTANTIATE_TEST_SUITE_P(Seed, Epochs, testing::Range(1U, 5U));

Epoch Folded(const epoch *whole, size_t bytes)
{
    return Epoch(pmcsdk_epoch_fold(whole, bytes, "it was large", "make room"));
}

log_reader ReaderOf(const std::string &bytes)
{
    log_reader reader = {};

    reader.at = reinterpret_cast<const uint8_t *>(bytes.data());
    reader.end = reader.at + bytes.size();
    return reader;
}

Epoch ReadBack(const std::string &bytes, uint64_t *moments = nullptr, filter kept = {})
{
    Epoch read(pmcsdk_epoch_new());
    log_reader reader = ReaderOf(bytes);
    replay playing = {read.get(), kept, nullptr, nullptr, moments};

    if (moments != nullptr)
        playing.on_moment = [](void *count, const moment *each) {
            *static_cast<uint64_t *>(count) += !each->is_level;
        };
    const replay_outcome outcome = pmcsdk_replay(&playing, &reader);

    pmcsdk_log_reader_free(&reader);
    EXPECT_EQ(outcome.flaw, STEP_FINISHED);
    EXPECT_EQ(outcome.unclosed, 0U);
    return read;
}

// Adds them to `whole` too. Each log in it has three epochs.
std::string LogOf(MadeLife &life, unsigned seconds, epoch *whole)
{
    epoch_writer writer = {};
    buffer out = {};

    for (unsigned second = 1; second <= seconds; second++) {
        const Epoch next = life.Next();

        pmcsdk_epoch_write(&writer, next.get(), &out);
        EXPECT_TRUE(pmcsdk_epoch_merge(whole, next.get()));
        if (second % 3 == 0 || second == seconds)
            pmcsdk_epoch_writer_close(&writer, &out);
    }
    std::string bytes(out.data, out.size);

    pmcsdk_buffer_free(&out);
    return bytes;
}

TEST_P(Epochs, MergingIsAssociative)
{
    Epoch a = life_.Next();

    for (int i = 0; i < 8; i++) {
        const Epoch b = life_.Next(), c = life_.Next();
        Epoch left = Merged({Merged({a.get(), b.get()}).get(), c.get()});

        ASSERT_EQ(ContentsOf(left.get()),
                  ContentsOf(Merged({a.get(), Merged({b.get(), c.get()}).get()}).get()));
        a = i % 2 == 0 ? std::move(left) : life_.Next(); // not always from the start
    }
}

TEST_P(Epochs, AMergeThatFindsNoMemoryChangesNoSum)
{
    const Epoch first = varied_life_.Next(), second = varied_life_.Next(400);
    const Contents before = ContentsOf(first.get());
    budget room = {0, 0};
    int failures = 0;

    first->arena.budget = &room;
    first->arena.eighths = 8;
    for (; !pmcsdk_epoch_merge(first.get(), second.get()); room.limit_bytes += 16 * KIB) {
        ASSERT_EQ(ContentsOf(first.get()), before);
        failures++;
    }
    first->arena.budget = nullptr;
    EXPECT_GT(failures, 3);
    EXPECT_EQ(SumsOf(first.get())["cpu #0"] + SumsOf(first.get())["faults #0"], 460U);
}

TEST_P(Epochs, AFoldKeepsEverySumAndFitsItsRoom)
{
    const Epoch whole = Merged({varied_life_.Next(4000).get(), varied_life_.Next().get()});

    for (const size_t part : {2, 8, 1000}) {
        const size_t bytes = epoch_bytes(whole.get()) / part;
        const Epoch folded = Folded(whole.get(), bytes);

        EXPECT_EQ(SumsOf(folded.get()), SumsOf(whole.get()));
        EXPECT_LE(epoch_bytes(folded.get()), bytes + bytes / 4 + 96 * KIB);
        EXPECT_EQ(folded->warnings.count, 1U);
    }
}

TEST_P(Epochs, AFoldWithRoomEnoughChangesNothing)
{
    const Epoch whole = life_.Next(), folded = Folded(whole.get(), 64 * MIB);

    EXPECT_EQ(ContentsOf(folded.get()), ContentsOf(whole.get()));
    EXPECT_EQ(folded->warnings.count, 0U);
}

TEST_P(Epochs, AFoldKeepsTheHeaviestStacksWhole)
{
    const Epoch whole = varied_life_.Next(4000);
    int heavy = 0;

    for (uint32_t i = 0; i < whole->stacks.count; i += 200)
        totals_at(whole.get(), i)->weight += 1000000;
    Contents folded = ContentsOf(Folded(whole.get(), epoch_bytes(whole.get()) / 4).get());

    for (const auto &[key, value] : ContentsOf(whole.get())) {
        if (key.rfind("stack", 0) == 0 && value >= 1000000) {
            EXPECT_EQ(folded[key], value) << key;
            heavy++;
        }
    }
    EXPECT_GE(heavy, 15);
}

TEST_P(Epochs, AFoldOfEndlessIdsLeavesOtherKeysAndTheFramesAlone)
{
    const Epoch whole(pmcsdk_epoch_new());
    const module_info file = {MODULE_LIBRARY, "/lib/shop.so", "", 0, 0, 0, 0, 0};
    const stack_totals one = {1, 0, 0, 1, 0, 0, 0, 0, 0};
    std::mt19937 random(GetParam());
    std::map<std::string, uint64_t> expected, found;

    pmcsdk_epoch_event(whole.get(), {"cpu", UNIT_NS, MEASURES_CPU_TIME, 1, false});
    for (int request = 0; request < 10000; request++) {
        const std::string id = std::to_string(request), tenant = std::to_string(random() % 8);
        const label_list labels = {2, {{"id", id.c_str()}, {"tenant", tenant.c_str()}}};
        const place leaf = {random() % 20, pmcsdk_epoch_module(whole.get(), &file), 0};
        stack_head *head = pmcsdk_epoch_draft_stack(whole.get(), 1);

        *head = {pmcsdk_epoch_text(whole.get(), "worker"), 0, NO_INDEX, NO_INDEX,
                 pmcsdk_epoch_labels(whole.get(), &labels)};
        locations_of(head)[0] = pmcsdk_epoch_location(whole.get(), leaf);
        pmcsdk_epoch_add_to_stack(whole.get(), pmcsdk_epoch_stack(whole.get(), head, 1), &one);
        expected["tenant=" + tenant + " /lib/shop.so+" + std::to_string(leaf.address) + " #3"]++;
    }
    const Epoch folded = Folded(whole.get(), 256 * KIB);

    for (const auto &[key, value] : ContentsOf(folded.get()))
        if (key.back() == '3')
            found[key.substr(key.find("tenant="))] += value;
    EXPECT_EQ(found, expected);
    EXPECT_LE(epoch_bytes(folded.get()), 256 * KIB);
}

TEST_P(Epochs, WindowsAddUpToTheTotal)
{
    const history_room room = {64 * MIB, MIB, 1000, 8 * MIB};
    std::mt19937 random(GetParam());
    const Epoch sum(pmcsdk_epoch_new());
    window part = {};
    size_t samples = 0;

    pmcsdk_history_reset();
    for (int second = 1; second <= 30; second++) {
        ASSERT_TRUE(pmcsdk_history_add(life_.Next().get(), room));
        if (random() % 2 == 0 && second != 30)
            continue;
        ASSERT_TRUE(pmcsdk_window_take(&part, WITH_TIMELINE));
        if (random() % 3 == 0 && second != 30)
            continue; // as one that could not be written
        samples += timeline_length(part.taken);
        ASSERT_TRUE(pmcsdk_epoch_merge(sum.get(), part.taken));
        pmcsdk_window_release(&part);
    }
    pmcsdk_window_end(&part);
    EXPECT_EQ(ContentsOf(sum.get()),
              ContentsOf(Epoch(pmcsdk_history_total(OF_PROCESS, WITH_STACKS)).get()));
    EXPECT_EQ(samples, 30 * 60U);
}

TEST_P(Epochs, AFullHistoryKeepsItsSumsAndItsRoomAndGivesWholeWindows)
{
    const history_room room = {512 * KIB, 64 * KIB, 256, 256 * KIB};
    const Epoch sum(pmcsdk_epoch_new());
    window idle = {}, fresh = {};

    pmcsdk_history_reset();
    pmcsdk_window_begin(&idle);
    for (int second = 0; second < 60; second++) {
        const Epoch next = varied_life_.Next();

        pmcsdk_window_end(&fresh);
        pmcsdk_window_begin(&fresh);
        ASSERT_TRUE(pmcsdk_history_add(next.get(), room) &&
                    pmcsdk_epoch_merge(sum.get(), next.get()));
        ASSERT_LE(pmcsdk_history_bytes(),
                  room.merged_bytes + 4 * room.recent_bytes + room.last_seconds_bytes);
        ASSERT_TRUE(pmcsdk_window_take(&fresh, WITH_STACKS));
        ASSERT_EQ(ContentsOf(fresh.taken), ContentsOf(next.get()));
    }
    ASSERT_TRUE(pmcsdk_window_take(&idle, WITH_STACKS));
    EXPECT_EQ(SumsOf(idle.taken), SumsOf(sum.get()));
    EXPECT_EQ(SumsOf(Epoch(pmcsdk_history_total(OF_PROCESS, WITH_STACKS)).get()),
              SumsOf(sum.get()));
    EXPECT_GT(epoch_bytes(sum.get()), 2 * room.merged_bytes);
    pmcsdk_window_end(&idle);
    pmcsdk_window_end(&fresh);
}

TEST_P(Epochs, TheLastSecondsAreAWholeHalfMinute)
{
    std::vector<Epoch> seconds;

    pmcsdk_history_reset();
    for (int second = 0; second < 100; second++) {
        seconds.push_back(life_.Next(20));
        ASSERT_TRUE(pmcsdk_history_add(seconds.back().get(), {64 * MIB, MIB, 1000, 64 * MIB}));
    }
    const Epoch last(pmcsdk_history_last_seconds());
    const process whole = pmcsdk_epoch_whole(last.get());
    const uint64_t length = (whole.end_unix_ns - whole.start_unix_ns) / NS_PER_S;
    std::vector<const epoch *> parts;

    ASSERT_THAT(length, testing::AllOf(testing::Ge(30U), testing::Le(33U)));
    for (size_t second = seconds.size() - length; second < seconds.size(); second++)
        parts.push_back(seconds[second].get());
    const Contents expected = SumsOf(Merged(parts).get()), found = SumsOf(last.get());

    for (const char *key : {"cpu #0", "faults #0", "scopes #0"})
        EXPECT_EQ(found.at(key), expected.at(key)) << key;
    EXPECT_EQ(timeline_length(last.get()), length * 20);
}

TEST_P(Epochs, ALogReadBackEqualsItsEpochs)
{
    const Epoch whole(pmcsdk_epoch_new());
    uint64_t moments = 0;
    const Epoch read = ReadBack(LogOf(life_, 10, whole.get()), &moments);

    EXPECT_EQ(ContentsOf(read.get()), ContentsOf(whole.get()));
    EXPECT_EQ(moments, 10 * 60U);
}

TEST_P(Epochs, ALogOfTooManyEventsIsSoundAndSaysWhatItLacks)
{
    epoch_writer writer = {};
    buffer out = {};

    for (const std::string &name : Split("a b c d e f g h i j k l m n o", ' ')) {
        const Epoch next = life_.Next();

        next->events[1].name = name.c_str();
        pmcsdk_epoch_write(&writer, next.get(), &out);
    }
    pmcsdk_epoch_writer_close(&writer, &out);
    const Epoch read = ReadBack({out.data, out.size});

    pmcsdk_buffer_free(&out);
    EXPECT_EQ(read->event_count, MAX_PROFILE_EVENTS);
    EXPECT_EQ(read->warnings.count, 2U);
}

TEST_P(Epochs, AWindowCountsTheMarksThatTheRecentEpochsHaveLetGo)
{
    window late = {};
    uint64_t marks = 0;

    pmcsdk_history_reset();
    pmcsdk_window_begin(&late);
    for (int second = 0; second < 20; second++) {
        const Epoch next = life_.Next();
        timed_sample mark = {};

        mark.stack = NO_INDEX;
        pmcsdk_timeline_add(next.get(), &mark);
        ASSERT_TRUE(pmcsdk_history_add(next.get(), {64 * MIB, MIB, 256, MIB}));
    }
    ASSERT_TRUE(pmcsdk_window_take(&late, WITH_TIMELINE));
    for (size_t i = 0; i < timeline_length(late.taken); i++)
        marks += timeline_of(late.taken)[i].stack == NO_INDEX;
    EXPECT_GT(late.missed_marks, 0U);
    EXPECT_EQ(marks + late.missed_marks, 20U);
    pmcsdk_window_end(&late);
}

// Returns the log with its first half coarse.
std::string Coarsened(const std::string &log, size_t epoch_bytes)
{
    log_reader reader = ReaderOf(log);
    std::string coarse;
    const coarsening how = {log.size() / 2,
                            6 * NS_PER_S,
                            epoch_bytes,
                            MIB,
                            [](void *text, const buffer *piece) {
                                static_cast<std::string *>(text)->append(piece->data, piece->size);
                                return true;
                            },
                            &coarse};
    const uint64_t replaced = pmcsdk_log_coarsen(&reader, &how);

    pmcsdk_log_reader_free(&reader);
    EXPECT_GE(replaced, log.size() / 2);
    return coarse + log.substr(replaced);
}

TEST_P(Epochs, ACoarseLogLosesOnlyTheTimesOfOldSamples)
{
    const Epoch whole(pmcsdk_epoch_new());
    const std::string log = LogOf(life_, 24, whole.get()), coarse = Coarsened(log, MIB);
    const uint64_t start_ns = pmcsdk_epoch_whole(whole.get()).start_unix_ns;
    uint64_t moments = 0;
    filter second_epoch = {};

    EXPECT_EQ(ContentsOf(ReadBack(coarse, &moments).get()), ContentsOf(whole.get()));
    EXPECT_THAT(moments, testing::AnyOf(9 * 60U, 12 * 60U));
    second_epoch.from_unix_ns = start_ns + 6 * NS_PER_S;
    second_epoch.until_unix_ns = start_ns + 12 * NS_PER_S;
    EXPECT_EQ(SumsOf(ReadBack(coarse, nullptr, second_epoch).get())["cpu #3"],
              SumsOf(ReadBack(log, nullptr, second_epoch).get())["cpu #3"]);
}

TEST_P(Epochs, ACoarseLogThatMustBeSmallKeepsEverySum)
{
    const Epoch whole(pmcsdk_epoch_new());
    const std::string log = LogOf(varied_life_, 24, whole.get()), coarse = Coarsened(log, 16 * KIB);

    EXPECT_LT(coarse.size(), log.size() / 2 + 3 * 16 * KIB);
    EXPECT_EQ(SumsOf(ReadBack(coarse).get()), SumsOf(whole.get()));
}

} // namespace
