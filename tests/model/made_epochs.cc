#include "tests/model/made_epochs.h"

extern "C" {
#include "src/model/levels.h"
#include "src/model/now.h"
#include "src/model/slow_calls.h"
#include "src/model/timeline.h"
}

using std::to_string;

// Low numbers are much more common than high ones.
std::string MadeLife::Name(const std::string &kind)
{
    return kind + to_string(Below(1 + Below(1 + Below(variety_))));
}

uint32_t MadeLife::Scope(epoch *to)
{
    uint32_t scope = NO_INDEX;

    for (unsigned depth = 1 + Below(3); depth > 0; depth--)
        scope = pmcsdk_epoch_scope(to, scope, Name("scope").c_str());
    return scope;
}

uint32_t MadeLife::Stack(epoch *to, uint32_t event)
{
    const std::string path = Name("/lib/plugin"), tenant = Name("tenant"),
                      id = to_string(random_());
    const module_info file = {MODULE_LIBRARY, path.c_str(), "", 7, 0, 0, 0, 0};
    const uint32_t module = pmcsdk_epoch_module(to, &file), depth = 1 + Below(4);
    label_list labels = {};
    stack_head *head = pmcsdk_epoch_draft_stack(to, depth);

    if (Below(2) == 0)
        pmcsdk_label_list_put(&labels, {"tenant", tenant.c_str()});
    if (Below(8) == 0)
        pmcsdk_label_list_put(&labels, {"id", id.c_str()});
    *head = {pmcsdk_epoch_text(to, Name("thread").c_str()), event,
             Below(2) == 0 ? Scope(to) : NO_INDEX,
             Below(8) == 0 ? pmcsdk_epoch_location(to, {Below(variety_), module, 1}) : NO_INDEX,
             pmcsdk_epoch_labels(to, &labels)};
    for (uint32_t i = 0; i < depth; i++)
        locations_of(head)[i] = pmcsdk_epoch_location(to, {Below(1 + Below(variety_)), module, 0});
    return pmcsdk_epoch_stack(to, head, depth);
}

void MadeLife::AddThreads(epoch *to)
{
    const uint64_t first_new = serials_ + 1;
    std::vector<uint64_t> survivors;

    for (unsigned born = Below(4); born > 0; born--)
        live_.push_back(++serials_);
    for (const uint64_t serial : live_) {
        thread_sums thread = {};

        thread.serial = serial;
        thread.tid = 100 + serial % 5; // ids are used again
        thread.name = pmcsdk_epoch_text(to, Name("thread").c_str());
        thread.count = serial >= first_new;
        thread.has_ended = Below(3) == 0;
        thread.cpu_ns = Below(1000);
        thread.events[Below(2)] = {Below(9), Below(9), Below(2), Below(1000), Below(1000)};
        thread.counters[0] = {Below(1000), 10, 5, 0};
        if (thread.count != 0 || thread.has_ended || Below(2) == 0)
            pmcsdk_epoch_add_thread(to, &thread);
        if (!thread.has_ended)
            survivors.push_back(serial);
    }
    live_ = survivors;
}

void MadeLife::AddScopeCalls(epoch *to)
{
    const uint32_t scope = Scope(to);
    const uint64_t calls = 1 + Below(5), ns = bucket_ns_near(UINT64_C(1000) << Below(12));
    const scope_sums sums = {
        {calls, calls * ns, calls * ns / 2, calls * ns / 4}, Below(2), Below(2)};
    const counter_total count = {Below(100), 10, 10, calls};

    pmcsdk_epoch_add_to_scope(to, scope, &sums, ns);
    pmcsdk_epoch_add_bucket(to, scope, {ns, calls});
    pmcsdk_epoch_add_scope_count(to, scope, 0, &count);
    pmcsdk_epoch_add_share(to, {scope, pmcsdk_epoch_text(to, Name("thread").c_str())}, &sums.times);
}

