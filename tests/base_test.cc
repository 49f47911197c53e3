// The tables, the text helpers and two small readers. The property tests are seeded, and check
// against a plain model.
#include "tests/support/process.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <numeric>
#include <optional>
#include <random>
#include <thread>

extern "C" {
#include "src/base/buffer.h"
#include "src/base/sort.h"
#include "src/base/table.h"
#include "src/base/utf8.h"
#include "src/export/words.h"
#include "src/kern_iface/proc.h"
#include "src/modules/module.h"
}

namespace
{

std::string Escaped(const char *text, escape_mode mode, size_t size = 100)
{
    std::string out(size, '?');

    pmcsdk_utf8_escape(out.data(), size, text, mode);
    return out.substr(0, out.find('\0'));
}

std::string FittedFunction(const char *name, size_t columns)
{
    buffer out = {};
    const size_t used = pmcsdk_add_function(&out, name, columns);
    std::string text = pmcsdk_buffer_string(&out);

    EXPECT_EQ(used, pmcsdk_columns_of(text.c_str()));
    EXPECT_LE(used, columns);
    pmcsdk_buffer_free(&out);
    return text;
}

class TableProperty : public testing::TestWithParam<unsigned>
{
};

TEST_P(TableProperty, AgreesWithAMapUntilAndAfterTheBudgetRunsOut)
{
    std::mt19937 random(GetParam());
    budget cap = {0, 64 * KIB << GetParam() % 4};
    arena memory = {};
    memory.budget = &cap;
    memory.eighths = 8;
    table counts = table_in(&memory, sizeof(uint64_t));
    std::map<std::string, std::pair<uint32_t, uint64_t>> model; // index, count
    int refusals = 0;

    for (int i = 0; i < 50000; i++) {
        std::string key(random() % 20, '\0');
        for (char &byte : key)
            byte = static_cast<char>(random() % 2);
        table_entry *entry = pmcsdk_table_intern(&counts, key.data(), key.size());

        if (entry == nullptr) {
            ASSERT_EQ(model.count(key), 0U);
            refusals++;
            continue;
        }
        auto &expected = model.try_emplace(key, model.size(), 0).first->second;
        ASSERT_EQ(entry->index, expected.first);
        ASSERT_EQ(++*static_cast<uint64_t *>(entry_value(entry)), ++expected.second);
        ASSERT_LE(cap.used_bytes, cap.limit_bytes);
    }
    EXPECT_GT(refusals, 0);
    for (const auto &[key, expected] : model)
        ASSERT_EQ(pmcsdk_table_find(&counts, key.data(), key.size()),
                  counts.entries[expected.first]);
    pmcsdk_arena_clear(&memory);
    EXPECT_EQ(cap.used_bytes, 0U);
}

INSTANTIATE_TEST_SUITE_P(Seed, TableProperty, testing::Range(0U, 8U));

TEST(Sort, AgreesWithTheStandardOne)
{
    using Item = std::array<uint8_t, 11>;
    std::mt19937 random(1);

    for (const size_t count : {0, 1, 2, 3, 17, 1000}) {
        std::vector<Item> items(count);

        for (Item &item : items)
            item.fill(static_cast<uint8_t>(random() % 50));
        std::vector<Item> expected = items;

        std::sort(expected.begin(), expected.end());
        pmcsdk_sort(items.data(), count, sizeof(Item),
                    [](const void *a, const void *b) { return memcmp(a, b, sizeof(Item)); });
        EXPECT_EQ(items, expected);
    }
}

TEST(Arena, RefusesASizeThatWouldOverflow)
{
    arena memory = {};

    EXPECT_EQ(pmcsdk_arena_alloc(&memory, SIZE_MAX - 3), nullptr);
    EXPECT_TRUE(memory.failed);
}

TEST(Buffer, GrowsForALongFormat)
{
    const std::string word(100000, 'w');
    buffer out = {};

    pmcsdk_buffer_text(&out, "a");
    pmcsdk_buffer_printf(&out, "%s%d", word.c_str(), 7);
    EXPECT_EQ(pmcsdk_buffer_string(&out), "a" + word + "7");
    pmcsdk_buffer_free(&out);
}

TEST(Utf8, EscapesWhatIsInvalid)
{
    EXPECT_EQ(Escaped("é漢😀", ESCAPE_CONTROLS), "é漢😀");
    EXPECT_EQ(Escaped("a\xc3", ESCAPE_INVALID), "a\\xc3");
    EXPECT_EQ(Escaped("\xc0\xaf", ESCAPE_INVALID), "\\xc0\\xaf");          // overlong
    EXPECT_EQ(Escaped("\xed\xa0\x80", ESCAPE_INVALID), "\\xed\\xa0\\x80"); // a surrogate
    EXPECT_EQ(Escaped("\xf4\x90\x80\x80", ESCAPE_INVALID), "\\xf4\\x90\\x80\\x80");
}

TEST(Utf8, EscapesControlsOnlyWhenAsked)
{
    EXPECT_EQ(Escaped("\n\033", ESCAPE_INVALID), "\n\033");
    EXPECT_EQ(Escaped("\n\033\xc2\x9b", ESCAPE_CONTROLS), "\\x0a\\x1b\\xc2\\x9b");
}

TEST(Utf8, NeverCutsACharacter)
{
    EXPECT_EQ(Escaped("a漢漢", ESCAPE_INVALID, 7), "a漢");
}

TEST(Words, GiveThreeDigitsAndAUnit)
{
    EXPECT_STREQ(pmcsdk_duration_word(0).text, "0 ns");
    EXPECT_STREQ(pmcsdk_duration_word(999).text, "999 ns");
    EXPECT_STREQ(pmcsdk_duration_word(1005000).text, "1.00 ms");
    EXPECT_STREQ(pmcsdk_duration_word(99960).text, "100 us");
    EXPECT_STREQ(pmcsdk_duration_word(999600).text, "1.00 ms");
    EXPECT_STREQ(pmcsdk_duration_word(1800 * NS_PER_S).text, "30.0 min");
    EXPECT_STREQ(pmcsdk_count_word(9999999).text, "9999999");
    EXPECT_STREQ(pmcsdk_count_word(12345678901).text, "12.3G");
    EXPECT_STREQ(pmcsdk_percent_word(1, 3).text, "33.3%");
    EXPECT_STREQ(pmcsdk_percent_word(0, 0).text, "-");
}

TEST(Words, TellTheDateAsLibcDoes)
{
    const time_t end = sizeof(time_t) == 8 ? static_cast<time_t>(4200000000) : 2100000000;

    for (time_t second = 0; second < end; second += 2718281) {
        char expected[32];
        tm parts;

        ASSERT_NE(strftime(expected, sizeof expected, "%F %T", gmtime_r(&second, &parts)), 0U);
        ASSERT_STREQ(pmcsdk_utc_word(static_cast<uint64_t>(second) * NS_PER_S, false).text,
                     expected);
    }
}

TEST(Words, ShortenACxxNameWhereItMattersLeast)
{
    const char name[] =
        "(anonymous namespace)::Map<int, Box<char> >::operator<<(std::ostream&) const";

    EXPECT_EQ(FittedFunction(name, 80), name);
    EXPECT_EQ(FittedFunction(name, 60), "Map<int, Box<char> >::operator<<(std::ostream&) const");
    EXPECT_EQ(FittedFunction(name, 45), "Map<>::operator<<(std::ostream&) const");
    EXPECT_EQ(FittedFunction(name, 30), "Map<>::operator<<() const");
    EXPECT_THAT(FittedFunction("漢字漢字漢字漢字漢字", 12),
                testing::MatchesRegex("漢字\\.\\.\\..*字"));
}

TEST(Notes, EndAtANameWhoseSizeWouldWrapAround)
{
    const ElfW(Nhdr) notes[2] = {{0xfffffff4, 0, NT_GNU_BUILD_ID}, {}};
    ElfW(Phdr) header = {};
    size_t bytes = 0;

    header.p_filesz = sizeof notes;
    EXPECT_EQ(pmcsdk_find_note_in(notes, &header, "GNU", NT_GNU_BUILD_ID, &bytes), nullptr);
}

// The system call changes only the groups of its thread, unlike libc's function.
TEST(ThreadStatus, IsReadPastAThousandGroups)
{
    std::optional<uint64_t> blocked;

    std::thread([&] {
        std::array<gid_t, 1000> groups;

        std::iota(groups.begin(), groups.end(), 10000);
        sys_mask(SIG_SETMASK, signal_bit(SIGUSR1));
        if (SYS(setgroups, groups.size(), groups.data()) == 0)
            blocked = pmcsdk_proc_blocked_signals(sys_gettid());
    }).join();
    if (!blocked)
        GTEST_SKIP() << "only root may change its groups";
    EXPECT_NE(*blocked & signal_bit(SIGUSR1), 0U);
}

} // namespace
