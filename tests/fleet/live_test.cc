// New questions without a restart: pmcsdk_configure(), and windows with their own events or rate.
#include "tests/fleet/support.h"

#include <atomic>
#include <nlohmann/json.hpp>
#include <thread>

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

namespace
{

// Each event's name and period.
std::map<std::string, double> EventsIn(const std::string &json)
{
    const auto report = nlohmann::json::parse(json);
    std::map<std::string, double> events;

    for (const auto &event : report.at("events"))
        events[event.at("name")] = event.at("period").is_null() ? 0 : event["period"].get<double>();
    return events;
}

size_t SlowCalls()
{
    return nlohmann::json::parse(Render("json")).value("slow_calls", nlohmann::json()).size();
}

int Configure(const char *events, int hz = 0, const char *slow = nullptr,
              const char *triggers = nullptr)
{
    pmcsdk_options options = PMCSDK_OPTIONS_INIT;

    options.events = events;
    options.hz = hz;
    options.slow = slow;
    options.triggers = triggers;
    return pmcsdk_configure(&options);
}

// The events that are in force, as a new window has them.
std::map<std::string, double> EventsNow()
{
    pmcsdk_window *window = nullptr;

    EXPECT_EQ(pmcsdk_window_open(&window), 0);
    const std::string json = Render("json", window);

    pmcsdk_window_close(window);
    return EventsIn(json);
}

using Configuring = InProcessTest;

TEST_F(Configuring, KeepsTheDataAndTheOpenCalls)
{
    Start();
    Call("request", 3, 30);
    {
        PMC_SCOPE("session");

        ASSERT_EQ(Configure("cpu,wall", 200), 0) << pmcsdk_last_error();
        Call("request", 2, 30);
    }
    const Report whole = Parse(Render("json"));

    EXPECT_EQ(whole.Calls("request"), 3);
    EXPECT_EQ(whole.Calls("session/request"), 2);
    EXPECT_EQ(whole.Calls("session"), 1);
    EXPECT_GE(whole.cpu["sampled"] + whole.cpu["unsampled"], 150e6);
    EXPECT_LE(whole.cpu["sampled"], whole.threads.at(0)["cpu_ns"] + 20e6)
        << "each sample has its own weight";
    EXPECT_THAT(whole.warnings, testing::Contains(HasSubstr("the events were changed")));
    EXPECT_THAT(EventsNow(), ElementsAre(Pair("cpu", 5e6), Pair("wall", 5e6)));
}

TEST_F(Configuring, BeatsTheEnvironment)
{
    options_.ignore_environment = 0;
    setenv("PMCSDK_HZ", "50", 1);
    Start();
    EXPECT_THAT(EventsNow(), ElementsAre(Pair("cpu", 20e6)));
    EXPECT_EQ(Configure(nullptr, 500), 0);
    unsetenv("PMCSDK_HZ");
    EXPECT_THAT(EventsNow(), ElementsAre(Pair("cpu", 2e6)));
}

TEST_F(Configuring, GivesAndTakesAwaySlowRules)
{
    Start();
    Call("request", 1, 3);
    ASSERT_EQ(Configure(nullptr, 0, "request>1ms"), 0);
    Call("request", 2, 3);
    EXPECT_EQ(SlowCalls(), 2U);
    ASSERT_EQ(Configure(nullptr, 500), 0);
    Call("request", 1, 3);
    EXPECT_EQ(SlowCalls(), 3U) << "a field that is zero stays";
    ASSERT_EQ(Configure(nullptr, 0, ""), 0);
    Call("request", 1, 3);
    EXPECT_EQ(SlowCalls(), 3U);
}

TEST_F(Configuring, ArmsATrigger)
{
    options_.trigger_output = "incident.json";
    Start();
    ASSERT_EQ(Configure(nullptr, 0, nullptr, "stuck>20ms"), 0) << pmcsdk_last_error();
    PMC_SCOPE("stuck");

    EXPECT_TRUE(Eventually([] { return Exists("incident.json"); }));
}

TEST_F(Configuring, ABadRequestChangesNothingAndSaysWhy)
{
    EXPECT_EQ(Configure("wall"), -ENODATA);
    Start();
    EXPECT_EQ(Configure("wall", 200, "request>soon"), -EINVAL);
    EXPECT_THAT(pmcsdk_last_error(), HasSubstr("options.slow"));
    EXPECT_NE(Configure("wall,no-such-event", 200, "request>1ms"), 0);
    EXPECT_THAT(pmcsdk_last_error(), HasSubstr("no-such-event"));

    options_.events = "wall";
    options_.output = "other.txt";
    EXPECT_EQ(pmcsdk_configure(&options_), -EINVAL);
    EXPECT_THAT(pmcsdk_last_error(), HasSubstr("options.output cannot change"));

    Call("request", 1, 3);
    EXPECT_EQ(SlowCalls(), 0U);
    EXPECT_THAT(EventsNow(), ElementsAre(Pair("cpu", 1e6)));
}

TEST_F(Configuring, TakesTheOptionsOfTheStartWithOneChanged)
{
    Start();
    options_.hz = 250;
    EXPECT_EQ(pmcsdk_configure(&options_), 0) << pmcsdk_last_error();
    EXPECT_THAT(EventsNow(), ElementsAre(Pair("cpu", 4e6)));
}

TEST_F(Configuring, LosesNoCallOfThreadsThatComeAndGoMeanwhile)
{
    std::atomic<bool> is_done = false;
    long calls = 0;

    Start();
    std::thread launcher([&] {
        for (; !is_done; calls += 5)
            std::thread([] { Call("request", 5, 0.2); }).join();
    });
    for (int i = 0; i < 40; i++)
        EXPECT_EQ(Configure(i % 2 != 0 ? "cpu" : "wall,mutex", 100 + 20 * i), 0);
    is_done = true;
    launcher.join();
    EXPECT_EQ(Parse(Render("json")).Calls("request"), calls);
}

class Loans : public EndpointTest
{
protected:
    bool HasObserver() const
    {
        return testing::Value(MustRun(folder_, {"sh", "-c", "cat /proc/$PPID/task/*/comm; :"}).out,
                              HasSubstr("pmcsdk-wall"));
    }
};

TEST_F(Loans, GiveTwoWindowsAtOnceEachItsOwnAndLeaveTheTotalsAlone)
{
    Client waits(port_), slower(port_);

    waits.Ask("/?format=json&seconds=1.5&events=wall&hz=200");
    slower.Ask("/?format=json&seconds=1&hz=50");
    ASSERT_TRUE(Eventually([&] { return HasObserver(); }));
    Call("request", 10, 10);
    EXPECT_THAT(EventsIn(slower.Receive().body), ElementsAre(Pair("cpu", testing::_)));

    const std::string window = waits.Receive().body;

    EXPECT_THAT(EventsIn(window), ElementsAre(Pair("wall", 5e6)));
    EXPECT_GT(nlohmann::json::parse(window)["events"][0]["sampled"].get<double>(), 1e9);

    const std::string whole = Render("json");

    EXPECT_THAT(EventsIn(whole), ElementsAre(Pair("cpu", 1e6)));
    EXPECT_EQ(Parse(whole).Calls("request"), 10);
    EXPECT_THAT(Parse(whole).warnings, testing::Each(testing::Not(HasSubstr("changed"))));
    EXPECT_TRUE(Eventually([&] { return !HasObserver(); }));
}

TEST_F(Loans, EndWhenTheClientGoesAway)
{
    {
        Client client(port_);

        client.Ask("/?seconds=300&events=wall");
        ASSERT_TRUE(Eventually([&] { return HasObserver(); }));
    }
    EXPECT_TRUE(Eventually([&] { return !HasObserver(); }));
    EXPECT_THAT(EventsNow(), ElementsAre(Pair("cpu", 1e6)));
}

TEST_F(Loans, OutlastAChangeOfTheServersOwn)
{
    Client client(port_);

    client.Ask("/?format=json&seconds=1&events=wall&hz=100");
    ASSERT_TRUE(Eventually([&] { return HasObserver(); }));
    ASSERT_EQ(Configure(nullptr, 250), 0);
    EXPECT_THAT(EventsIn(client.Receive().body), ElementsAre(Pair("wall", 10e6)));
    EXPECT_TRUE(Eventually([&] { return !HasObserver(); }));
    EXPECT_THAT(EventsNow(), ElementsAre(Pair("cpu", 4e6)));
}

TEST_F(Loans, AreRefusedWithTheCause)
{
    for (const auto &[query, cause] : std::map<std::string, std::string>{
             {"seconds=1&hz=1001", "the limit of 1000"},
             {"seconds=1&hz=fast", "'hz=fast' is refused"},
             {"seconds=1&events=page-faults/period=1/", "an event with terms"},
             {"seconds=1&events=nonsense", "nonsense"},
             {"events=wall", "give 'seconds' too"}}) {
        const Response response = Get(port_, "/?" + query);

        EXPECT_EQ(response.status, 400) << query;
        EXPECT_THAT(response.body, HasSubstr(cause));
    }
}

} // namespace
