#include "tests/support/report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace
{

bool Holds(const Stacks::Row &row, const std::string &pattern)
{
    return std::any_of(row.frames.begin(), row.frames.end(),
                       [&](const std::string &frame) { return Matches(frame, pattern); });
}

void AddNested(Record &record, const std::string &outer, const Record &nested)
{
    const std::string prefix = outer + ".";

    for (const auto &[key, number] : nested.numbers)
        record.numbers[prefix + key] = number;
    for (const auto &[key, text] : nested.texts)
        record.texts[prefix + key] = text;
}

Record RecordOf(const nlohmann::json &object)
{
    Record record;

    for (const auto &member : object.items()) {
        if (member.value().is_string())
            record.texts[member.key()] = member.value();
        else if (member.value().is_number())
            record.numbers[member.key()] = member.value().get<double>();
        else if (member.value().is_null())
            record.numbers[member.key()] = std::nullopt;
        else if (member.value().is_object())
            AddNested(record, member.key(), RecordOf(member.value()));
    }
    return record;
}

std::vector<Record> RecordsOf(const nlohmann::json &array)
{
    std::vector<Record> records;

    std::transform(array.begin(), array.end(), std::back_inserter(records), RecordOf);
    return records;
}

} // namespace

Stacks::Stacks(const std::string &path)
{
    EXPECT_TRUE(Exists(path)) << path;
    for (const std::string &line : Split(ReadFile(path), '\n')) {
        const size_t space = line.rfind(' ');
        rows_.push_back({Split(line.substr(0, space), ';'), std::stol(line.substr(space))});
    }
}

long Stacks::Weight(const std::string &pattern) const
{
    long sum = 0;

    for (const Row &row : rows_)
        sum += Holds(row, pattern) ? row.weight : 0;
    return sum;
}

long Stacks::LeafWeight(const std::string &pattern) const
{
    long sum = 0;

    for (const Row &row : rows_)
        sum += Matches(row.frames.back(), pattern) ? row.weight : 0;
    return sum;
}

double Stacks::ShareUnder(const std::string &inner, const std::string &outer) const
{
    long sum = 0;

    for (const Row &row : rows_)
        sum += Holds(row, inner) && Holds(row, outer) ? row.weight : 0;
    return sum != 0 ? static_cast<double>(sum) / static_cast<double>(Weight(inner)) : 0;
}

Report::Report(const std::string &path)
{
    const nlohmann::json json = nlohmann::json::parse(ReadFile(path));

    top = RecordOf(json);
    cpu = RecordOf(json.at("events").at(0));
    for (const std::string warning : json.at("warnings"))
        if (warning.find("POSIX_CPU_TIMERS_TASK_WORK") == std::string::npos) // some ports always do
            warnings.push_back(warning);
    threads = RecordsOf(json.at("threads"));
    functions = RecordsOf(json.at("functions"));
    lines = RecordsOf(json.at("lines"));
    heap_lines = RecordsOf(json.value("heap_lines", nlohmann::json::array()));
    for (const nlohmann::json &scope : json.at("scopes")) {
        std::string joined;

        for (const nlohmann::json &name : scope.at("path"))
            joined += (joined.empty() ? "" : "/") + name.get<std::string>();
        EXPECT_TRUE(scopes.emplace(joined, RecordOf(scope)).second) << "two rows for " << joined;
    }
}

const Record &Report::Thread(const std::string &name) const
{
    for (const Record &thread : threads)
        if (thread.Text("name") == name)
            return thread;
    throw std::out_of_range("no thread " + name);
}

std::vector<std::string> Report::Paths() const
{
    std::vector<std::string> paths;

    paths.reserve(scopes.size());
    for (const auto &scope : scopes)
        paths.push_back(scope.first);
    return paths;
}

std::string RunPprof(const Folder &folder, Command arguments)
{
    arguments.insert(arguments.begin(), {"go", "tool", "pprof"});
    return MustRun(folder, arguments, {{"HOME", folder.path()}}).out;
}

Environment HostTest::With(const Environment &settings) const
{
    Environment environment = settings;

    environment.insert(defaults_.begin(), defaults_.end());
    if (!HasPerf())
        environment.emplace("PMCSDK_BACKEND", "timer"); // which has no fallback to warn of
    return environment;
}

void HostTest::Run(const std::string &scenario, const Environment &settings)
{
    outcome_ = MustRun(folder_, {Built(host_), scenario}, With(settings));
}

Outcome HostTest::Tool(Command arguments) const
{
    arguments.insert(arguments.begin(), Built("src/cli/pmcsdk"));
    return MustRun(folder_, arguments);
}

Stacks HostTest::View(const std::string &event, Command arguments) const
{
    arguments.insert(arguments.begin(), {"report", "-e", event, "-o", "view.folded"});
    Tool(arguments);
    return Stacks(folder_ / "view.folded");
}

double HostTest::Fact(const std::string &name) const
{
    std::optional<double> sum;

    for (const std::string &line : Split(outcome_.out, '\n'))
        if (line.rfind(name + " ", 0) == 0)
            sum = sum.value_or(0) + std::stod(line.substr(name.size()));
    return sum.value();
}

void HazardTest::SetUp()
{
    if (OnPerf()) {
        NEED_PERF();
    }
    defaults_["PMCSDK_BACKEND"] = GetParam();
    defaults_["PMCSDK_HZ"] = "5000";
}
