// The lock-free parts, each with a reader at work while its writers run, against a plain model.
// Seeded; also run under ThreadSanitizer.
#include "tests/scope_harvests.h"
#include "tests/support/report.h"

#include <atomic>
#include <deque>
#include <memory>
#include <random>
#include <set>
#include <thread>

#include <pmcsdk/pmcsdk.h>
extern "C" {
#include "src/capture/deferred.h"
#include "src/capture/overflow.h"
#include "src/capture/thread.h"
}

namespace
{

class Seeded : public testing::TestWithParam<unsigned>
{
protected:
    void TearDown() override { pmcsdk_stop(); }

    static void Start(size_t memory = 0)
    {
        pmcsdk_options options = PMCSDK_OPTIONS_INIT;

        options.ignore_environment = 1;
        options.memory = memory;
        options.backend = PMCSDK_BACKEND_TIMER;
        options.hz = 1;
        ASSERT_EQ(pmcsdk_start(&options), 0) << pmcsdk_last_error();
    }

    Report Dump() const
    {
        EXPECT_EQ(pmcsdk_dump((folder_ / "now.json").c_str()), 0) << pmcsdk_last_error();
        return Report(folder_ / "now.json");
    }

    // Calls `read` again and again, for as long as a writer runs.
    static void Race(unsigned writers, const std::function<void(unsigned)> &write,
                     const std::function<void()> &read)
    {
        std::atomic<unsigned> running(writers);
        std::vector<std::thread> threads;

        for (unsigned i = 0; i < writers; i++)
            threads.emplace_back([&, i] {
                write(i);
                running--;
            });
        do
            read();
        while (running > 0);
        for (std::thread &thread : threads)
            thread.join();
        read();
    }

