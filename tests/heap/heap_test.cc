// The heap of programs whose truth is known, on each allocator.
#include "tests/support/report.h"

#include <cmath>
#include <csignal>

using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

namespace
{

constexpr double kMebibyte = 1 << 20;

class Heap : public HostTest
{
protected:
    void SetUp() override
    {
        host_ = "tests/heap/host";
        defaults_ = {{"PMCSDK_EVENTS", "heap/period=1/"},
                     {"PMCSDK_OUTPUT", "out.pmclog,out.json,out.txt"},
                     {"ASAN_OPTIONS", "detect_leaks=0:allocator_may_return_null=1"}};
    }

    // Stated errors are two standard ones, and this allows five.
    void ExpectWithinChance(const std::string &event, const std::string &function, double truth)
    {
        double bytes = 0, squares = 0;

        for (const Record &line : report().heap_lines) {
            if (line.Text("event") == event && line.Text("function") == function) {
                bytes += line["bytes"];
                squares += line["error"] * line["error"];
            }
        }
        EXPECT_NEAR(bytes, truth, 2.5 * std::sqrt(squares) + truth / 1e4)
            << event << " " << function;
        EXPECT_LT(std::sqrt(squares), truth / 2) << event << " " << function;
    }
};

class OnEachAllocator : public Heap, public testing::WithParamInterface<std::string>
{
protected:
    void SetUp() override
    {
        Heap::SetUp();
        if (GetParam() == "glibc")
            return;
        NEED_NATIVE_BUILD();
        SKIP_UNLESS(!kSanitized, "a sanitizer has an allocator of its own");
        defaults_["LD_PRELOAD"] =
            GetParam() == "tcmalloc" ? "libtcmalloc_minimal.so.4" : "lib" + GetParam() + ".so.2";
        SKIP_UNLESS(RunIn(folder_, {"true"}, defaults_).err.empty(),
                    GetParam() + " is not installed");
    }
};

INSTANTIATE_TEST_SUITE_P(Of, OnEachAllocator,
                         testing::Values("glibc", "jemalloc", "tcmalloc", "mimalloc"),
                         [](const auto &allocator) { return allocator.param; });

TEST_P(OnEachAllocator, SeesEachEntryPointOfCOnce)
{
    Run("uses_every_entry_point");
    const Stacks live = View("heap"), all = View("allocs");

    for (const std::string way : {"malloc", "calloc", "realloc", "reallocarray", "aligned_alloc",
                                  "memalign", "valloc", "mallocx", "sdallocx"}) {
        EXPECT_EQ(live.LeafWeight("via_" + way), 8192) << way;
        EXPECT_EQ(all.LeafWeight("via_" + way), 3 * 8192) << way;
    }
    EXPECT_EQ(live.Weight("via_posix_memalign"), 8192);
    EXPECT_EQ(all.Weight("begins_small"), 200);
    EXPECT_EQ(live.Weight("begins_small"), 0);
    EXPECT_EQ(live.LeafWeight("grows_by_realloc"), 8192);
    EXPECT_EQ(live.LeafWeight("grows_by_rallocx"), 8192);
    EXPECT_EQ(live.ShareUnder("via_.*", "main"), 1);
}

TEST_P(OnEachAllocator, SeesEachOperatorOnce)
{
    host_ = "tests/heap/cxx_host";
    Run("uses_every_operator");
    const Stacks live = View("heap"), all = View("allocs");

    for (const std::string way : {"new", "new_aligned", "new_array", "new_array_aligned"}) {
        EXPECT_EQ(live.LeafWeight("via_" + way), 8192) << way;
        EXPECT_EQ(all.Weight("via_" + way), 4 * 8192) << way;
    }
}

TEST_P(OnEachAllocator, FollowsBlocksAcrossThreadsAndTheStart)
{
    Run("passes_blocks_around");
    const Stacks live = View("heap");

    EXPECT_EQ(live.Weight("is_freed_elsewhere|is_older"), 0);
    EXPECT_EQ(live.Weight("takes_over"), 16384);
}

TEST_P(OnEachAllocator, HoldsInDlsymAndAtEveryEnd)
{
    Run("allocates_at_every_end");
    const Stacks live = View("heap");

    EXPECT_EQ(live.Weight("allocates_in_exit"), 10 * 5000);
    EXPECT_EQ(live.LeafWeight("end_awkwardly"), 0);
}

TEST_P(OnEachAllocator, NeverHangsAForkBesideAllocationsUnderTheHostsLock)
{
    SKIP_UNLESS(!kSanitized, "a sanitizer's own locks may stay held in the child");
    Run("forks_while_others_allocate", {{"PMCSDK_OUTPUT", "out.json"}});
    EXPECT_LT(Stacks(folder_ / "child.folded").Weight("churn"), 30000);
}

TEST_P(OnEachAllocator, AccountsForTheResidentSize)
{
    SKIP_UNLESS(!kSanitized, "a sanitizer's shadow would be most of it");
    Run("fragments", {{"PMCSDK_EVENTS", "heap/period=16K/"}});
    const Record top = report().top;
    double sum = 0;

    for (const std::string part :
         {"heap", "allocator", "mappings", "stacks", "files", "shared", "profiler", "unknown"})
        sum += top["resident." + part];
    EXPECT_EQ(sum, top["resident.total"]);
    SKIP_UNLESS(Exists("/proc/self/pagemap"), "this kernel has no pagemap");
    // Huge pages, which some allocators ask for, make more resident than was touched.
    EXPECT_THAT(top["resident.heap"] / kMebibyte, AllOf(testing::Gt(34), testing::Lt(50)));
    if (LIBC_IS_MUSL) {
        EXPECT_THAT((top["resident.allocator"] + top["resident.mappings"]) / kMebibyte,
                    AllOf(testing::Gt(54), testing::Lt(96)));
    } else {
        EXPECT_THAT(top["resident.allocator"] / kMebibyte, AllOf(testing::Gt(32), testing::Lt(64)));
        EXPECT_THAT(top["resident.mappings"] / kMebibyte, AllOf(testing::Gt(22), testing::Lt(32)));
    }
    EXPECT_THAT(top["resident.stacks"] / kMebibyte, AllOf(testing::Gt(3.9), testing::Lt(9)));
}

TEST_F(Heap, KeepsErrnoAndFailuresAndCountsNothingForThose)
{
    Run("keeps_errno_and_failures", {{"PMCSDK_SCOPE_COUNTERS", "allocs"}});
    EXPECT_EQ(View("heap").Weight("survives_failure"), 8192);
    EXPECT_EQ(View("allocs").LeafWeight("fails"), 0);
    EXPECT_EQ(report().scopes.at("failing")["counters.allocs"], 8192);
}

TEST_F(Heap, LetsOperatorNewCallItsHandlerAndThrow)
{
    NEED_GLIBC("Debian has no shared C++ runtime for musl");
    SKIP_UNLESS(!kSanitized, "a sanitizer ends the program instead");
    host_ = "tests/heap/cxx_host";
    Run("fails_in_operator_new");
    EXPECT_LT(View("heap").Total(), 10000);
}

TEST_F(Heap, CountsAPoolsBlocksInPlaceOfItsSlab)
{
    Run("has_a_pool");
    const Stacks live = View("heap");

    EXPECT_EQ(live.Weight("gets_a_slab"), 0);
    EXPECT_EQ(live.LeafWeight("cuts_blocks"), 75 * 1024);
}

TEST_F(Heap, CountsExactlyInScopesWithOrWithoutSampling)
{
    for (const std::string events : {"cpu", "heap"}) {
        Run("counts_in_scopes", {{"PMCSDK_EVENTS", events}, {"PMCSDK_SCOPE_COUNTERS", "allocs"}});
        const Report found = report();

        EXPECT_EQ(found.scopes.at("outer")["counters.allocs"], 2000 * 101030);
        EXPECT_EQ(found.scopes.at("outer")["counters.alloc-calls"], 2000 * 3);
        EXPECT_EQ(found.scopes.at("outer/inner")["counters.allocs"], 2000 * 101000);
        EXPECT_NEAR(found.threads.at(0)["counters.allocs"], 1000 * 101030, 100000);
    }
}

TEST_F(Heap, GivesThreeViewsWithinTheirStatedErrors)
{
    Run("keeps_spikes_and_churns", {{"PMCSDK_EVENTS", "cpu,heap/period=64K/"}});
    ExpectWithinChance("heap", "keeps", 64 * kMebibyte);
    ExpectWithinChance("heap-peak", "keeps", 48 * kMebibyte);
    ExpectWithinChance("heap-peak", "spikes", 100 * kMebibyte);
    ExpectWithinChance("allocs", "churns", 400000 * 500);
    EXPECT_EQ(View("heap").Weight("spikes|churns"), 0);

    const long small = View("heap", {"out.pmclog", "--label", "tenant=small"}).Total();
    EXPECT_NEAR(static_cast<double>(small), 16 * kMebibyte, 5 * kMebibyte);
    EXPECT_EQ(View("heap", {"out.pmclog", "--thread", "keeper"}).Weight("keeps"), small);
    EXPECT_EQ(View("heap", {"out.pmclog", "--scope", "keeping"}).Total(),
              View("heap").Weight("keeps"));
    EXPECT_EQ(View("heap", {"out.pmclog", "out.pmclog"}).Total(), View("heap").Total());
    Tool({"report", "out.pmclog", "-o", "out.trace.json"});
    EXPECT_THAT(ReadFile(folder_ / "out.trace.json"), HasSubstr(R"("ph":"C","name":"heap")"));
}

TEST_F(Heap, GivesEachWindowItsOwnPeakAndAResetKeepsWhatIsLive)
{
    Run("spikes_in_one_window");
    EXPECT_EQ(View("heap-peak", {"first.pmclog"}).Weight("spikes"), 100 * kMebibyte);
    EXPECT_EQ(View("heap-peak", {"second.pmclog"}).Weight("spikes"), 0);
    EXPECT_EQ(View("heap-peak", {"second.pmclog", "first.pmclog"}).Weight("spikes"),
              100 * kMebibyte);
    EXPECT_EQ(View("heap", {"second.pmclog", "first.pmclog"}).Weight("keeps"), 16 * kMebibyte);
    EXPECT_EQ(View("heap").Weight("keeps"), 16 * kMebibyte);
    EXPECT_EQ(View("heap-peak").Weight("spikes"), 0);
    EXPECT_EQ(View("allocs").Weight("keeps|spikes"), 0);
    EXPECT_THAT(ReadFile(folder_ / "metrics.txt"),
                AllOf(ContainsRegex("\npmcsdk_heap_live_bytes 16[0-9]{6}\n"),
                      ContainsRegex("\npmcsdk_heap_peak_bytes 121[0-9]{6}\n"),
                      ContainsRegex("\npmcsdk_resident_bytes\\{part=\"files\"\\} [1-9]")));
}

TEST_F(Heap, SamplesMoreThinlyWhenTheTableIsFullAndStaysUnbiased)
{
    Run("fills_the_table", {{"PMCSDK_MEMORY", "8M"}});
    ExpectWithinChance("heap", "keeps", 64 * kMebibyte);
    EXPECT_NEAR(static_cast<double>(View("heap").Total()), 64 * kMebibyte + 20e6, 25e6);
    EXPECT_THAT(report().warnings, Contains(HasSubstr("more thinly")));

    const std::string metrics = ReadFile(folder_ / "metrics.txt"), name = "\npmcsdk_memory_bytes ";
    EXPECT_LT(std::stod(metrics.substr(metrics.find(name) + name.size())), 8 * kMebibyte);
}

TEST_F(Heap, IsInTheLogOfAProcessThatIsKilled)
{
    Process host(folder_, {Built(host_), "waits_to_be_killed"},
                 With({{"PMCSDK_EVENTS", "heap/period=1K/"}}));
    const auto has_all = [&] {
        return RunIn(folder_, {Built("src/cli/pmcsdk"), "report", "-e", "heap", "-o", "view.folded",
                               "out.pmclog"})
                       .status == 0 &&
               Stacks(folder_ / "view.folded").Weight("balloons") == 100 << 20;
    };

    ASSERT_TRUE(Eventually(has_all));
    kill(host.pid(), SIGKILL);
    EXPECT_EQ(host.Wait().status, 128 + SIGKILL);
    EXPECT_EQ(View("heap").Weight("spikes|balloons"), 100 * kMebibyte);
    EXPECT_EQ(View("heap-peak").Weight("spikes|balloons"), 100 * kMebibyte);
}

TEST_F(Heap, TellsOneTenantsLeakFromALargerCache)
{
    Run("leaks_beside_a_cache",
        {{"PMCSDK_EVENTS", "heap/period=16K/"}, {"PMCSDK_OUTPUT", "out.pmclog"}});
    Tool({"report", "out.pmclog", "-o", "out.json,out.txt"});
    const std::vector<Record> lines = report().heap_lines;

    EXPECT_EQ(lines.at(0).Text("function"), "leaks");
    EXPECT_EQ(lines.at(0).Text("labels.tenant"), "acme");
    EXPECT_NEAR(lines.at(0)["growth_per_hour"] / (3600 * 500 * 10240.0), 1, 0.5);
    EXPECT_GT(lines.at(0)["oldest_ms"], 1.5 * lines.at(0)["mean_age_ms"]);
    EXPECT_EQ(lines.at(1).Text("function"), "caches");
    EXPECT_EQ(lines.at(1)["growth_per_hour"], 0);
    EXPECT_THAT(
        ReadFile(folder_ / "out.txt"),
        ContainsRegex("STILL GROWING[^\n]*\n[^\n]*leaks < [^\n]*\n *mostly with tenant=acme"));
}

TEST_F(Heap, DiffShowsWhatGrewWithoutScaling)
{
    Run("spikes_in_one_window", {{"PMCSDK_OUTPUT", "old.pmclog"}});
    Run("keeps_spikes_and_churns", {{"PMCSDK_EVENTS", "heap/period=16K/"}});
    EXPECT_THAT(Tool({"diff", "-e", "heap", "old.pmclog", "out.pmclog"}).out,
                ContainsRegex("16\\.0 MiB +6[0-9]\\.[0-9] MiB [^\n]*keeps"));
}

TEST_F(Heap, IsInheritedByAForkedChild)
{
    Run("leaves_blocks_to_a_child");
    EXPECT_EQ(View("heap", {"child.pmclog"}).Weight("is_inherited"), 2 * 7000);
    EXPECT_EQ(View("allocs", {"child.pmclog"}).Weight("is_inherited"), 0);
    EXPECT_EQ(View("heap").Weight("is_inherited"), 3 * 7000);
    EXPECT_EQ(View("heap", {"out.pmclog", "child.pmclog"}).Weight("is_inherited"), 5 * 7000);
}

TEST_F(Heap, LosesNoFreeAcrossRestarts)
{
    Run("restarts_while_others_allocate", {{"PMCSDK_OUTPUT", "out.folded"}});
    EXPECT_EQ(stacks().Weight("churn"), 0);
}

TEST_F(Heap, UnwindsAFiber)
{
    Run("allocates_on_a_small_fiber");
    EXPECT_EQ(View("heap").LeafWeight("allocates_on_a_fiber"), 6000);
}

TEST_F(Heap, RefusesWhatItCannotDoAndSaysWhy)
{
    const auto refusal = [&](const std::string &host, const Environment &settings) {
        const Outcome outcome = RunIn(folder_, {Built(host), "has_endless_scopes"}, With(settings));
        return outcome.status != 0 ? outcome.out + outcome.err : "it ran";
    };

    EXPECT_THAT(refusal("tests/hosts/host", {{"PMCSDK_EVENTS", "heap/period=lots/"}}),
                HasSubstr("a size, such as 64K"));
    EXPECT_THAT(refusal("tests/hosts/host", {{"PMCSDK_EVENTS", "heap:u"}}),
                HasSubstr("no modifier"));
    EXPECT_THAT(refusal("tests/hosts/host", {{"PMCSDK_SCOPE_COUNTERS", "heap"}}),
                HasSubstr("scopes count 'allocs'"));
    SKIP_UNLESS(!kSanitized, "a sanitizer reports allocations without the wrappers");
    EXPECT_THAT(refusal("tests/hosts/host", {}), HasSubstr("link it with pmcsdk-heap"));
    EXPECT_THAT(refusal("tests/hosts/host",
                        {{"PMCSDK_EVENTS", "cpu"}, {"PMCSDK_SCOPE_COUNTERS", "allocs"}}),
                HasSubstr("cannot count 'allocs'"));
    EXPECT_EQ(refusal("tests/hosts/host", {{"PMCSDK_EVENTS", "cpu,heap?"}}), "it ran");
    EXPECT_THAT(report().warnings, Contains(HasSubstr("'heap' not sampled")));
}

// The hosts of hazards_test.cc, which check for themselves that they come to no harm.
class HeapHazard : public Heap, public testing::WithParamInterface<std::string>
{
};

INSTANTIATE_TEST_SUITE_P(Of, HeapHazard,
                         testing::Values("preforks", "forks_without_handlers",
                                         "forks_behind_our_back", "forks_with_the_loader_locked",
                                         "forks_inside_a_callback", "loads_in_the_child",
                                         "loads_into_a_namespace", "has_threads_of_every_origin",
                                         "ends_main_first", "exits_while_threads_run",
                                         "exits_from_a_handler", "has_small_stacks",
                                         "kills_for_perf_after_start"),
                         [](const auto &scenario) { return scenario.param; });

TEST_P(HeapHazard, DoesNoHarm)
{
    SKIP_UNLESS(!kSanitized, "hazards_test has the sanitizers' exceptions for these");
    SKIP_UNLESS(!LIBC_IS_MUSL || GetParam() != "loads_into_a_namespace", "musl has no dlmopen()");
    host_ = "tests/hosts/heap_host";
    Run(GetParam(), {{"PMCSDK_EVENTS", "cpu,heap/period=64/"},
                     {"PMCSDK_HZ", "1000"},
                     {"PMCSDK_OUTPUT", "out.%p.txt"}});
    ASSERT_THAT(folder_.Find("out.*txt"), Not(testing::IsEmpty()));
    EXPECT_THAT(ReadFile(folder_.Find("out.*txt").at(0)), HasSubstr("\nmemory   heap: "));
}

} // namespace
