// Rendering to a callback, windows, and the files of PMCSDK_INTERVAL.
#include "tests/fleet/support.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <nlohmann/json.hpp>
#include <sys/stat.h>
#include <thread>
#include <unistd.h>

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;
using testing::StartsWith;

namespace
{

// What must add up exactly.
std::map<std::string, double> SumsOf(const std::vector<Report> &reports)
{
    std::map<std::string, double> sums;

    for (const Report &report : reports) {
        sums["duration"] += report.top["duration_ns"];
        for (const char *key : {"samples", "sampled", "truncated"})
            sums[key] += report.cpu[key];
        for (const auto &[path, scope] : report.scopes)
            sums["calls of " + path] += scope["calls"];
        for (const Record &function : report.functions)
            if (function.Text("name") != "[unsampled]" && function["self_ns"] != 0)
                sums["weight of " + function.Text("name")] += function["self_ns"];
    }
    return sums;
}

// Scopes and samples come from it while windows begin and end.
class Busy
{
public:
    ~Busy()
    {
        must_end_ = true;
        thread_.join();
    }

private:
    std::atomic<bool> must_end_ = false;
    std::thread thread_ = std::thread([this] {
        while (!must_end_)
            Call("busy", 1, 0.3);
    });
};

using Rendering = InProcessTest;

TEST_F(Rendering, GivesEveryFormat)
{
    Start();
    Call("one", 3, 10);
    pmcsdk_stop();
    ASSERT_EQ(pmcsdk_dump("out.folded"), 0);
    EXPECT_EQ(Render("folded"), ReadFile("out.folded"));
    EXPECT_THAT(Render("TXT"), StartsWith("pmcsdk "));
    EXPECT_THAT(Render(".pb.gz"), StartsWith("\x1f\x8b"));
    EXPECT_THAT(Render("html"), HasSubstr("</html>"));
    EXPECT_THAT(Render("trace.json"), HasSubstr("\"traceEvents\""));
    EXPECT_THAT(Render("pmclog").substr(0, 8), HasSubstr("PMC"));
    EXPECT_EQ(Parse(Render("json")).Calls("one"), 3);
}

TEST_F(Rendering, RefusesBadInputWithoutCallingTheSink)
{
    pmcsdk_sink *const never = [](void *, const void *, size_t) { return ADD_FAILURE(), 0; };
    pmcsdk_window *window = nullptr;

    Start();
    EXPECT_EQ(pmcsdk_render("pdf", never, nullptr), -EINVAL);
    EXPECT_THAT(pmcsdk_last_error(), HasSubstr("'pdf' is not a format; use txt,"));
    EXPECT_EQ(pmcsdk_render(nullptr, never, nullptr), -EINVAL);
    EXPECT_EQ(pmcsdk_render("txt", nullptr, nullptr), -EINVAL);
    EXPECT_EQ(pmcsdk_window_open(nullptr), -EINVAL);
    EXPECT_EQ(pmcsdk_window_render(nullptr, "txt", never, nullptr), -EINVAL);
    pmcsdk_window_close(nullptr);

    ASSERT_EQ(pmcsdk_window_open(&window), 0);
    Call("one", 1);
    EXPECT_EQ(pmcsdk_window_render(window, "metrics", never, nullptr), -EINVAL);
    EXPECT_EQ(Parse(Render("json", window)).Calls("one"), 1);
    pmcsdk_window_close(window);
}

TEST_F(Rendering, CallsTheSinkOnTheCallersThreadWithNoLockHeld)
{
    pmcsdk_sink *const sink = [](void *caller, const void *, size_t) {
        EXPECT_EQ(*static_cast<pid_t *>(caller), gettid());
        std::thread([] { EXPECT_EQ(pmcsdk_dump("out.txt") | pmcsdk_stop(), 0); }).join();
        return -EPIPE;
    };
    pid_t caller = gettid();

    Start();
    EXPECT_EQ(pmcsdk_render("txt", sink, &caller), -EPIPE);
    EXPECT_THAT(pmcsdk_last_error(), HasSubstr("the sink refused"));
    EXPECT_TRUE(Exists("out.txt"));
}

class Windows : public InProcessTest
{
protected:
    void TearDown() override
    {
        InProcessTest::TearDown();
        for (pmcsdk_window *window : windows_)
            pmcsdk_window_close(window);
    }

