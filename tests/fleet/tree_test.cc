// The endpoint of a server that is a tree of processes.
#include "tests/fleet/support.h"
#include "tests/log/logs.h"

#include <csignal>
#include <nlohmann/json.hpp>
#include <optional>

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

namespace
{

const std::string kRequests = "pmcsdk_scope_calls_total{scope=\"request\"}";

class Tree : public HostTest
{
protected:
    void Start(const std::string &scenario, Environment settings = {})
    {
        settings["PMCSDK_LISTEN"] = "0";
        settings["ASAN_OPTIONS"] = "detect_leaks=0";
        server_.emplace(folder_, WithErrors({Built("tests/fleet/tree_host"), scenario}),
                        With(settings));
        port_ = PortIn([&] { return server_->Output(); });
    }

    void Say(const std::string &file) const { WriteFile(folder_ / file, ""); }
    bool Await(const std::string &file) const
    {
        return Eventually([&] { return Exists(folder_ / file); });
    }

    double Metric(const std::string &series) const
    {
        return SeriesIn(Get(port_, "/metrics").body)[series];
    }

    bool Reaches(const std::string &series, double value) const
    {
        return Eventually([&] { return Metric(series) == value; });
    }

    Report Parse(const Response &response) const
    {
        WriteFile(folder_ / "answer.json", response.body);
        return Report(folder_ / "answer.json");
    }

