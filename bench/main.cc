// Runs the benchmarks in random turns, and ends with ratios between their medians. Times from
// different runs or machines do not compare; ratios within one run do.
#include <algorithm>
#include <benchmark/benchmark.h>
#include <cstdio>
#include <map>

namespace
{

struct Ratio {
    const char *what, *numerator, *denominator, *target;
};

const Ratio kRatios[] = {
    {"glibc's backtrace / our warm unwinder", "GlibcBacktrace", "WarmUnwinder", "at least 25"},
    {"unw_backtrace / our warm unwinder", "UnwBacktrace", "WarmUnwinder", "at least 1"},
    {"a scope / two reads of the clock", "ScopeWhileRunning", "TwoClockReads", "at most 1.5"},
    {"a scope while stopped / the same", "ScopeWhileStopped", "TwoClockReads", "at most 0.1"},
    {"a sample / a bare overflow signal", "Sample", "BareOverflow", "at most 1.15"},
    {"a profiled round trip / a plain one", "RoundTripWhileRunning", "RoundTripWhileStopped",
     "near 1"},
    {"a profiled thread's life / a plain one's", "ThreadWhileRunning", "ThreadWhileStopped",
     "at most 1.5"},
    {"a round trip with page-faults / without", "RoundTripCounting/software",
     "RoundTripWhileStopped", "none"},
    {"a round trip with instructions / without", "RoundTripCounting/hardware",
     "RoundTripWhileStopped", "none"},
    {"reading a group / its bare read()", "GroupRead/software", "GroupRead/bare", "at most 2"},
};

class Medians : public benchmark::BenchmarkReporter
{
public:
    bool ReportContext(const Context &) override { return true; }

    void ReportRuns(const std::vector<Run> &runs) override
    {
        for (const Run &run : runs) {
            if (run.error_occurred && run.repetition_index == 0)
                printf("%s was skipped: %s\n", run.run_name.function_name.c_str(),
                       run.error_message.c_str());
            else if (!run.error_occurred && run.run_type == Run::RT_Iteration)
                times_ns_[run.run_name.function_name].push_back(run.GetAdjustedRealTime());
        }
    }

    void Finalize() override
    {
        printf("%-42s %10s %10s %10s\n", "ns per call", "least", "median", "most");
        for (auto &[name, times] : times_ns_) {
            std::sort(times.begin(), times.end());
            printf("%-42s %10.1f %10.1f %10.1f\n", name.c_str(), times.front(), Median(name),
                   times.back());
        }
        puts("");
        for (const Ratio &ratio : kRatios)
            if (times_ns_.count(ratio.numerator) != 0 && times_ns_.count(ratio.denominator) != 0)
                printf("%-42s %10.2f   (target: %s)\n", ratio.what,
                       Median(ratio.numerator) / Median(ratio.denominator), ratio.target);
    }

private:
    double Median(const std::string &name) const
    {
        return times_ns_.at(name)[times_ns_.at(name).size() / 2];
    }

    std::map<std::string, std::vector<double>> times_ns_;
};

} // namespace

int main(int count, char **given)
{
    std::string defaults[] = {"--benchmark_repetitions=21", "--benchmark_min_time=0.05",
                              "--benchmark_enable_random_interleaving=true"};
    std::vector<char *> arguments(given, given + count);
    Medians reporter;

    for (std::string &flag : defaults)
        arguments.insert(arguments.begin() + 1, flag.data());
    count = static_cast<int>(arguments.size());
    benchmark::Initialize(&count, arguments.data());
    if (benchmark::ReportUnrecognizedArguments(count, arguments.data()))
        return 2;
    return benchmark::RunSpecifiedBenchmarks(&reporter) == 0;
}
