// Whether the numbers are true, against hosts that measure their own truth.
#include "tests/support/report.h"

#include <csignal>
#include <unistd.h>

using testing::Contains;
using testing::HasSubstr;

namespace
{

class Sampling : public HostTest
{
protected:
    // At 1 kHz a period is a millisecond. A timer weighs whole ticks, and a counter loses the time
    // of its own signals, so each part may be off by some percent of itself.
    void ExpectTrueWeight(const std::string &function, double tolerance) const
    {
        EXPECT_NEAR(static_cast<double>(stacks().Weight(function)) / Fact(function), 1, tolerance)
            << function;
    }

    void ExpectKnownSplit(const std::string &backend)
    {
        Run("known_split", {{"PMCSDK_BACKEND", backend}});
        const Report found = report();
        // Not the sum of the parts: under an emulator, the first run of what lies between is long.
        const double true_ns = (Fact("thread_ms") - Fact("start_ms")) * 1e6;

        ExpectTrueWeight("larger_part", 0.15);
        ExpectTrueWeight("smaller_part", 0.2);
        EXPECT_GT(stacks().ShareUnder("spin", "split_work"), 0.99);
        EXPECT_NEAR((found.cpu["sampled"] + found.cpu["unsampled"]) / true_ns, 1, 0.05);
        EXPECT_NEAR(found.scopes.at("round/tail")["sampled_ns"] / 1e6 / Fact("smaller_part"), 1,
                    0.2);
        EXPECT_EQ(found.scopes.at("round").Text("top_function"), "spin");
        EXPECT_EQ(found.cpu["dropped"], 0);
    }

    void ExpectKernelTime(const Environment &settings)
    {
        Run("kernel_and_user", settings);
        for (const char *function : {"in_user_mode", "in_system_calls", "in_page_faults"})
            ExpectTrueWeight(function, 0.2);
    }

    Process StartServer(const Environment &settings) const
    {
        return {folder_, {Built(host_), "serves_until_told"}, With(settings)};
    }

    void Signal(const Process &server, int signo, const std::string &file) const
    {
        ASSERT_TRUE(Eventually([&] { return !server.Output().empty(); }));
        kill(server.pid(), signo);
        ASSERT_TRUE(Eventually([&] { return Exists(folder_ / file); })) << file;
    }

