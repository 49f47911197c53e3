#include "tests/html/sketch.h"

#include <algorithm>
#include <gtest/gtest.h>

extern "C" {
#include "src/export/diff_formats.h"
#include "src/export/html/html.h"
}

std::string Rendered(const std::function<void(arena *, buffer *)> &render)
{
    arena scratch = {};
    buffer out = {};

    render(&scratch, &out);
    EXPECT_FALSE(scratch.failed || out.failed);
    std::string text(out.data, out.data + out.size);
    pmcsdk_buffer_free(&out);
    pmcsdk_arena_clear(&scratch);
    return text;
}

namespace
{

template <typename Item>
void Lend(std::vector<Item> &items, Item *&array, uint32_t &count)
{
    array = items.data();
    count = static_cast<uint32_t>(items.size());
}

profile_module ModuleAt(const char *path, module_kind kind)
{
    profile_module module = {};

    module.file.path = path;
    module.file.build_id = "";
    module.file.kind = kind;
    return module;
}

} // namespace

Sketch::Sketch()
    : events{{"cpu", UNIT_NS, 10 * NS_PER_MS, {}, 0, true, MEASURES_CPU_TIME, 0, 0}},
      modules{ModuleAt("/opt/shop", MODULE_EXECUTABLE), ModuleAt("/lib/libc.so.6", MODULE_LIBRARY),
              ModuleAt("[kernel]", MODULE_KERNEL), ModuleAt("[heap]", MODULE_MAPPING)}
{
    data.program = "/opt/shop";
    data.pid = 42;
    data.process_count = 1;
    data.start_unix_ns = 1800000000 * NS_PER_S;
    data.duration_ns = 2 * NS_PER_S;
    data.cost.threads_ns = 3 * NS_PER_MS;
}

void Sketch::Define(const std::string &function, Module module, const char *file, uint32_t line)
{
    const auto index = static_cast<uint32_t>(functions_.size());

    if (!indices_.try_emplace(function, index).second)
        return;
    functions_.push_back({Keep(function), Keep(function), module, true, 0});
    frames_.push_back({index, line, file});
    locations_.push_back({index, module, 1, &frames_.back()});
}

profile_thread &Sketch::Thread(const Place &place)
{
    for (profile_thread &thread : threads)
        if (thread.name == place.thread && thread.process == place.process)
            return thread;
    profile_thread &thread = threads.emplace_back();
    thread.name = Keep(place.thread);
    thread.process = Keep(place.process);
    thread.tid = data.pid + static_cast<uint32_t>(threads.size());
    thread.count = 1;
    return thread;
}

label_set Sketch::KeepLabels(const Labels &labels)
{
    std::vector<label> &kept = label_sets_[labels];

    if (kept.empty())
        for (const auto &[key, value] : labels)
            kept.push_back({Keep(key), Keep(value)});
    return {kept.data(), static_cast<uint32_t>(kept.size())};
}

void Sketch::Sample(const std::vector<std::string> &functions, uint64_t samples, const Place &place)
{
    const uint64_t weight = samples * events.at(place.event).period;
    profile_thread &thread = Thread(place);
    std::vector<uint32_t> &path = paths_.emplace_back();

    for (auto function = functions.rbegin(); function != functions.rend(); ++function) {
        Define(*function, kProgram);
        path.push_back(indices_.at(*function));
    }
    stacks_.push_back(
        {thread.name,
         thread.process,
         place.event,
         place.scope,
         place.datum,
         static_cast<uint32_t>(path.size()),
         path.data(),
         KeepLabels(place.labels),
         stack_totals{samples, samples, 0, weight, samples * place.latency, 0, 0, 0, 0},
         {},
         false,
         0,
         nullptr});
    for (sample_counts *counts : {&events[place.event].counts, &thread.counts[place.event]}) {
        counts->perf_samples += samples;
        counts->sampled += weight;
        counts->total += weight;
    }
    thread.cpu_ns = thread.counts[0].total;
    data.cpu_ns = events[0].counts.total;
}

void Sketch::SampleSlow(const std::vector<std::string> &functions, uint64_t samples,
                        const Place &place)
{
    Sample(functions, samples, place);
    stack_totals &totals = stacks_.back().totals;
    totals.slow_samples = totals.samples;
    totals.slow_weight = totals.weight;
    if (slow_calls.empty())
        return;
    call_stacks_.back().push_back(stacks_.back());
    Lend(call_stacks_.back(), slow_calls.back().stacks, slow_calls.back().stack_count);
}