void MadeLife::AddSlowCall(epoch *to)
{
    const std::string labels = std::string("id") + '\0' + to_string(random_());
    const uint32_t scope = pmcsdk_epoch_scope(to, NO_INDEX, "request");
    const slow_part part = {pmcsdk_epoch_scope(to, scope, "query"), 1, Below(1000)};
    const bool waited = Below(3) == 0;
    const slow_stack stack = {Stack(to, Below(2)), 1, 1 + Below(1000),
                              waited ? Stack(to, 0) + 1 : 0, waited ? 43U : 0};
    slow_record call = {};

    call.start_unix_ns = now_ns_ + Below(NS_PER_S / 2);
    call.total_ns = 1 + Below(NS_PER_S / 2);
    call.scope = scope;
    call.thread = pmcsdk_epoch_text(to, Name("thread").c_str());
    call.pid = call.tid = 42;
    call.part_count = call.stack_count = 1;
    call.label_bytes = static_cast<uint32_t>(labels.size() + 1);
    call.parts = &part;
    call.stacks = &stack;
    call.labels = labels.c_str();
    pmcsdk_epoch_add_slow_call(to, &call);
}

void MadeLife::AddLevel(epoch *to, event_type type, unsigned stacks)
{
    const uint32_t event = pmcsdk_epoch_event(to, type);
    const uint64_t now_ms = now_ns_ / NS_PER_MS;
    std::vector<level_row> rows(stacks);
    uint64_t weight = 0;

    for (level_row &row : rows) {
        row = {Stack(to, event), 1 + Below(3), 1 + Below(1000),      Below(50),
               Below(50),        Below(2),     now_ms - Below(1000), now_ms - 1000 - Below(9000)};
        weight += row.weight;
    }
    pmcsdk_epoch_add_level(to, {0, event}, now_ns_ + NS_PER_S, weight, rows.data(),
                           pmcsdk_level_rows_join(rows.data(), rows.size()));
}

void MadeLife::AddNow(epoch *to)
{
    now *moment = pmcsdk_now_begin(to, 42, now_ns_ + NS_PER_S, nullptr);

    for (unsigned threads = 1 + Below(4); threads > 0; threads--) {
        const uint32_t stack = Stack(to, 0);
        const stack_head *head = stack_at(to, stack);
        const std::string scope = Name("scope");
        const open_call call = {scope.c_str(), Below(2) == 0 ? Below(1000) : OPEN_TIME_UNKNOWN};
        const activity each = {
            {threads, 1, ACTIVITY_BLOCKED, AWAITS_MUTEX, Below(4), Below(2), Below(9)},
            head->thread,
            head->labels,
            depth_at(to, stack),
            Below(2),
            locations_of(head),
            &call,
            nullptr};

        pmcsdk_now_add(to, moment, &each);
    }
}

Epoch MadeLife::Next(unsigned samples)
{
    Epoch made(pmcsdk_epoch_new());
    epoch *to = made.get();
    const process self = {
        77,
        "/opt/shop",
        42,
        1,
        NO_INDEX,
        now_ns_,
        now_ns_ + NS_PER_S,
        true,
        false,
        {Below(1000), {Below(9), Below(9), Below(9), Below(9)}, Below(2), Below(2), 0},
        {{1 + Below(1000), Below(1000)}}};

    pmcsdk_epoch_process(to, &self);
    pmcsdk_epoch_event(to, {"cpu", UNIT_NS, MEASURES_CPU_TIME, 500, false});
    pmcsdk_epoch_event(to, {"faults", UNIT_COUNT, MEASURES_OCCURRENCES, 1, false});
    pmcsdk_epoch_counter(to, "cycles", UNIT_COUNT);
    pmcsdk_epoch_slow_rule(to, "request", 1, true);
    for (unsigned i = 0; i < samples; i++) {
        timed_sample sample = {};

        sample.unix_ns = sample.ticks = now_ns_ + i;
        sample.tid = 42;
        sample.stack = Stack(to, Below(2));
        sample.weight = Below(2) == 0 ? 500 : 1 + Below(1000);
        sample.by_perf = Below(2) == 0;
        stack_totals totals = totals_of_sample(&sample);

        totals.slow_samples = Below(2);
        pmcsdk_epoch_add_to_stack(to, sample.stack, &totals);
        pmcsdk_timeline_add(to, &sample);
        if (i % 4 == 0)
            AddScopeCalls(to);
    }
    for (unsigned calls = Below(15); calls > 0; calls--)
        AddSlowCall(to);
    AddThreads(to);
    if (Below(3) == 0)
        AddNow(to);
    AddLevel(to, {"heap", UNIT_BYTES, MEASURES_LIVE_BYTES, 64, false}, Below(1 + samples / 4));
    AddLevel(to, {"heap-peak", UNIT_BYTES, MEASURES_PEAK_BYTES, 64, false}, Below(1 + samples / 4));
    now_ns_ += NS_PER_S;
    EXPECT_FALSE(to->arena.failed);
    return made;
}

