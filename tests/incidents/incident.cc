#include "tests/incidents/incident.h"

#include <nlohmann/json.hpp>
#include <sstream>

namespace
{

Activity ActivityOf(const nlohmann::json &json)
{
    Activity activity;
    const nlohmann::json wait = json.value("waits_for", nlohmann::json());

    activity.tid = json.value("tid", 0L);
    activity.count = json.value("count", 1L);
    activity.name = json.value("name", "");
    activity.state = json.at("state");
    activity.stack = json.at("stack");
    activity.labels = json.at("labels");
    if (!wait.is_null()) {
        activity.awaited = wait.at("kind");
        activity.holder = wait.at("holder").is_null() ? 0 : wait.at("holder").get<long>();
    }
    for (const nlohmann::json &line : json.at("lines"))
        activity.lines.push_back(line.is_null() ? "" : line);
    for (const nlohmann::json &call : json.at("scopes")) {
        activity.scopes.push_back(call.at("name"));
        activity.open_ms.push_back(call.at("open_ns").get<double>() / 1e6);
    }
    return activity;
}

} // namespace

Now::Now(const std::string &path)
{
    const nlohmann::json json = nlohmann::json::parse(ReadFile(path));

    reason = json.at("reason").is_null() ? "" : json.at("reason");
    for (const nlohmann::json &thread : json.at("now").at("threads"))
        threads.push_back(ActivityOf(thread));
    for (const nlohmann::json &task : json.at("now").at("tasks"))
        tasks.push_back(ActivityOf(task));
    deadlocks = json.at("now").at("deadlocks");
}

const Activity &Now::operator[](const std::string &name) const
{
    for (const Activity &thread : threads)
        if (thread.name == name)
            return thread;
    throw std::out_of_range("no thread " + name);
}

std::vector<Activity> Now::In(const std::string &state) const
{
    std::vector<Activity> found;

    std::copy_if(threads.begin(), threads.end(), std::back_inserter(found),
                 [&](const Activity &thread) { return thread.state == state; });
    return found;
}

std::map<std::string, size_t> Now::DeadlockSizes() const
{
    std::map<std::string, size_t> sizes;

    for (const std::vector<long> &cycle : deadlocks)
        for (const Activity &thread : threads)
            if (thread.tid == cycle.at(0))
                sizes[thread.name] += cycle.size();
    return sizes;
}

void IncidentTest::SetUp()
{
    host_ = "tests/incidents/host";
    defaults_ = {{"PMCSDK_OUTPUT", "out.json,out.txt,out.pmclog"},
                 {"PMCSDK_TRIGGER_OUTPUT", "incident.%n.json,incident.%n.txt,incident.%n.pmclog"},
                 {"ASAN_OPTIONS", "detect_leaks=0:handle_segv=0"}};
}

std::string Unwrapped(const std::string &text)
{
    std::istringstream words(text);
    std::string joined;

    for (std::string word; words >> word;)
        joined += word + " ";
    return joined;
}