slow_call &Sketch::KeepSlowCall(uint32_t scope, uint64_t start_ms, uint64_t total_ms,
                                uint64_t cpu_ms, const Labels &labels,
                                const std::vector<slow_part> &parts)
{
    slow_call &call = slow_calls.emplace_back();

    call.scope = scope;
    call.start_unix_ns = data.start_unix_ns + start_ms * NS_PER_MS;
    call.total_ns = total_ms * NS_PER_MS;
    call.cpu_ns = cpu_ms * NS_PER_MS;
    call.program = data.program;
    call.pid = data.pid;
    call.process = Thread({}).process;
    call.thread = Thread({}).name;
    call.tid = Thread({}).tid;
    call.labels = KeepLabels(labels);
    Lend(parts_.emplace_back(parts), call.parts, call.part_count);
    call_stacks_.emplace_back();
    scopes.at(scope).slow_calls++;
    return call;
}

void Sketch::ServeSlowly(bool with_wall)
{
    const uint32_t request = Scope("request", NO_INDEX, {{NS_PER_MS, 396}, {60 * NS_PER_MS, 4}});
    const uint32_t stock = Scope("stock", request, {{NS_PER_US, 396}, {50 * NS_PER_MS, 4}});
    const uint32_t kCpu = 0, kWall = 1;
    const auto at = [](uint32_t scope, uint32_t event, const Labels &labels) {
        return Place{"worker", scope, event, NO_INDEX, 0, labels};
    };
    const Labels school = {{"route", "/search"}, {"tenant", "school"}};
    const Labels kiosk = {{"route", "/order"}, {"tenant", "kiosk"}};

    scopes[request].slow_threshold_ns = 20 * NS_PER_MS;
    Define("main", kProgram, "/src/shop/main.c", 9);
    Define("search", kProgram, "/src/shop/search.c", 12);
    Define("reserve", kProgram, "/src/shop/stock.c", 31);
    Define("std::mutex::lock()", kProgram, "/usr/include/c++/12/bits/std_mutex.h", 100);
    Define("futex_wait", kLibc, "nptl/futex-internal.h", 146);
    Define("epoll_wait", kLibc, "linux/epoll_wait.c", 30);
    Sample({"main", "search"}, 30, at(request, kCpu, school));
    Sample({"main", "search"}, 6, at(request, kCpu, kiosk));
    Sample({"main"}, 10);
    if (with_wall) {
        events.push_back(
            {"wall", UNIT_NS, 10 * NS_PER_MS, {}, 0, true, MEASURES_ELAPSED_TIME, 0, 0});
        Sample({"main", "search"}, 30, at(request, kWall, school));
        Sample({"main", "search"}, 6, at(request, kWall, kiosk));
        Sample({"main"}, 140, at(NO_INDEX, kWall, {}));
        Sample({"epoll_wait"}, 200, {"listener", NO_INDEX, kWall});
    }
    for (const auto &[start_ms, waits] :
         {std::pair<uint64_t, uint64_t>{300, 7}, {100, 6}, {700, 4}, {1500, 3}}) {
        KeepSlowCall(request, start_ms, 10 * (waits + 1), 10, kiosk,
                     {{stock, 1, 10 * waits * NS_PER_MS}});
        if (with_wall) {
            SampleSlow({"main", "reserve", "std::mutex::lock()", "futex_wait"}, waits,
                       at(stock, kWall, kiosk));
            SampleSlow({"main", "search"}, 1, at(request, kWall, kiosk));
        }
        SampleSlow({"main", "search"}, 1, at(request, kCpu, kiosk));
    }
}

void Sketch::SampleMany(uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        std::vector<std::string> path = {"main"};
        const uint64_t depth = 25 + mix_bits(i) % 30;

        // Each call goes one of three ways, mostly the first, as in real code.
        for (uint64_t level = 0, callee = 0; level < depth; level++) {
            const uint64_t chance = mix_bits(i * UINT64_C(64) + level + 1) % 100;

            callee = mix_bits(callee * 3 + 1 + (chance >= 80) + (chance >= 95)) % 5000;
            path.push_back("step_" + std::to_string(callee));
            Define(path.back(), level < 20 ? kProgram : kLibc);
        }
        path.push_back(i + 1 == count ? "needle" : "leaf_" + std::to_string(i % 9973));
        Sample(path, 1);
    }
}