    std::optional<Process> server_;
    int port_ = 0;
};

TEST_F(Tree, CountsEveryCallOfEveryProcessOnce)
{
    Start("has_workers");
    ASSERT_TRUE(Await("ready"));
    EXPECT_TRUE(Reaches(kRequests, 7 + 40 + 2 * 50)) << Metric(kRequests);
    ASSERT_TRUE(Reaches("pmcsdk_scope_open_calls{scope=\"idle\"}", 2));

    const Report whole = Parse(Get(port_, "/?format=json"));

    EXPECT_EQ(whole.top["processes"], 1 + 40 + 2);
    EXPECT_EQ(whole.Calls("request"), 147);
    EXPECT_LE(whole.threads.size(), 6U) << "ended processes share their rows";
    EXPECT_THAT(Get(port_, "/?format=folded").body, HasSubstr("serve_on_thread;serve;work"));
    EXPECT_TRUE(Eventually([&] {
        return testing::Value(Get(port_, "/debug/pprof/threads").body,
                              AllOf(HasSubstr("3 threads at"), HasSubstr("be_worker")));
    }));

    Say("go");
    Say("done");
    EXPECT_EQ(server_->Wait().status, 0);
    EXPECT_EQ(report().Calls("request"), 7) << "each process still writes only its own";
    EXPECT_THAT(folder_.Find("out\\..*"), testing::SizeIs(2)) << "and _exit() writes nothing";
}

TEST_F(Tree, GivesAWindowOnlyItsOwnTimeAndKeepsWhatAKilledWorkerSent)
{
    Start("has_workers");
    ASSERT_TRUE(Await("ready") && Reaches(kRequests, 147));
    Client window(port_);

    window.Ask("/?format=json&seconds=1.5");
    ASSERT_TRUE(Reaches("pmcsdk_scope_open_calls{scope=\"idle\"}", 2));
    EXPECT_EQ(Parse(window.Receive()).scopes.count("request"), 0U);

    Say("go");
    ASSERT_TRUE(Reaches("pmcsdk_scope_open_calls{scope=\"idle/served\"}", 2));
    outcome_.out = server_->Output();
    ASSERT_EQ(kill(static_cast<pid_t>(Fact("worker")), SIGKILL), 0);
    EXPECT_TRUE(Reaches("pmcsdk_scope_open_calls{scope=\"idle\"}", 1));
    EXPECT_EQ(Metric(kRequests), 147);
    EXPECT_EQ(Metric("pmcsdk_scope_calls_total{scope=\"idle/request\"}"), 20);
}

TEST_F(Tree, LetsItsWorkersGoOnWhileTheRootIsStopped)
{
    Start("has_workers");
    ASSERT_TRUE(Await("ready") && Reaches(kRequests, 147));
    ASSERT_EQ(kill(server_->pid(), SIGSTOP), 0);
    Say("go");
    usleep(2500000); // after which they send nothing
    ASSERT_EQ(kill(server_->pid(), SIGCONT), 0);
    EXPECT_TRUE(Reaches("pmcsdk_scope_calls_total{scope=\"idle/request\"}", 20));
}

TEST_F(Tree, NamesCodeThatOnlyAWorkerHasLoaded)
{
    Start("has_a_worker_with_a_plugin", {{"PLUGIN", Built("tests/hosts/apple.so")}});
    ASSERT_TRUE(Await("ready"));
    EXPECT_TRUE(Eventually([&] {
        return testing::Value(Get(port_, "/?format=folded").body,
                              HasSubstr("run_plugin_and_stay;run_plugin"));
    }));
}

TEST_F(Tree, HasAWorkersHeapForAsLongAsThatLives)
{
    Start("has_a_worker_with_a_heap", {{"PMCSDK_EVENTS", "heap/period=1/"}});
    ASSERT_TRUE(Reaches("pmcsdk_heap_live_bytes", 100 << 20));
    EXPECT_THAT(Get(port_, "/?format=folded").body, HasSubstr("keep_blocks 104857600"));
    Say("go");
    EXPECT_TRUE(Reaches("pmcsdk_heap_live_bytes", 0));
    EXPECT_EQ(Metric("pmcsdk_heap_allocated_bytes_total"), 100 << 20);
}

TEST_F(Tree, HasEachProcessByItsName)
{
    Start("has_workers");
    ASSERT_TRUE(Await("ready") && Reaches(kRequests, 147));
    const auto whole = nlohmann::json::parse(Get(port_, "/?format=json").body);
    std::map<std::string, int> threads;

    for (const auto &process : whole.at("by_process"))
        threads[process.at("name")] = process.at("threads");
    EXPECT_THAT(threads, ElementsAre(Pair("tree_host", 41), Pair("worker", 4)));
    EXPECT_THAT(Get(port_, "/?format=txt").body, testing::ContainsRegex("PROCESSES.*\nworker "));
}

TEST_F(Tree, PassesNewSettingsToItsWorkers)
{
    Start("changes_its_settings");
    ASSERT_TRUE(Await("ready"));
    Say("go");
    EXPECT_TRUE(Eventually([&] {
        const auto whole = nlohmann::json::parse(Get(port_, "/?format=json").body);
        return testing::Value(whole.value("slow_calls", nlohmann::json()).dump(),
                              HasSubstr("wait_until_done"));
    }));
}

TEST_F(Tree, LendsItsWorkersAWindowsEvents)
{
    Start("changes_its_settings");
    ASSERT_TRUE(Await("ready") && Reaches("pmcsdk_scope_open_calls{scope=\"nap\"}", 1));
    EXPECT_THAT(Get(port_, "/?format=folded&events=wall&seconds=1").body,
                HasSubstr("wait_until_done;usleep"));
    EXPECT_EQ(nlohmann::json::parse(Get(port_, "/?format=json").body).at("events").size(), 1U);
}

TEST_F(Tree, WritesOneSetOfOutputsIfAsked)
{
    Start("has_workers", {{"PMCSDK_TREE", "on"}, {"PMCSDK_OUTPUT", "out.json,out.pmclog"}});
    ASSERT_TRUE(Await("ready") && Reaches(kRequests, 147));
    ASSERT_EQ(kill(server_->pid(), SIGUSR2), 0);
    ASSERT_TRUE(Await("out.json"));
    EXPECT_EQ(report().Calls("request"), 147);

    Say("go");
    Say("done");
    EXPECT_EQ(server_->Wait().status, 0);
    EXPECT_EQ(report().Calls("idle/request"), 20);
    EXPECT_THAT(folder_.Find("out\\..*"), testing::SizeIs(2));

    const Report logged = ReadLog(ReadFile(folder_ / "out.pmclog")).Json();

    EXPECT_EQ(logged.Calls("request"), 147);
    EXPECT_EQ(logged.Calls("idle/request"), 20);
    EXPECT_EQ(logged.top["processes"], 43);
}

class Daemon : public Tree, public testing::WithParamInterface<const char *>
{
protected:
    // The daemon has left our process group, so ~Process() cannot kill it.
    void TearDown() override
    {
        Say("done");
        EXPECT_TRUE(Await("ended"));
    }
};

TEST_P(Daemon, KeepsItsEndpoint)
{
    Start(GetParam());
    Say("go");
    EXPECT_EQ(server_->Wait().status, 0);
    ASSERT_TRUE(Await("ready"));
    ASSERT_TRUE(Eventually([&] { return Accepts(port_); }));
    EXPECT_TRUE(Reaches(kRequests, 6)) << Metric(kRequests);
}

TEST_P(Daemon, WritesTheTreesOutputs)
{
    Start(GetParam(), {{"PMCSDK_TREE", "on"}, {"PMCSDK_OUTPUT", "out.%p.json"}});
    Say("go");
    EXPECT_EQ(server_->Wait().status, 0);
    ASSERT_TRUE(Await("ready") && Eventually([&] { return Accepts(port_); }));
    Say("done");
    EXPECT_TRUE(Eventually([&] {
        double calls = 0;

        for (const std::string &path : folder_.Find("out\\..*json"))
            calls += Report(path).scopes.count("request") != 0 ? Report(path).Calls("request") : 0;
        return calls == 6;
    }));
}

INSTANTIATE_TEST_SUITE_P(That, Daemon, testing::Values("calls_daemon", "forks_twice"),
                         [](const auto &scenario) { return std::string(scenario.param); });

} // namespace
