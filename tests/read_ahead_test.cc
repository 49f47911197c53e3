// Holds the reading of code without tables against the tables of real code: those of the C library.
#include "tests/support/process.h"

extern "C" {
#include "src/modules/address_map.h"
#include "src/unwind/learn.h"
#include "src/unwind/read_ahead.h"
}

#include <dlfcn.h>

namespace
{

struct Tally {
    long described = 0, found = 0, wrong = 0;
};

struct Comparison {
    loaded_reader module;
    struct draft draft;
    Tally tally;
};

bool IsPadding(const char *code)
{
    code += strspn(code, "\x66\x2e");
    return *code == '\x90' || strncmp(code, "\x0f\x1f", 2) == 0;
}

// A function that has a frame pointer may rightly be read by either register.
void Compare(void *argument, uintptr_t start, uintptr_t end, unwind_rule truth)
{
    auto &comparison = *static_cast<Comparison *>(argument);

    for (uintptr_t pc = start, next; pc < end && rule_is_ordinary(truth); pc = next) {
        const machine_code code = {pmcsdk_loaded_read, &comparison.module};
        machine reader = {&code, pc};

        pmcsdk_arch_execute(&reader);
        next = reader.pc;
        if (IsPadding(reinterpret_cast<const char *>(pc)))
            continue;
        const unwind_rule rule = comparison.draft.rules[pc - comparison.draft.page];

        comparison.tally.described++;
        comparison.tally.found += rule_is_ordinary(rule);
        comparison.tally.wrong +=
            rule_kind_of(rule) == rule_kind_of(truth) && rule_offset(rule) != rule_offset(truth);
    }
}

void ComparePages(void *argument)
{
    auto &comparison = *static_cast<Comparison *>(argument);
    const auto inside = reinterpret_cast<uintptr_t>(dlsym(RTLD_NEXT, "gnu_get_libc_version"));

    comparison.module.placement = pmcsdk_address_map_at(inside);
    const eh_index index = loaded_eh_index(&comparison.module);
    const machine_code code = {pmcsdk_loaded_read, &comparison.module};
    uint32_t function = 0;

    for (uintptr_t page = round_down(pmcsdk_eh_index_start(&index, 0), RULE_PAGE_BYTES);
         function + 1 < index.count; page += RULE_PAGE_BYTES) {
        comparison.draft.page = page;
        std::fill_n(comparison.draft.rules, RULE_PAGE_BYTES, plain_rule(RULE_NONE));
        pmcsdk_read_ahead(&code, &comparison.draft);
        for (function -= function != 0;
             pmcsdk_eh_index_start(&index, function) < page + RULE_PAGE_BYTES; function++)
            pmcsdk_libunwind_each_rule(&comparison.module,
                                       std::max(page, pmcsdk_eh_index_start(&index, function)),
                                       page, page + RULE_PAGE_BYTES, Compare, &comparison);
    }
}

TEST(ReadAhead, FindsTheFramesThatTheTablesOfLibcDescribe)
{
    SKIP_UNLESS(ARCH_KNOWS_LENGTHS, "this port reads only some kinds of code");
    NEED_GLIBC("musl has no tables to compare with");
    static Comparison comparison;
    struct error error;

    ASSERT_EQ(pmcsdk_libunwind_load(&error), 0) << error.text;
    pmcsdk_address_map_refresh();
    pmcsdk_address_map_pinned(ComparePages, &comparison);
    const Tally &tally = comparison.tally;

    printf("%ld instructions described, %ld found, %ld wrong\n", tally.described, tally.found,
           tally.wrong);
    EXPECT_GT(tally.described, 100000);
    EXPECT_GT(tally.found, tally.described * 0.9);
    // Most of these are in the cold parts of functions, on their way to abort().
    EXPECT_LT(tally.wrong, tally.found * 0.005);
}

} // namespace
