// Reading what the library wrote, with parsers that share nothing with it.
#pragma once

#include "tests/support/process.h"

#include <optional>

// A .folded file. Patterns match a whole frame.
class Stacks
{
public:
    struct Row {
        std::vector<std::string> frames; // root first
        long weight;
    };

    explicit Stacks(const std::string &path);

    const std::vector<Row> &rows() const { return rows_; }
    long Total() const { return Weight(".*"); }
    long Weight(const std::string &pattern) const;
    long LeafWeight(const std::string &pattern) const;

    // Of the stacks that hold `inner`, the share that also hold `outer`, from 0 to 1.
    double ShareUnder(const std::string &inner, const std::string &outer) const;

private:
    std::vector<Row> rows_;
};

// An object of a .json report. Asking for a missing key throws, which fails the test.
struct Record {
    std::map<std::string, std::optional<double>> numbers; // and nulls; OUTER.INNER if nested
    std::map<std::string, std::string> texts;

    double operator[](const std::string &key) const { return numbers.at(key).value(); }
    bool IsNull(const std::string &key) const { return !numbers.at(key).has_value(); }
    const std::string &Text(const std::string &key) const { return texts.at(key); }
};

struct Report {
    explicit Report(const std::string &path);

    // The first of that name.
    const Record &Thread(const std::string &name) const;
    double Calls(const std::string &path) const { return scopes.at(path)["calls"]; }
    std::vector<std::string> Paths() const;

    Record top, cpu;
    std::vector<std::string> warnings;
    std::vector<Record> threads, functions, lines, heap_lines;
    std::map<std::string, Record> scopes; // by path, joined with '/'
};

// What `go tool pprof` prints. Fails the test unless it succeeds.
std::string RunPprof(const Folder &folder, Command arguments);

// A test that runs a scenario of tests/hosts, and reads out.folded and out.json.
class HostTest : public testing::Test
{
protected:
    Environment With(const Environment &settings) const;
    void Run(const std::string &scenario, const Environment &settings = {});

    Stacks stacks() const { return Stacks(folder_ / "out.folded"); }
    Report report() const { return Report(folder_ / "out.json"); }

    // Runs the pmcsdk tool, which the test must have among its data. Fails the test if that fails.
    Outcome Tool(Command arguments) const;

    // One event's stacks, as `pmcsdk report` gives them for these logs and filters.
    Stacks View(const std::string &event, Command arguments = {"out.pmclog"}) const;

    // The sum of what the host printed as "NAME VALUE".
    double Fact(const std::string &name) const;

    Folder folder_;
    Outcome outcome_;
    std::string host_ = "tests/hosts/host";
    Environment defaults_ = {{"PMCSDK_OUTPUT", "out.folded,out.json"}, {"PMCSDK_HZ", "1000"}};
};

// The same at a high rate, once for each back end.
class HazardTest : public HostTest, public testing::WithParamInterface<const char *>
{
protected:
    void SetUp() override;
    bool OnPerf() const { return std::string(GetParam()) == "perf"; }
};

#define ON_BOTH_BACK_ENDS(suite)                                                                   \
    class suite : public HazardTest                                                                \
    {                                                                                              \
    };                                                                                             \
    INSTANTIATE_TEST_SUITE_P(On, suite, testing::Values("perf", "timer"),                          \
                             [](const auto &back_end) { return std::string(back_end.param); })