uint32_t Sketch::Scope(const std::string &name, uint32_t parent,
                       const std::vector<latency_bucket> &buckets)
{
    const auto index = static_cast<uint32_t>(scopes.size());
    profile_scope &scope = scopes.emplace_back();

    scope.name = Keep(name);
    scope.parent = parent;
    Lend(buckets_.emplace_back(buckets), scope.buckets, scope.bucket_count);
    for (const latency_bucket &bucket : buckets) {
        scope.times.calls += bucket.calls;
        scope.times.total_ns += bucket.calls * bucket.ns;
        scope.max_ns = bucket.ns;
    }
    scope.times.self_ns = scope.times.total_ns;
    scope.times.cpu_ns = scope.times.total_ns / 2;
    Share(index, {{"worker", "shop", scope.times}});
    return index;
}

void Sketch::Share(uint32_t scope, const std::vector<scope_share> &shares)
{
    Lend(shares_.emplace_back(shares), scopes.at(scope).shares, scopes.at(scope).share_count);
}

void Sketch::Count(const char *name, counter_total total)
{
    counters_.push_back({name, UNIT_COUNT, total});
    counted_.push_back(total);
    uncounted_.emplace_back();
}

void Sketch::NameEverything(const char *name)
{
    data.program = data.filter = modules[kProgram].file.path = events[0].name = name;
    warnings = {name};
    touched = {{8, kProgram, name}};
    Define(name, kProgram, name, 1);
    const uint32_t scope = Scope(name, NO_INDEX, {{NS_PER_MS, 1}});
    scopes[scope].slow_threshold_ns = 1;
    KeepSlowCall(scope, 0, 1, 1, {{name, name}}, {{scope, 1, 1}}).thread = name;
    threads.clear();
    SampleSlow({name}, 1, {name, scope, 0, 0, 0, {{name, name}}, name});
    Count(name, {1, 1, 1, 0});
}

const profile *Sketch::Finish()
{
    for (size_t i = 0; i < scopes.size(); i++)
        scopes[i].counters = (i == 0 ? counted_ : uncounted_).data();
    for (size_t i = 0; i < threads.size(); i++)
        threads[i].counters = (i == 0 ? counted_ : uncounted_).data();
    processes_.clear();
    for (const profile_thread &thread : threads) {
        auto process = std::find_if(processes_.begin(), processes_.end(), [&](const auto &each) {
            return std::string(each.name) == thread.process;
        });
        if (process == processes_.end())
            process = processes_.insert(process, {thread.process, 0, 0});
        process->threads += thread.count;
        process->cpu_ns += thread.cpu_ns;
    }
    Lend(processes_, data.processes, data.process_name_count);
    Lend(warnings, data.warnings, data.warning_count);
    Lend(events, data.events, data.event_count);
    Lend(counters_, data.counters, data.counter_count);
    Lend(modules, data.modules, data.module_count);
    Lend(functions_, data.functions, data.function_count);
    Lend(locations_, data.locations, data.location_count);
    Lend(touched, data.data, data.datum_count);
    Lend(stacks_, data.stacks, data.stack_count);
    Lend(scopes, data.scopes, data.scope_count);
    Lend(threads, data.threads, data.thread_count);
    Lend(slow_calls, data.slow_calls, data.slow_call_count);
    Lend(moments, data.moments, data.moment_count);
    return &data;
}

std::string Sketch::Page()
{
    return Rendered(
        [&](arena *scratch, buffer *out) { pmcsdk_render_html(Finish(), scratch, out); });
}

std::string Sketch::DiffTo(Sketch &newer, bool same_work)
{
    return Rendered([&](arena *scratch, buffer *out) {
        const profile *before = Finish(), *after = newer.Finish();
        const diff_side sides[] = {{before, {before}, 1}, {after, {after}, 1}};
        std::vector<diff> diffs;

        for (size_t i = 0; i < std::max<size_t>(events.size(), 1); i++) {
            diffs.push_back({sides, events.empty() ? nullptr : events[i].name, same_work});
            ASSERT_TRUE(pmcsdk_diff(&diffs.back(), scratch));
        }
        const comparison all = {diffs.data(), static_cast<uint32_t>(diffs.size()), -1};
        pmcsdk_render_diff_html(&all, scratch, out);
    });
}