    pmcsdk_window *Open()
    {
        EXPECT_EQ(pmcsdk_window_open(&windows_.emplace_back()), 0);
        return windows_.back();
    }

    Report Next(pmcsdk_window *window) const { return Parse(Render("json", window)); }

    std::vector<pmcsdk_window *> windows_;
};

TEST_F(Windows, AddUpExactlyToTheWhole)
{
    std::vector<Report> parts;

    Start();
    pmcsdk_window *window = Open();
    pmcsdk_reset(); // so that it begins with the whole
    {
        const Busy busy;
        for (int i = 0; i < 4; i++) {
            Call("main", 5, 4);
            parts.push_back(Next(window));
            EXPECT_EQ(parts.back().Calls("main"), 5);
        }
    }
    pmcsdk_stop();
    parts.push_back(Next(window));
    const Report whole = Parse(Render("json"));
    EXPECT_GT(whole.cpu["samples"], 5);
    EXPECT_EQ(SumsOf(parts), SumsOf({whole}));
    for (size_t i = 1; i < parts.size(); i++) // a double has 256 ns between such times
        EXPECT_NEAR(parts[i].top["start_unix_ns"],
                    parts[i - 1].top["start_unix_ns"] + parts[i - 1].top["duration_ns"], 512);
}

TEST_F(Windows, HoldOnlyTheirOwnPartOfALongWait)
{
    options_.events = "cpu,wall";
    Start();
    std::promise<void> end;
    std::thread blocked([&] {
        pthread_setname_np(pthread_self(), "blocked");
        end.get_future().wait();
    });

    usleep(600000);
    pmcsdk_window *window = Open();
    usleep(100000);
    const auto report = nlohmann::json::parse(Render("json", window));
    double wall_ns = 0;

    end.set_value();
    blocked.join();
    for (const auto &thread : report.at("threads"))
        if (thread.at("name") == "blocked")
            wall_ns = thread.at("sampled").at("wall");
    EXPECT_NEAR(wall_ns, report.at("duration_ns").get<double>(), 300e6);
    EXPECT_GT(wall_ns, 0);
}

TEST_F(Rendering, AStartThatFailsLeavesTheLastProfilesWarnings)
{
    options_.events = "cpu,no_such_pmu/event=1/?";
    Start();
    pmcsdk_stop();
    const auto before = Parse(Render("json")).warnings;

    options_.events = "no-such-event";
    ASSERT_LT(pmcsdk_start(&options_), 0);
    EXPECT_THAT(before, Not(IsEmpty()));
    EXPECT_EQ(Parse(Render("json")).warnings, before);
}

TEST_F(Windows, ThatOverlapAreEachRight)
{
    Start();
    Call("before", 1, 20);
    pmcsdk_window *first = Open();
    Call("first", 2);
    pmcsdk_window *second = Open();
    Call("both", 3, 20);
    const Report of_first = Next(first);
    Call("second", 4);
    const Report of_second = Next(second);

    EXPECT_THAT(of_first.Paths(), ElementsAre("both", "first"));
    EXPECT_THAT(of_second.Paths(), ElementsAre("both", "second"));
    EXPECT_EQ(of_first.Calls("both"), 3);
    EXPECT_EQ(of_second.Calls("both"), 3);
    EXPECT_EQ(of_first.scopes.at("both")["sampled_ns"], of_second.scopes.at("both")["sampled_ns"]);
}

TEST_F(Windows, ShowTheirOwnSlowestCallAndTheirOwnMarks)
{
    Start();
    Call("one", 1, 100);
    pmcsdk_mark("early mark");
    pmcsdk_window *window = Open(), *timeline = Open();
    Call("one", 1);
    pmcsdk_mark("late mark");

    const Record scope = Next(window).scopes.at("one");
    EXPECT_NEAR(scope["max_ns"], scope["total_ns"], 0.04 * scope["total_ns"] + 100); // a bucket
    EXPECT_THAT(Render("trace.json", timeline),
                testing::AllOf(HasSubstr("late mark"), Not(HasSubstr("early mark"))));
}

TEST_F(Windows, HaveTheSlowCallsThatEndedInThemWithAllTheirStacks)
{
    options_.slow = "request>10ms";
    Start();
    Call("request", 3, 15);
    pmcsdk_window *window = nullptr;
    {
        PMC_SCOPE("request");
        Call("early part", 1, 50);
        window = Open();
    }
    const nlohmann::json report = nlohmann::json::parse(Render("json", window));
    ASSERT_THAT(report.at("slow_calls"), SizeIs(1));
    EXPECT_THAT(report["slow_calls"][0].at("stacks").dump(), HasSubstr("Call("));
    EXPECT_THAT(nlohmann::json::parse(Render("json", window)).at("slow_calls"), IsEmpty());
    EXPECT_THAT(Next(window).warnings, IsEmpty());
    EXPECT_EQ(SeriesIn(Render("metrics")).at("pmcsdk_scope_slow_calls_total{scope=\"request\"}"),
              4);
}

TEST_F(Windows, ShowWhatCameAfterAResetOrARestartAndSaySo)
{
    Start();
    Call("one", 5, 2);
    pmcsdk_window *window = Open();
    for (const bool restarts : {false, true}) {
        Call("one", 7);
        EXPECT_EQ(restarts ? pmcsdk_stop() | pmcsdk_start(&options_) : pmcsdk_reset(), 0);
        Call("one", 2);
        const Report report = Next(window);
        EXPECT_EQ(report.Calls("one"), 2);
        EXPECT_THAT(report.warnings, Contains(HasSubstr("reset or restarted during this window")));
    }
    EXPECT_THAT(Next(window).warnings, Not(Contains(HasSubstr("reset"))));
}

// Unless a test shortens them, windows end only at a dump.
class Interval : public InProcessTest
{
protected:
    void Start(const char *outputs)
    {
        options_.output = outputs;
        options_.interval = options_.interval != nullptr ? options_.interval : "1h";
        InProcessTest::Start();
    }