    Outcome Stop(Process &server) const
    {
        WriteFile(folder_ / "stop", "");
        return server.Wait();
    }
};

TEST_F(Sampling, FindsAKnownSplitOnTimers)
{
    ExpectKnownSplit("timer");
    EXPECT_EQ(report().cpu["perf_samples"], 0);
}

TEST_F(Sampling, StatesItsOwnCost)
{
    Run("known_split", {{"PMCSDK_BACKEND", "timer"}});
    const Report found = report();

    EXPECT_EQ(found.top["signals"], found.cpu["samples"]);
    for (const char *part : {"profiler_cpu_ns", "handlers_ns", "scope_overhead_ns"})
        EXPECT_GT(found.top[part], 0) << part;
    EXPECT_LT(found.top["handlers_ns"] + found.top["scope_overhead_ns"], found.cpu["sampled"]);
}

TEST_F(Sampling, FindsAKnownSplitOnCounters)
{
    NEED_PERF();
    ExpectKnownSplit("perf");
    EXPECT_EQ(report().cpu.Text("source"), "perf");
    EXPECT_NEAR(report().cpu["samples"] / (report().cpu["sampled"] / 1e6), 1, 0.1);
}

TEST_F(Sampling, SeesKernelTime)
{
    ExpectKernelTime({});
}

TEST_F(Sampling, SeesKernelTimeAsAnOrdinaryUser)
{
    NEED_ROOT();
    ExpectKernelTime({{"AS_NOBODY", "1"}, {"ASAN_OPTIONS", "detect_leaks=0"}});
}

// A fixed period of 1 ms would drift through this too slowly. 4 standard deviations are 4 points.
TEST_F(Sampling, DoesNotLockOnToPeriodicWork)
{
    NEED_PERF();
    Run("periodic_work", {{"PMCSDK_BACKEND", "perf"}});
    EXPECT_NEAR(stacks().ShareUnder("(early|late)_in_the_millisecond", "early_in_the_millisecond"),
                0.25, 0.06);
}

// Timers alone give this next to nothing. The counter misses what comes before the first review.
TEST_F(Sampling, SeesWorkThatDodgesTheTick)
{
    NEED_PERF();
    Run("dodges_the_tick");
    ExpectTrueWeight("between_ticks", 0.25);
}

TEST_F(Sampling, SeesWorkThatDodgesTheTickInAProcessThatSwitchesOften)
{
    NEED_PERF();
    Run("dodges_the_tick_in_a_busy_process");
    ExpectTrueWeight("between_ticks", 0.5);
}

// Timers alone give one of the two all of the time, where the truth is 40%.
TEST_F(Sampling, SeesBothPhasesOfThreadsThatSwitchOftenAndKeepACpuBusy)
{
    NEED_PERF();
    Run("switches_often_and_works_in_step");
    EXPECT_NEAR(stacks().ShareUnder("at_the_tick|off_the_tick", "at_the_tick"), 0.4, 0.25);
}

// 1,200 ms give 1,200 samples, or 600 if the threads are born fast. 4 standard deviations are 7
// points.
TEST_F(Sampling, FindsTheFunctionsOfThreadsShorterThanATick)
{
    NEED_PERF();
    Run("runs_jobs_shorter_than_a_tick");
    const auto sampled = [&](const char *job) {
        return stacks().ShareUnder(job, "work") * static_cast<double>(stacks().Weight(job));
    };
    const double all = sampled("short_job") + sampled("longer_job");
    const double true_all = Fact("short_job") + Fact("longer_job");

    EXPECT_NEAR(sampled("short_job") / all, Fact("short_job") / true_all, 0.08);
    EXPECT_NEAR(all / true_all, 1, 0.3);
}

TEST_F(Sampling, KeepsTheLeafEndOfADeepStackAndMarksIt)
{
    Run("deep_stacks");
    const Stacks found = stacks();

    EXPECT_GT(found.ShareUnder("shallow_enough", "main"), 0.99);
    EXPECT_GT(found.ShareUnder("\\[truncated\\]", "spin"), 0.9);
    for (const Stacks::Row &row : found.rows())
        if (row.frames.front() == "[truncated]" && row.frames.back() == "spin") {
            EXPECT_EQ(row.frames.size(), 1U + 256);
        }
}

TEST_F(Sampling, TheFirstSampleOfAWideStackIsWhole)
{
    Run("wide_frames", {{"PMCSDK_HZ", "30"}});
    EXPECT_GT(stacks().Weight("wide_frame"), 0);
    EXPECT_EQ(stacks().ShareUnder("wide_frame", "main"), 1);
}

TEST_F(Sampling, NamesInlinedAndCxxFunctionsWithTheirLines)
{
    host_ = "tests/hosts/cxx_host";
    Run("has_cxx_names");
    EXPECT_THAT(ReadFile(folder_ / "out.folded"),
                HasSubstr(";shop::Basket<double>::CheckOut(double) const;"
                          "shop::Basket<double>::Weigh(double) const;work;spin "));

    const Record line = report().lines.at(0);
    const std::vector<std::string> source = Split(ReadFile("tests/hosts/host.c"), '\n');
    EXPECT_THAT(line.Text("file"), testing::EndsWith("tests/hosts/host.c"));
    EXPECT_THAT(source.at(static_cast<size_t>(line["line"]) - 1), HasSubstr("state"));
}

TEST_F(Sampling, ASignalDumpsWhileTheHostRunsOn)
{
    Process server =
        StartServer({{"PMCSDK_OUTPUT", "dump.%n.json"}, {"PMCSDK_DUMP_SIGNAL", "rtmin+3"}});

    Signal(server, SIGRTMIN + 3, "dump.1.json");
    Signal(server, SIGRTMIN + 3, "dump.2.json");
    EXPECT_EQ(Stop(server).status, 0);
    const Report first(folder_ / "dump.1.json"), second(folder_ / "dump.2.json"),
        last(folder_ / "dump.3.json");

    EXPECT_GT(first.cpu["samples"], 0);
    EXPECT_GE(second.cpu["samples"], first.cpu["samples"]);
    EXPECT_EQ(second.Calls("serving"), 0);
    EXPECT_TRUE(second.scopes.at("serving").IsNull("p50_ns"));
    EXPECT_GT(second.scopes.at("serving")["sampled_ns"], 0);
    EXPECT_EQ(last.Calls("serving"), 1);
    EXPECT_GT(last.Calls("serving/request"), 0);
}

TEST_F(Sampling, WithNoOutputsASignalWritesTheDefaultsAndExitWritesNothing)
{
    Process server = StartServer({{"PMCSDK_OUTPUT", ""}, {"BLOCK_EVERYTHING", "1"}});
    const std::string stem = "pmcsdk." + std::to_string(server.pid()) + ".1";

    Signal(server, SIGUSR2, stem + ".pb.gz");
    const Outcome outcome = Stop(server);
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(Split(outcome.err, '\n'), Contains(HasSubstr("wrote " + folder_ / stem + ".txt")));
    EXPECT_EQ(folder_.Find("pmcsdk.*").size(), 3U);
}

// The columns of `pprof -top` are flat, flat%, sum%, cum, cum% and the name.
TEST_F(Sampling, GooglesPprofAgreesWithTheTextReport)
{
    Run("known_split", {{"PMCSDK_OUTPUT", "out.txt,out.json,out.pb.gz"}});
    const auto top = [&](const std::string &filter) {
        const std::string table =
            RunPprof(folder_, {"-top", "-nodefraction=0", filter, "out.pb.gz"});
        std::map<std::string, std::pair<double, double>> shares;

        for (const std::string &line : Split(table, '\n')) {
            std::istringstream columns(line);
            std::string skipped, flat, total, name;
            if (columns >> skipped >> flat >> skipped >> skipped >> total >> name &&
                Matches(flat, "[0-9.]+%"))
                shares[name] = {std::stod(flat), std::stod(total)};
        }
        return shares;
    };

    const auto shares = top("-tagfocus=thread=.");
    int compared = 0;
    for (const std::string &line : Split(ReadFile(folder_ / "out.txt"), '\n')) {
        std::istringstream columns(line);
        std::string self, total, name, module;

        // pprof adds up functions of one name in several modules, so only the program's are
        // compared.
        if (columns >> self >> total >> name >> module && module == "host" &&
            Matches(self + total, "[0-9.]+%[0-9.]+%")) {
            EXPECT_NEAR(shares.at(name).first, std::stod(self), 0.11) << name;
            EXPECT_NEAR(shares.at(name).second, std::stod(total), 0.11) << name;
            compared++;
        }
    }
    EXPECT_GE(compared, 5);

    const auto tail = top("-tagfocus=scope=round/tail");
    EXPECT_EQ(tail.count("larger_part"), 0U);
    EXPECT_EQ(tail.at("smaller_part").second, shares.at("smaller_part").second);
}

} // namespace