Epoch Merged(const std::vector<const epoch *> &parts)
{
    Epoch whole(pmcsdk_epoch_new());

    for (const epoch *part : parts)
        EXPECT_TRUE(pmcsdk_epoch_merge(whole.get(), part));
    return whole;
}

namespace
{

template <typename Sums>
void Add(Contents &contents, const std::string &key, const Sums &sums)
{
    for (size_t i = 0; i * sizeof(uint64_t) < sizeof sums; i++)
        if (const uint64_t value = reinterpret_cast<const uint64_t *>(&sums)[i]; value != 0)
            contents[key + " #" + to_string(i)] += value;
}

std::string PathOf(const epoch *whole, uint32_t scope)
{
    return scope != NO_INDEX
               ? PathOf(whole, parent_at(whole, scope)) + "/" + scope_name_at(whole, scope)
               : "";
}

std::string PlaceOf(const epoch *whole, uint32_t location)
{
    if (location == NO_INDEX)
        return " -";
    const place *at = KEY_AT(whole->locations, place, location);

    return std::string(" ") +
           (at->module != NO_INDEX ? ROW_AT(whole->modules, module_info, at->module)->path : "") +
           "+" + to_string(at->address);
}

std::string LabelsOf(const epoch *whole, uint32_t index)
{
    std::string text;
    label_list labels;

    pmcsdk_epoch_label_list(whole, index, &labels);
    for (uint32_t i = 0; i < labels.count; i++)
        text += std::string(" ") + labels.labels[i].key + "=" + labels.labels[i].value;
    return text;
}

std::string StackOf(const epoch *whole, uint32_t stack)
{
    if (stack == NO_INDEX)
        return " -";
    const stack_head *head = stack_at(whole, stack);
    std::string text = std::string(whole->events[head->event].name) + " " +
                       text_at(whole, head->thread) + " " + PathOf(whole, head->scope) +
                       PlaceOf(whole, head->datum) + LabelsOf(whole, head->labels);

    for (uint32_t i = 0; i < depth_at(whole, stack); i++)
        text += PlaceOf(whole, locations_of(head)[i]);
    return text;
}

void AddThread(Contents &contents, const std::string &key, const thread_sums &thread)
{
    Add(contents, key + " count", thread.count);
    Add(contents, key + " cpu", thread.cpu_ns);
    Add(contents, key + " events", thread.events);
    Add(contents, key + " counters", thread.counters);
}

void AddNows(Contents &contents, const epoch *whole)
{
    now_cursor at = {};

    for (const activity *each; (each = next_activity(whole, &at)) != nullptr;) {
        std::string key = "now " + to_string(at.now->unix_ns) + text_at(whole, each->thread) +
                          LabelsOf(whole, each->labels);

        for (uint32_t i = 0; i < each->depth; i++)
            key += PlaceOf(whole, each->locations[i]);
        for (uint32_t i = 0; i < each->call_count; i++)
            key += each->calls[i].name + to_string(each->calls[i].open_ns);
        Add(contents, key, each->facts);
    }
}

// What a fold keeps just as it is.
Contents ProcessAndCalls(const epoch *whole)
{
    const process all = pmcsdk_epoch_whole(whole);
    Contents contents = {{"process start", all.start_unix_ns},
                         {"process end", all.end_unix_ns},
                         {"process count", all.count}};
    call_cursor at = {0, 0};

    Add(contents, "process", all.sums);
    Add(contents, "process resident", all.resident);
    for (const slow_record *call; (call = next_slow_call(whole, &at)) != nullptr;)
        contents["call " + to_string(call->start_unix_ns) + " " + text_at(whole, call->thread) +
                 std::string(call->labels, call->label_bytes) +
                 PathOf(whole, call->parts[0].scope) + StackOf(whole, call->stacks[0].stack) +
                 StackOf(whole, call->stacks[0].waiter_1 - 1)] +=
            call->total_ns + call->stacks[0].holder;
    AddNows(contents, whole);
    return contents;
}

} // namespace

