// What programs are compiled against, and so must hold in every later release. A struct of the API
// may only grow at its end, and then only if it has a `size`. One of the inline paths may change
// together with its layout number, which sends older programs to the library's functions.
#include <gtest/gtest.h>
#include <pmcsdk/counters.h>
#include <pmcsdk/pmcsdk.h>

namespace
{

// So many bytes and so many pointers, which makes one figure serve 32 and 64 bits.
constexpr size_t Bytes(size_t bytes, size_t pointers = 0)
{
    return bytes + pointers * sizeof(void *);
}

#define EXPECT_AT(type, member, ...)                                                               \
    EXPECT_EQ(offsetof(struct type, member), Bytes(__VA_ARGS__)) << #member

TEST(Layout, OfTheOptions)
{
    EXPECT_AT(pmcsdk_options, size, 0);
    EXPECT_AT(pmcsdk_options, events, 0, 1);
    EXPECT_AT(pmcsdk_options, output, 0, 2);
    EXPECT_AT(pmcsdk_options, scope_counters, 0, 3);
    EXPECT_AT(pmcsdk_options, slow, 0, 4);
    EXPECT_AT(pmcsdk_options, interval, 0, 5);
    EXPECT_AT(pmcsdk_options, listen, 0, 6);
    EXPECT_AT(pmcsdk_options, memory, 0, 7);
    EXPECT_AT(pmcsdk_options, keep, 0, 8);
    EXPECT_AT(pmcsdk_options, hz, 0, 9);
    EXPECT_AT(pmcsdk_options, dump_signal, 4, 9);
    EXPECT_AT(pmcsdk_options, sample_signal, 8, 9);
    EXPECT_AT(pmcsdk_options, backend, 12, 9);
    EXPECT_AT(pmcsdk_options, scope_counters_every, 16, 9);
    EXPECT_AT(pmcsdk_options, ignore_environment, 20, 9);
    EXPECT_AT(pmcsdk_options, log_limit, 24, 9);
    EXPECT_AT(pmcsdk_options, triggers, 24, 10);
    EXPECT_AT(pmcsdk_options, trigger_output, 24, 11);
    EXPECT_AT(pmcsdk_options, tree, 24, 12);
}

TEST(Layout, OfTheConstants)
{
    EXPECT_EQ(PMCSDK_BACKEND_AUTO, 0);
    EXPECT_EQ(PMCSDK_BACKEND_PERF, 1);
    EXPECT_EQ(PMCSDK_BACKEND_TIMER, 2);
    EXPECT_EQ(PMCSDK_SIGNAL_NONE, -1);
    EXPECT_EQ(PMCSDK_TASK_INHERIT, 1);
    EXPECT_EQ(PMCSDK_COUNTERS_THREAD, 0);
    EXPECT_EQ(PMCSDK_COUNTERS_PROCESS, 1);
    EXPECT_EQ(PMCSDK_NOT_COUNTED, UINT64_MAX);
}

TEST(Layout, OfWhatIsOnTheCallersStack)
{
    EXPECT_EQ(sizeof(pmcsdk_scope), 64U);
    EXPECT_EQ(alignof(pmcsdk_scope), 8U);
    EXPECT_AT(pmcsdk_scope, state, 0);
    EXPECT_EQ(sizeof(pmcsdk_label), 32U);
    EXPECT_EQ(alignof(pmcsdk_label), 8U);
    EXPECT_AT(pmcsdk_label, state, 0);
    EXPECT_EQ(sizeof(pmcsdk_count), 16U);
    EXPECT_AT(pmcsdk_count, value, 0);
    EXPECT_AT(pmcsdk_count, share, 8);
    EXPECT_AT(pmcsdk_counter_info, size, 0);
    EXPECT_AT(pmcsdk_counter_info, name, 0, 1);
    EXPECT_AT(pmcsdk_counter_info, unit, 0, 2);
    EXPECT_AT(pmcsdk_counter_info, encoding, 0, 3);
    EXPECT_AT(pmcsdk_counter_info, note, 0, 4);
    EXPECT_AT(pmcsdk_counter_info, available, 0, 5);
    EXPECT_AT(pmcsdk_counter_info, user_read, 4, 5);
}

TEST(Layout, OfScopesIsWhatItsNumberSays)
{
    EXPECT_EQ(PMCSDK_INLINE_LAYOUT, 0x5c09e002);
    EXPECT_EQ(PMCSDK_INLINE_ENDED, 0x5c0ae002);
    EXPECT_EQ(PMCSDK_INLINE_NEEDS_BUCKET, 0x5c0be002);
    EXPECT_EQ(sizeof pmcsdk_inline_gate, 4U);

    EXPECT_AT(pmcsdk_scope, in, 8);
    EXPECT_AT(pmcsdk_scope, start_ticks, 16);
    EXPECT_AT(pmcsdk_scope, inner_ticks, 24);
    EXPECT_AT(pmcsdk_scope, end_ticks, 32);

    EXPECT_AT(pmcsdk_inline_node, name, 0);
    EXPECT_AT(pmcsdk_inline_node, child_mask, 4);
    EXPECT_EQ(sizeof(pmcsdk_inline_node::child_mask), 2U);
    EXPECT_AT(pmcsdk_inline_node, children, 8);
    EXPECT_AT(pmcsdk_inline_node, parent, 8, 1);
    EXPECT_AT(pmcsdk_inline_node, place.scope, 8, 2);
    EXPECT_AT(pmcsdk_inline_node, place.frame, 8, 3);
    EXPECT_AT(pmcsdk_inline_node, place.return_address, 8, 4);
    EXPECT_AT(pmcsdk_inline_node, total_ticks, 16, 4);
    EXPECT_AT(pmcsdk_inline_node, self_ticks, 24, 4);
    EXPECT_AT(pmcsdk_inline_node, max_ticks, 32, 4);
    EXPECT_AT(pmcsdk_inline_node, calls, 40, 4);
    EXPECT_AT(pmcsdk_inline_node, histogram, 48, 4);
    EXPECT_AT(pmcsdk_inline_histogram, owed_bucket, 0);
    EXPECT_AT(pmcsdk_inline_histogram, rows, 0, 1);
    EXPECT_EQ(sizeof(pmcsdk_inline_histogram::rows), Bytes(0, 64));
    EXPECT_EQ(pmcsdk_inline_bucket(0), 0U);
    EXPECT_EQ(pmcsdk_inline_bucket(1535), 10U * 16 + 8);

    // i386 alone puts no padding after the first member.
    const size_t start = alignof(pmcsdk_count) == 4 ? 4 : 8;
    EXPECT_AT(pmcsdk_inline_tree, current, 0);
    EXPECT_AT(pmcsdk_inline_tree, clock_ticks, start);
    EXPECT_AT(pmcsdk_inline_tree, deadline_ticks, 16);
    EXPECT_AT(pmcsdk_inline_tree, boundary_ticks, 24);
    EXPECT_AT(pmcsdk_inline_tree, inner_ticks, 32);
    EXPECT_AT(pmcsdk_inline_tree, has_changes, 40);
}

TEST(Layout, OfCountersIsWhatItsNumberSays)
{
    EXPECT_EQ(PMCSDK_INLINE_COUNTERS_LAYOUT, 0x0c047001);
    EXPECT_EQ(sizeof pmcsdk_counters_inline_thread, Bytes(0, 1));
    EXPECT_AT(pmcsdk_counters, layout, 0);
    EXPECT_AT(pmcsdk_counters, readable, 4);
    EXPECT_AT(pmcsdk_counters, thread, 8);
    EXPECT_AT(pmcsdk_counters, counters, 16);
    EXPECT_EQ(sizeof(pmcsdk_counters::counters), 32U * 16);
    EXPECT_AT(pmcsdk_inline_counter, bias, 0);
    EXPECT_AT(pmcsdk_inline_counter, page, 8);
}

} // namespace