    // In the order of their numbers, which run on through all the tests of this process.
    std::vector<std::string> Files(const std::string &pattern) const
    {
        std::vector<std::string> paths = folder_.Find(pattern);

        std::sort(paths.begin(), paths.end(), [](const auto &a, const auto &b) {
            return strverscmp(a.c_str(), b.c_str()) < 0;
        });
        return paths;
    }

    std::vector<Report> Reports(const std::string &pattern) const
    {
        const std::vector<std::string> paths = Files(pattern);
        return {paths.begin(), paths.end()};
    }

    static void EndWindow(int calls)
    {
        Call("one", calls);
        EXPECT_EQ(pmcsdk_dump(nullptr), 0) << pmcsdk_last_error();
    }
};

TEST_F(Interval, WritesWindowsThatAddUpToTheWholeWithTheLastPartialOne)
{
    options_.interval = "100ms";
    Start("w.%n.json,log.pmclog");
    {
        const Busy busy;
        ASSERT_TRUE(Eventually([&] { return Files("w\\..*").size() >= 3; }));
        EXPECT_EQ(pmcsdk_dump("meanwhile.json"), 0);
    }
    Call("last", 1, 20);
    EXPECT_EQ(pmcsdk_stop(), 0);
    EXPECT_EQ(pmcsdk_dump(nullptr) | pmcsdk_dump("whole.json"), 0);
    EXPECT_EQ(SumsOf(Reports("w\\..*")), SumsOf({Report("whole.json")}));
    EXPECT_THAT(Files("log.*"), ElementsAre(folder_ / "log.pmclog"));
}

TEST_F(Interval, NeverReplacesOneWindowWithAnother)
{
    Start("plain.json,at.%t.json");
    for (int calls = 1; calls <= 3; calls++)
        EndWindow(calls);
    EXPECT_THAT(Files("at\\.[0-9T]+Z(\\.[0-9]+)?\\.json"), SizeIs(3));
    const std::vector<Report> reports = Reports("plain\\.[0-9]+\\.json");
    ASSERT_THAT(reports, SizeIs(3));
    EXPECT_EQ(reports[2].Calls("one"), 3);
}

TEST_F(Interval, KeepsTheLatestAndDeletesOnlyUnchangedFilesOfItsOwn)
{
    WriteFile("w.0.json", "from an earlier run");
    options_.keep = 3;
    Start("w.%n.json,w.%n.txt");
    for (int i = 0; i < 3; i++)
        EndWindow(1);
    const std::vector<std::string> texts = Files(".*txt");
    ASSERT_THAT(texts, SizeIs(3));
    WriteFile(texts[0], "edited in place");
    WriteFile("copy", ReadFile(texts[1]));
    ASSERT_EQ(rename("copy", texts[1].c_str()), 0);
    for (int i = 0; i < 3; i++)
        EndWindow(2);

    EXPECT_TRUE(Exists("w.0.json") && Exists(texts[0]) && Exists(texts[1]));
    EXPECT_FALSE(Exists(texts[2]));
    const std::vector<Report> kept = Reports("w\\.[1-9].*json");
    EXPECT_THAT(kept, SizeIs(3));
    EXPECT_EQ(SumsOf(kept)["calls of one"], 6);
}

TEST_F(Interval, AWindowThatCannotBeWrittenJoinsTheNext)
{
    mkdir("away", 0700);
    Start("away/w.json");
    rmdir("away");
    Call("one", 2);
    EXPECT_EQ(pmcsdk_dump(nullptr), -ENOENT);
    EXPECT_THAT(pmcsdk_last_error(), HasSubstr("the window is kept"));
    ASSERT_EQ(symlink(".", "away"), 0);
    EndWindow(3);
    EXPECT_EQ(SumsOf(Reports("w\\..*"))["calls of one"], 5);
}

TEST_F(Interval, RefusesSettingsThatCannotWork)
{
    const auto failure = [&](const char *interval, size_t keep, const char *output) {
        options_.interval = interval;
        options_.keep = keep;
        options_.output = output;
        return pmcsdk_start(&options_) == -EINVAL ? pmcsdk_last_error() : "no failure";
    };

    EXPECT_THAT(failure("60", 0, ""), HasSubstr("is '60': expected a time with its unit"));
    EXPECT_THAT(failure("1ms", 0, ""), HasSubstr("from 100ms"));
    EXPECT_THAT(failure("1s", 100001, ""), HasSubstr("from 1 to 100000"));
    EXPECT_THAT(failure(nullptr, 3, "a.txt"), HasSubstr("set PMCSDK_INTERVAL or"));
    EXPECT_THAT(failure("1s", 0, " a.pmclog,"), HasSubstr("does not divide a .pmclog"));
}

using IntervalInAHost = HostTest;

TEST_F(IntervalInAHost, GivesAForkedChildItsOwnFilesAndWritesTheLastAtExit)
{
    Process host(folder_, {Built("tests/fleet/host"), "forks"},
                 With({{"PMCSDK_INTERVAL", " 0.1 s "}, {"PMCSDK_OUTPUT", "w.json"}}));
    ASSERT_TRUE(Eventually([&] { return !folder_.Find("w\\.[0-9]+\\.2\\.json").empty(); }));
    WriteFile(folder_ / "done", "");
    outcome_ = host.Wait();

    const std::vector<std::string> paths = folder_.Find("w\\..*");
    EXPECT_TRUE(Exists(folder_ / "w.1.json"));
    EXPECT_EQ(SumsOf({paths.begin(), paths.end()})["calls of work"], Fact("calls"));
}

} // namespace
