// Profiles that are written out in a test, and their pages.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

extern "C" {
#include "src/analysis/profile.h"
#include "src/base/arena.h"
#include "src/base/buffer.h"
}

constexpr const char *kHostileName =
    // NOLINTNEXTLINE(misc-misleading-bidirectional)
    "\"'`<!--<script></script><img src=x onerror=alert(1)>&amp;\n\x1b[31m\xe2\x80\xae\xff\xc3\xa9";

using Labels = std::map<std::string, std::string>;

// What `render` appends, which must not fail.
std::string Rendered(const std::function<void(arena *, buffer *)> &render);

// Where a stack was sampled.
struct Place {
    std::string thread = "worker";
    uint32_t scope = NO_INDEX;
    uint32_t event = 0;
    uint32_t datum = NO_INDEX;
    uint64_t latency = 0; // of each sample
    Labels labels = {};
    std::string process = "shop";
};

// Begins with the event "cpu", a sample of which weighs 10 ms, and the modules named here.
class Sketch
{
public:
    enum Module : uint32_t { kProgram, kLibc, kKernel, kHeap };

    Sketch();
    Sketch(const Sketch &) = delete;
    Sketch &operator=(const Sketch &) = delete;

    // Makes a function known that is not in the program, or has a source line.
    void Define(const std::string &function, Module module, const char *file = nullptr,
                uint32_t line = 0);
    // Root first.
    void Sample(const std::vector<std::string> &functions, uint64_t samples,
                const Place &place = {});
    profile_stack &LastStack() { return stacks_.back(); }
    // The same in a slow call, which is the last one that was kept, if there is one.
    void SampleSlow(const std::vector<std::string> &functions, uint64_t samples,
                    const Place &place);
    // Keeps a call that "worker" began `start_ms` into the profile. Give the slowest first.
    slow_call &KeepSlowCall(uint32_t scope, uint64_t start_ms, uint64_t total_ms, uint64_t cpu_ms,
                            const Labels &labels = {}, const std::vector<slow_part> &parts = {});
    // A scope that "worker" ran, half of the time on a CPU.
    uint32_t Scope(const std::string &name, uint32_t parent,
                   const std::vector<latency_bucket> &buckets);
    void Share(uint32_t scope, const std::vector<scope_share> &shares);
    // Of the whole profile, and of the first scope and the first thread, if there are any.
    void Count(const char *name, counter_total total);

    // So many distinct stacks, some forty frames deep, the last of which ends in "needle".
    void SampleMany(uint32_t count);

    // Gives it one of everything that has a name.
    void NameEverything(const char *name);

    // A server with labels and "wall", whose slow requests wait for a lock at shop/stock.c:31.
    // Without `wall` it is the same, as "cpu" alone sees it.
    void ServeSlowly(bool with_wall = true);

    const profile *Finish();
    std::string Page();
    std::string DiffTo(Sketch &newer, bool same_work = true);

    // Everything that is not a list may be set here.
    profile data = {};
    std::vector<const char *> warnings;
    std::vector<profile_event> events;
    std::vector<profile_module> modules;
    std::vector<profile_datum> touched;
    std::vector<profile_scope> scopes;
    std::vector<profile_thread> threads;
    std::vector<slow_call> slow_calls;
    std::vector<moment> moments; // their stacks are numbered in the order of the samples

private:
    const char *Keep(const std::string &text) { return texts_.insert(text).first->c_str(); }
    profile_thread &Thread(const Place &place);
    label_set KeepLabels(const Labels &labels);

    std::set<std::string> texts_;
    std::unordered_map<std::string, uint32_t> indices_; // of a function, and of its one location
    std::vector<profile_function> functions_;
    std::vector<profile_location> locations_;
    std::vector<profile_stack> stacks_;
    std::vector<profile_process> processes_;
    std::vector<profile_counter> counters_;
    std::vector<counter_total> counted_, uncounted_;
    std::deque<profile_frame> frames_;
    std::deque<std::vector<uint32_t>> paths_;
    std::deque<std::vector<latency_bucket>> buckets_;
    std::deque<std::vector<scope_share>> shares_;
    std::map<Labels, std::vector<label>> label_sets_;
    std::deque<std::vector<slow_part>> parts_;
    std::deque<std::vector<profile_stack>> call_stacks_;
};
