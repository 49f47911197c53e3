// The HTTP endpoint: what it answers, and that it leaves its host alone.
#include "tests/fleet/support.h"

#include <chrono>
#include <csignal>
#include <fcntl.h>
#include <filesystem>
#include <list>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

namespace
{

const std::string kProfile = "/debug/pprof/profile", kLongest = kProfile + "?seconds=300";

std::vector<std::filesystem::path> Entries(const std::string &folder)
{
    return {std::filesystem::directory_iterator(folder), {}};
}

class Http : public EndpointTest
{
protected:
    // Returns when the server has read all that was sent before.
    void Sync() const
    {
        for (int i = 0; i < 2; i++)
            EXPECT_EQ(Get(port_, "/metrics").status, 200);
    }

    void OpenWindows(int count)
    {
        for (int i = 0; i < count; i++)
            clients_.emplace_back(port_).Ask(kLongest);
        Sync();
    }

    std::list<Client> clients_;
};

TEST_F(Http, ServesTheReportAndTheMetrics)
{
    Call("request", 3);
    Response report = Get(port_, "/"), metrics = Get(port_, "/metrics");

    EXPECT_EQ(report.headers["Content-Type"], "text/html; charset=utf-8");
    EXPECT_THAT(report.body, HasSubstr("</html>"));
    EXPECT_EQ(metrics.headers["Content-Type"], "text/plain; version=0.0.4; charset=utf-8");
    EXPECT_EQ(SeriesIn(metrics.body).at("pmcsdk_scope_calls_total{scope=\"request\"}"), 3);
}

TEST_F(Http, GivesAnyFormatAndTakesAWindowsLengthAsPeopleTypeIt)
{
    Call("request", 3);
    EXPECT_EQ(Parse(Get(port_, "/?format=JSON").body).Calls("request"), 3);
    for (const std::string length : {"0.1", ".1", "100ms", "0.1s", "0.1+s"}) {
        Response response = Get(port_, "/?format=json&seconds=" + length);
        const Report window = Parse(response.body);

        EXPECT_EQ(response.headers["Content-Type"], "application/json");
        EXPECT_GE(window.top["duration_ns"], 0.95e8) << length;
        EXPECT_EQ(window.scopes.count("request"), 0U) << length;
    }
}

TEST_F(Http, ServesWhatTheThreadsAreDoing)
{
    PMC_SCOPE("asking");
    Response threads = Get(port_, "/debug/pprof/threads");

    EXPECT_EQ(threads.headers["Content-Type"], "text/plain; charset=utf-8");
    EXPECT_THAT(threads.body, testing::AllOf(HasSubstr("1 thread at"), HasSubstr("in asking for")));
}

TEST_F(Http, GivesOverlappingWindowsEachTheirOwnWithGosHeaders)
{
    const auto strings_of = [&](const Response &response) {
        WriteFile("window.gz", response.body);
        return MustRun(folder_, {"zcat", "window.gz"}).out;
    };
    Client first(port_), second(port_);

    Call("scope before", 1, 30);
    const auto start = std::chrono::steady_clock::now();
    first.Ask(kProfile + "?seconds=2");
    Sync();
    Call("scope of the first", 1, 30);
    second.Ask(kProfile + "?seconds=1");
    Sync();
    Call("scope of both", 1, 30);
    SKIP_UNLESS(std::chrono::steady_clock::now() - start < std::chrono::seconds(1),
                "this machine is too busy to do the work within the windows");

    Response response = first.Receive();
    EXPECT_EQ(response.headers["Content-Type"], "application/octet-stream");
    EXPECT_EQ(response.headers["Content-Disposition"], "attachment; filename=\"profile\"");
    EXPECT_EQ(response.headers["X-Content-Type-Options"], "nosniff");
    EXPECT_THAT(strings_of(response), AllOf(HasSubstr("of the first"), HasSubstr("of both"),
                                            Not(HasSubstr("scope before"))));
    EXPECT_THAT(strings_of(second.Receive()),
                AllOf(HasSubstr("of both"), Not(HasSubstr("of the first"))));
}

TEST_F(Http, RefusesAsGoDoesAndSaysWhy)
{
    const struct {
        std::string request;
        int status;
        const char *text;
    } cases[] = {
        {"GET " + kProfile + "?seconds=301", 400, "the limit of 300 seconds"},
        {"GET /?seconds=99999999999999999999999", 400, "the limit of 300 seconds"},
        {"GET /?seconds=soon", 400, "'seconds=soon' is refused: expected a time"},
        {"GET /?seconds=-1", 400, "'seconds=-1' is refused"},
        {"GET /?second=1%1b", 400, "'second=1\\x1b' is refused: there is no such parameter"},
        {"GET /?format=pdf", 400, "'format=pdf' is refused: expected html"},
        {"GET " + kProfile + "?format=txt", 400, "and format on /"},
        {"GET " + kProfile + "?debug=1", 400, "'debug=1' is refused"},
        {"GET /metrics?seconds=100", 400, "have no window"},
        {"GET /debug/pprof/goroutine", 404, "Unknown profile"},
        {"GET /debug/pprof/mutex", 404, "add 'mutex' to PMCSDK_EVENTS"},
        {"DELETE /metrics", 405, "use GET"},
    };

    for (const auto &each : cases) {
        Response response = Client(port_).Send(each.request + " HTTP/1.0\r\n\r\n").Receive();

        EXPECT_EQ(response.status, each.status) << each.request;
        EXPECT_EQ(response.headers["X-Go-Pprof"], "1");
        EXPECT_EQ(response.headers["Content-Type"], "text/plain; charset=utf-8");
        EXPECT_THAT(response.body, HasSubstr(each.text));
    }
    EXPECT_NE(Client(port_).Send("not HTTP\r\n\r\n").Receive().status, 200);
    Sync();
}

TEST_F(Http, OnLoopbackAnswersOnlyToNamesThatCannotBeRebound)
{
    for (const char *host : {"localhost:80", "LOCALHOST", "127.0.0.1:6060", "[::1]:6060"})
        EXPECT_EQ(Client(port_).Ask("/metrics", host).Receive().status, 200) << host;
    for (const char *host : {"shop.example", "localhost.example:80", "127.100.100.100.example"})
        EXPECT_EQ(Client(port_).Ask("/metrics", host).Receive().status, 403) << host;
}

TEST_F(Http, RefusesTooManyWindowsAndFreesThoseOfVanishedClients)
{
    OpenWindows(8); // and scrapes go on
    const Response refusal = Get(port_, kLongest);
    EXPECT_EQ(refusal.status, 429);
    EXPECT_THAT(refusal.body, StartsWith("too many requests: 8 profiles"));

    clients_.pop_back();
    Sync();
    EXPECT_EQ(Get(port_, "/").status, 200);
}

TEST_F(Http, IsNotHeldUpByClientsThatSayNothingOrReadNothing)
{
    Client deaf(port_);

    deaf.Ask("/");
    Sync();
    for (int i = 0; i < 100; i++)
        clients_.emplace_back(port_).Send("GET /met");
    Sync();
    EXPECT_EQ(clients_.front().Receive().status, 0) << "the oldest has made room";
    EXPECT_EQ(clients_.back().Send("rics HTTP/1.0\r\n\r\n").Receive().status, 200);
    EXPECT_EQ(pmcsdk_dump("out.txt") | pmcsdk_stop(), 0);
}

TEST_F(Http, StopAnswersThoseWhoWaitAndLeavesNoPortAndNoThread)
{
    OpenWindows(1);
    for (const char *query : {"", "?seconds=0", "?seconds=&debug=0&gc=1"}) // which all mean 30
        clients_.emplace_back(port_).Ask(kProfile + query);
    Sync();
    EXPECT_FALSE(IsFree(port_));
    EXPECT_EQ(pmcsdk_stop(), 0);
    for (Client &client : clients_)
        EXPECT_EQ(client.Receive().status, 503);
    EXPECT_EQ(Entries("/proc/self/task").size(), 1U);

    const std::string again = " localhost:" + std::to_string(port_) + " ";
    options_.listen = again.c_str();
    ASSERT_NO_FATAL_FAILURE(Start());
    Sync();
}

TEST_F(Http, HasNoDescriptorThatTheHostCanCloseOrAChildInherit)
{
    Sync();
    ASSERT_EQ(close_range(3, ~0U, 0), 0);
    Sync();

    int ends[2];
    ASSERT_EQ(pipe(ends), 0);
    const pid_t child = fork();
    if (child == 0)
        _exit(close(ends[1]) + static_cast<int>(read(ends[0], ends, 1)));
    EXPECT_EQ(pmcsdk_stop(), 0);
    EXPECT_TRUE(IsFree(port_));
    close(ends[1]);
    close(ends[0]);
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
}

TEST_F(Http, StepsAsideForUnshareAndComesBackOnTheSamePort)
{
    OpenWindows(1);
    const int result = unshare(CLONE_THREAD); // which fails unless there is one thread
    SKIP_UNLESS(result == 0 || errno != EPERM, "a seccomp filter refuses unshare()");
    EXPECT_EQ(result, 0);
    EXPECT_EQ(clients_.front().Receive().status, 503);
    ASSERT_FALSE(IsFree(port_));
    Sync();
}

TEST_F(Http, BlocksEverySignalAndCountsAsTheProfilersOwnCost)
{
    Sync();
    int found = 0;
    for (const std::filesystem::path &task : Entries("/proc/self/task"))
        if (ReadFile(task / "comm") == "pmcsdk-http\n" && ++found != 0) {
            EXPECT_THAT(ReadFile(task / "status"),
                        HasSubstr(LIBC_IS_MUSL ? "SigBlk:\tfffffffc7ffbfeff"
                                               : "SigBlk:\tfffffffe7ffbfeff"));
        }
    EXPECT_EQ(found, 1);

    const double before_ns = Parse(Render("json")).top["profiler_cpu_ns"];
    usleep(300000); // the service thread looks for strangers meanwhile
    EXPECT_EQ(Get(port_, "/").status, 200);
    const Report report = Parse(Render("json"));
    EXPECT_EQ(report.threads.size(), 1U);
    EXPECT_GT(report.top["profiler_cpu_ns"], before_ns);
}

TEST_F(Http, APortInUseFailsTheStartUnlessAnAncestorHasIt)
{
    NEED_NATIVE_BUILD();
    const std::string host = home_ + "/tests/fleet/host", port = std::to_string(port_);
    const Environment settings = {{"PMCSDK_LISTEN", port}};

    Outcome outcome =
        RunIn(folder_, {host}, settings); // we asked for 0, so it is not ours to pass on
    EXPECT_EQ(outcome.status, 3);
    EXPECT_THAT(outcome.err, HasSubstr("cannot listen on 127.0.0.1:" + port +
                                       ": Address already in use; give PMCSDK_LISTEN another"));
    pmcsdk_stop();
    WriteFile("done", "");
    MustRun(folder_, {host, "runs", host}, settings);
}

TEST_F(Http, AFailedStartKeepsTheLastProfileAndNoPort)
{
    const std::string port = std::to_string(port_);

    Call("request", 3);
    pmcsdk_stop();
    Process rival(folder_, WithErrors({home_ + "/tests/fleet/host", "works"}),
                  {{"PMCSDK_LISTEN", "0"}});
    const std::string taken = std::to_string(PortIn([&] { return rival.Output(); }));
    options_.listen = taken.c_str();
    EXPECT_EQ(pmcsdk_start(&options_), -EADDRINUSE);
    EXPECT_EQ(Parse(Render("json")).Calls("request"), 3);

    const auto before = signal(SIGUSR1, [](int) {});
    options_.listen = port.c_str();
    options_.sample_signal = SIGUSR1;
    EXPECT_EQ(pmcsdk_start(&options_), -EBUSY);
    EXPECT_TRUE(IsFree(port_));
    (void)signal(SIGUSR1, before);
}

TEST_F(Http, DoesNotKeepAProcessAlive)
{
    SKIP_UNLESS(!kSanitized, "LeakSanitizer cannot stop a process whose first thread has ended");
    MustRun(folder_, {home_ + "/tests/fleet/host", "ends_main"},
            {{"PMCSDK_LISTEN", "0"}, {"PMCSDK_OUTPUT", "out.txt"}});
    EXPECT_TRUE(Exists("out.txt"));
}

using Listen = InProcessTest;

TEST_F(Listen, RefusesWhatIsNotAnAddressAndAPort)
{
    for (const char *text : {"http", "65536", "-1", "80x", "127.0.0.1", "127.0.0.1:", "::1:80",
                             "shop.example:80", "1.2.3:80", "[]:80"}) {
        options_.listen = text;
        EXPECT_EQ(pmcsdk_start(&options_), -EINVAL) << text;
        EXPECT_THAT(pmcsdk_last_error(), HasSubstr(std::string("is '") + text + "': expected"));
    }
}

} // namespace