Contents ContentsOf(const epoch *whole)
{
    Contents contents = ProcessAndCalls(whole);
    thread_sums thread;

    for (uint32_t i = 0; i < whole->stacks.count; i++)
        Add(contents, "stack " + StackOf(whole, i), *totals_at(whole, i));
    level_cursor at = {0, 0};
    for (const level_row *row; (row = next_level_row(whole, &at)) != nullptr;) {
        level_row figures = *row;

        figures.stack = 0;
        Add(contents, "level " + StackOf(whole, static_cast<uint32_t>(row->stack)), figures);
    }
    for (uint32_t i = 0; i < whole->scopes.count; i++) {
        const scope_row *row = scope_at(whole, i);
        const auto *buckets = static_cast<const latency_bucket *>(row->buckets.data);

        Add(contents, "scope " + PathOf(whole, i), row->sums);
        Add(contents, "scope max " + PathOf(whole, i), row->max_ns);
        Add(contents, "scope counter " + PathOf(whole, i), scope_count_of(row, 0));
        for (uint32_t j = 0; j < row->bucket_count; j++)
            Add(contents, "bucket " + PathOf(whole, i) + " " + to_string(buckets[j].ns),
                buckets[j].calls);
    }
    for (uint32_t i = 0; i < whole->shares.count; i++) {
        const share_key *key = KEY_AT(whole->shares, share_key, i);

        Add(contents, "share " + PathOf(whole, key->scope) + " " + text_at(whole, key->thread),
            *ROW_AT(whole->shares, scope_times, i));
    }
    for (uint32_t i = 0; i < whole->threads.count; i++)
        if (pmcsdk_epoch_thread_at(whole, i, &thread))
            AddThread(contents,
                      "thread " + to_string(thread.serial) + " " + to_string(thread.tid) + " " +
                          text_at(whole, thread.name) + (thread.has_ended ? " ended" : ""),
                      thread);
    return contents;
}

Contents SumsOf(const epoch *whole)
{
    Contents sums = ProcessAndCalls(whole);
    thread_sums thread;

    for (uint32_t i = 0; i < whole->stacks.count; i++)
        Add(sums, whole->events[stack_at(whole, i)->event].name, *totals_at(whole, i));
    level_cursor at = {0, 0};
    for (const level_row *row; (row = next_level_row(whole, &at)) != nullptr;)
        Add(sums, whole->events[stack_at(whole, static_cast<uint32_t>(row->stack))->event].name,
            totals_of_row(row));
    for (uint32_t i = 0; i < whole->scopes.count; i++) {
        scope_sums counted = scope_at(whole, i)->sums;

        if (parent_at(whole, i) != NO_INDEX) // whose time has this one's
            counted.times.total_ns = counted.times.cpu_ns = 0;
        Add(sums, "scopes", counted);
    }
    for (uint32_t i = 0; i < whole->shares.count; i++)
        Add(sums, "shares", ROW_AT(whole->shares, scope_times, i)->calls);
    for (uint32_t i = 0; i < whole->threads.count; i++)
        if (pmcsdk_epoch_thread_at(whole, i, &thread))
            AddThread(sums, "threads", thread);
    return sums;
}