    Folder folder_;
};

INSTANTIATE_TEST_SUITE_P(Seed, Seeded, testing::Range(1U, 4U));

TEST_P(Seeded, ARingDeliversEachRecordWholeAndInOrderOrRefusesIt)
{
    std::vector<uint64_t> words(256), accepted, received;
    ring queue = {words.data(), words.size(), 0, 0, 0};
    const auto length_of = [](uint64_t number) { return 1 + mix_bits(number + GetParam()) % 60; };

    Race(
        1,
        [&](unsigned) {
            for (uint64_t number = 0; number < 200000; number++) {
                auto *record = static_cast<uint64_t *>(ring_reserve(&queue, length_of(number) * 8));
                if (record == nullptr)
                    continue;
                std::fill_n(record, length_of(number), number);
                ring_commit(&queue);
                accepted.push_back(number);
            }
        },
        [&] {
            const uint64_t end = ring_end(&queue);
            for (const void *front; (front = ring_front(&queue, end)) != nullptr;
                 ring_pop(&queue)) {
                const auto *record = static_cast<const uint64_t *>(front);
                ASSERT_EQ(record[length_of(record[0]) - 1], record[0]);
                received.push_back(record[0]);
            }
        });
    EXPECT_FALSE(accepted.empty());
    EXPECT_EQ(received, accepted);
}

TEST_P(Seeded, ADeferredSlotHasOneOwnerAtATime)
{
    std::atomic<uint64_t> published(0);
    uint64_t taken = 0, rounds = 0;

    Race(
        3,
        [&](unsigned writer) {
            for (uint64_t number = 1; number < 3000; number++) {
                // Slots grow, so one writer maps what another has just unmapped.
                deferred_sample *slot;
                while ((slot = pmcsdk_deferred_claim(number % 1000 * 64)) == nullptr)
                    std::this_thread::yield();
                slot->unfinished.copy[0] = number * GetParam() + writer;
                published += slot->unfinished.copy[0];
                pmcsdk_deferred_publish(slot);
            }
        },
        [&] {
            for (uint64_t slots = pmcsdk_deferred_take(); slots != 0; slots &= slots - 1) {
                taken += pmcsdk_deferred_slot(__builtin_ctzll(slots))->unfinished.copy[0];
                pmcsdk_deferred_free(__builtin_ctzll(slots));
            }
            if (rounds++ % 64 == 0)
                pmcsdk_deferred_trim();
        });
    EXPECT_GT(taken, 0U);
    EXPECT_EQ(taken, published);
}

// Large pages fill the pool, so it is also emptied and reused under the readers.
TEST_P(Seeded, TheRuleCacheGivesTheRightRuleOrNone)
{
    constexpr uintptr_t kPages = 64;
    const auto cache = std::make_unique<rule_cache>();
    const auto rule_at = [](uintptr_t pc) {
        return make_rule({RULE_FROM_SP, static_cast<int64_t>(pc / 4 * 4), 1, 0, 0});
    };
    std::mt19937 reader(GetParam());
    int hits = 0;

    Race(
        1,
        [&](unsigned) {
            std::mt19937 random(GetParam());
            std::vector<uint64_t> rows(RULE_PAGE_BYTES / 4);

            for (int i = 0; i < 3000; i++) {
                const uintptr_t page = (1 + random() % kPages) * RULE_PAGE_BYTES;
                pmcsdk_rule_cache_forget(cache.get(), page, page + 1);
                for (size_t row = 0; row < rows.size(); row++)
                    rows[row] = rule_at(page + row * 4) | row * 4;
                pmcsdk_rule_cache_add_page(cache.get(), page, rows.data(), rows.size());
            }
        },
        [&] {
            for (int i = 0; i < 1000; i++) {
                const uintptr_t pc = RULE_PAGE_BYTES + reader() % (kPages * RULE_PAGE_BYTES);
                const unwind_rule rule =
                    rule_cache_find(cache.get(), pc, rule_cache_generation(cache.get()));
                ASSERT_TRUE(rule == rule_at(pc) || rule_kind_of(rule) == RULE_MISSING);
                hits += rule == rule_at(pc);
            }
        });
    EXPECT_GT(hits, 0);
}

TEST_P(Seeded, EveryThreadGetsTheSameNumbersForANameAndAPath)
{
    const auto name_of = [](int i) {
        return "name " + std::to_string(i) + " of seed " + std::to_string(GetParam());
    };
    std::vector<uint32_t> paths[3];

    Race(
        3,
        [&](unsigned writer) {
            for (int i = 0; i < 500; i++)
                paths[writer].push_back(
                    pmcsdk_scope_path_id(NO_PATH, pmcsdk_scope_name_id(name_of(i).c_str())));
        },
        [] { std::this_thread::yield(); });
    EXPECT_EQ(paths[0], paths[1]);
    EXPECT_EQ(paths[0], paths[2]);
    for (int i = 0; i < 500; i++)
        ASSERT_EQ(pmcsdk_scope_name(pmcsdk_scope_path_name(paths[0][i])), name_of(i));
}

// The model: a path's calls. A scope directly inside one of its own name is on the same path.
void Wander(std::mt19937 &random, const std::string &path, char innermost, int depth,
            std::map<std::string, double> &model)
{
    while (depth < 4 && random() % 3 != 0) {
        const char name = static_cast<char>('a' + random() % 3);
        const std::string here = name == innermost ? path : path + (path.empty() ? "" : "/") + name;

        model[here]++;
        if (name == 'a') {
            PMC_SCOPE("a");
            Wander(random, here, name, depth + 1, model);
        } else if (name == 'b') {
            PMC_SCOPE("b");
            Wander(random, here, name, depth + 1, model);
        } else {
            pmcsdk_scope scope;
            pmcsdk_scope_enter(&scope, "c", nullptr);
            Wander(random, here, name, depth + 1, model);
            pmcsdk_scope_leave(&scope);
        }
    }
}

TEST_P(Seeded, TheScopeTreeCountsEveryCallOnce)
{
    std::map<std::string, double> models[3], expected;
    std::vector<Report> meanwhile;

    Start();
    Race(
        3,
        [&](unsigned writer) {
            std::mt19937 random(GetParam() * 10 + writer);
            for (int i = 0; i < 20000; i++)
                Wander(random, "", 0, 0, models[writer]);
        },
        [&] { meanwhile.push_back(Dump()); });
    for (const auto &model : models)
        for (const auto &[path, calls] : model)
            expected[path] += calls;

    // Each epoch turns five times of three threads into nanoseconds, at the rate that it knows.
    const double rounding_ns = 5 * 3 * 0.5 * static_cast<double>(meanwhile.size() + 1);
    const Report &last = meanwhile.back();
    ASSERT_EQ(last.scopes.size(), expected.size());
    for (const auto &[path, calls] : expected) {
        double children_ns = 0;
        for (const char *child : {"/a", "/b", "/c"})
            children_ns +=
                last.scopes.count(path + child) != 0 ? last.scopes.at(path + child)["total_ns"] : 0;
        EXPECT_EQ(last.Calls(path), calls) << path;
        EXPECT_NEAR(last.scopes.at(path)["self_ns"] + children_ns, last.scopes.at(path)["total_ns"],
                    rounding_ns + 1e-6 * last.scopes.at(path)["total_ns"])
            << path;
    }
    for (const Report &earlier : meanwhile)
        for (const auto &[path, scope] : earlier.scopes)
            ASSERT_LE(scope["calls"], expected.at(path)) << path;
}

// Some paths are busy enough to be lent a histogram, and the others stay with batches.
TEST_P(Seeded, HarvestsThatRaceWithScopesAddUpToEveryCallOnce)
{
    const OpenScopes open;
    budget &memory = pmcsdk_capture.memory; // which the histograms stay charged to
    std::deque<Worker> workers;
    std::map<std::string, double> models[3], expected;
    Harvests all;

    memory.limit_bytes = 64 * MIB;
    for (size_t i = 0; i < std::size(models); i++)
        workers.emplace_back(&memory);
    Race(
        std::size(models),
        [&](unsigned writer) {
            std::mt19937 random(GetParam() * 10 + writer);

            workers[writer].Do([&] {
                for (int i = 0; i < 3000; i++) {
                    Wander(random, "", 0, 0, models[writer]);
                    if (i % 256 == 0)
                        std::this_thread::yield();
                }
            });
        },
        [&] {
            for (const Worker &worker : workers)
                all.Add(worker);
            all.AddShared();
        });
    for (const auto &model : models)
        for (const auto &[path, calls] : model)
            expected[path] += calls;
    std::map<uint32_t, timed_calls> timed;
    for (const Worker &worker : workers) {
        for (const scope_node *node = worker.tree()->nodes; node != nullptr; node = node->next) {
            timed[node->path].calls += node->shared.calls;
            timed[node->path].total_ticks += node->shared.total_ticks;
            timed[node->path].self_ticks += node->shared.self_ticks;
            EXPECT_EQ(node->off_cpu_ticks, 0U);
        }
    }

    EXPECT_FALSE(all.has_negative);
    ASSERT_EQ(all.by_path.size(), expected.size());
    for (const auto &[path, scope] : all.by_path) {
        SCOPED_TRACE(Harvests::NameOf(path));
        EXPECT_EQ(scope.calls, expected.at(Harvests::NameOf(path)));
        EXPECT_EQ(scope.bucketed_calls, timed[path].calls);
        EXPECT_EQ(scope.total_ticks, timed[path].total_ticks);
        EXPECT_EQ(scope.self_ticks, timed[path].self_ticks);
    }
}

TEST_P(Seeded, AResetNeverLetsAnEarlierCallThrough)
{
    std::atomic<uint64_t> finished(0);

    Start();
    Race(
        1,
        [&](unsigned) {
            for (unsigned i = 0; i < 1000000 * GetParam(); i++, finished++) {
                PMC_SCOPE("counted");
            }
        },
        [&] {
            const uint64_t before = finished;
            ASSERT_EQ(pmcsdk_reset(), 0);
            const Report report = Dump();
            ASSERT_LE(report.scopes.empty() ? 0 : report.Calls("counted"), finished - before + 1);
        });
}

// Calls the handler as the timer's signal would, from a depth that varies.
__attribute__((noinline)) void Overflow(unsigned depth, int overruns)
{
    if (depth > 0) {
        Overflow(depth - 1, overruns);
    } else {
        siginfo_t info = {};
        thread_local ucontext_t context; // or every frame would have room for it

        info.si_code = SI_TIMER;
        info.si_overrun = overruns;
        info.si_value.sival_int = CPU_TIMER_COOKIE;
        getcontext(&context);
        pmcsdk_on_signal(pmcsdk_capture.signo, &info, &context);
    }
    asm volatile("");
}

TEST_P(Seeded, EverySampleIsCountedOnceOrCountedAsDropped)
{
    constexpr int kWriters = 3, kSamples = 30000;

    Start(GetParam() == 1 ? 64 * KIB : 0);

    Race(
        kWriters,
        [&](unsigned writer) {
            std::mt19937 random(GetParam() + writer);

            sys_mask(SIG_BLOCK, signal_bit(pmcsdk_capture.signo)); // no real ones
            pthread_setname_np(pthread_self(), "writer");
            for (int i = 0; i < kSamples; i++) {
                Overflow(random() % 300, 2);
                if (i % 64 == 0)
                    std::this_thread::yield();
            }
        },
        [&] { Dump(); });

    ASSERT_EQ(pmcsdk_stop(), 0);
    ASSERT_EQ(pmcsdk_dump((folder_ / "all.folded").c_str()), 0);
    const Report report = Dump();
    const Record writers = report.Thread("writer");
    EXPECT_GT(writers["samples"], 0);
    EXPECT_EQ(writers["samples"] + report.cpu["dropped"], kWriters * kSamples);
    EXPECT_EQ(writers["sampled_ns"], writers["samples"] * 3e9);
    EXPECT_EQ(Stacks(folder_ / "all.folded").Total(), report.cpu["sampled"] / 1e9);
}

TEST_P(Seeded, AHandlersScopeThatInterruptsTheSlowPathDoesNotStayOpen)
{
    pmcsdk_scope scope;

    Start();
    pmcsdk_scope_enter(&scope, "handler", nullptr);
    this_thread()->scopes.busy_frame = UINTPTR_MAX; // as the interrupted call has left it
    pmcsdk_scope_leave(&scope);
    this_thread()->scopes.busy_frame = 0;
    {
        PMC_SCOPE("interrupted");
    }
    EXPECT_EQ(Dump().Calls("interrupted"), 1);
}

} // namespace
