// The HTTP library as it is installed, and the real programs that read from it.
#include "tests/fleet/support.h"
#include "tests/support/installed.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <pwd.h>
#include <unistd.h>

using testing::HasSubstr;

namespace
{

class HttpLibrary : public InstalledTest
{
protected:
    void Compile(const std::string &libraries)
    {
        MustShell("cc -I$PREFIX/include $SOURCES/tests/fleet/host.c " + libraries);
    }

    void ExpectToServe(const std::string &command,
                       const Environment &settings = {{"PMCSDK_LISTEN", "0"}})
    {
        unlink((folder_ / "done").c_str());
        Process host(folder_, {"sh", "-c", "exec 2>&1; " + command}, ShellEnvironment(settings));
        const int port = PortIn([&] { return host.Output(); });

        ASSERT_NE(port, 0);
        EXPECT_THAT(Get(port, "/metrics").body, HasSubstr("pmcsdk_samples_total"));
        WriteFile(folder_ / "done", "");
        outcome_ = host.Wait();
        EXPECT_EQ(outcome_.status, 0) << outcome_.out;
    }
};

TEST_F(HttpLibrary, IsKeptByTheLinkerThoughNothingCallsIt)
{
    Compile("-Wl,--as-needed $(pkg-config --libs pmcsdk-http)");
    MustShell("readelf -d a.out");
    EXPECT_THAT(outcome_.out, HasSubstr("libpmcsdk_http.so.1"));
    ExpectToServe("./a.out works");

    MustShell("rm $PREFIX/lib/*.so*");
    Compile("$(pkg-config --static --libs pmcsdk-http)");
    ExpectToServe("./a.out works");
}

TEST_F(HttpLibrary, IsFoundByCMake)
{
    WriteFile(folder_ / "CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.16)
        project(user C)
        find_package(pmcsdk REQUIRED)
        foreach(kind http http_static)
          add_executable(${kind} $ENV{SOURCES}/tests/fleet/host.c)
          target_link_libraries(${kind} pmcsdk::${kind})
        endforeach())");
    MustShell(
        "cmake -DCMAKE_PREFIX_PATH=$PREFIX . && make && readelf -d http | grep -q pmcsdk_http");
    ExpectToServe("./http works");
    MustShell("rm $PREFIX/lib/*.so*");
    ExpectToServe("./http_static works");
}

TEST_F(HttpLibrary, IsLoadedIfItIsNotLinkedOrElseTheStartSaysWhatToDo)
{
    Compile("$(pkg-config --libs pmcsdk) -Wl,-rpath,$PREFIX/lib");
    ExpectToServe("env -u LD_LIBRARY_PATH ./a.out works");

    outcome_ = Shell("rm $PREFIX/lib/*http* && ./a.out", {{"PMCSDK_LISTEN", "0"}});
    EXPECT_EQ(outcome_.status, 3);
    EXPECT_THAT(outcome_.err, HasSubstr("link with 'pkg-config --libs pmcsdk-http'"));
}

TEST_F(HttpLibrary, IsLoadedByRecordInTheCommandAlone)
{
    for (const char *libraries : {"-DPMCSDK_DISABLE", "$PREFIX/lib/libpmcsdk.a -ldw -lelf -lz"}) {
        Compile(libraries);
        ExpectToServe("env -u LD_LIBRARY_PATH pmcsdk record --listen 0 ./a.out runs ./a.out", {});
        EXPECT_EQ(outcome_.out.find("listening"), outcome_.out.rfind("listening")) << outcome_.out;
    }
}

TEST_F(HttpLibrary, RecordRunsNothingIfThePortIsInUse)
{
    Compile("-DPMCSDK_DISABLE");
    Process first(folder_,
                  WithErrors({prefix_ / "bin/pmcsdk", "record", "--listen=0", "./a.out", "works"}));
    const int port = PortIn([&] { return first.Output(); });

    outcome_ = Shell("pmcsdk record --listen " + std::to_string(port) + " touch ran");
    EXPECT_THAT(outcome_.err, HasSubstr("Address already in use"));
    EXPECT_FALSE(Exists(folder_ / "ran"));
    WriteFile(folder_ / "done", "");
    first.Wait();
}

using Recording = InstalledTest;

TEST_F(Recording, LeavesTheWindowsToEachProcessAndJoinsOnlyTheLog)
{
    MustShell(R"(cc $SOURCES/tests/fleet/host.c $(pkg-config --cflags --libs pmcsdk)
                 (until test -e w.2.json; do sleep 0.02; done; touch done) &
                 pmcsdk record --interval 100ms -o 'w.%n.json,all.pmclog' ./a.out forks
                 pmcsdk report all.pmclog -o out.json)");
    double calls = 0;
    for (const std::string &path : folder_.Find("w\\..*")) {
        const Report window(path);
        calls += window.scopes.count("work") != 0 ? window.Calls("work") : 0;
    }
    EXPECT_EQ(calls, Fact("calls"));
    EXPECT_EQ(report().Calls("work"), Fact("calls"));
}

// ---- Real clients ----

// ./dev unpacks Debian's package into the cache, because installing it would start a service.
std::string OfPrometheus(const std::string &program)
{
    const char *cache = getenv("XDG_CACHE_HOME");
    const std::string path =
        (cache != nullptr ? cache : std::string(getpwuid(getuid())->pw_dir) + "/.cache") +
        "/pmcsdk/prometheus/usr/bin/" + program;

    return Exists(path) ? path : program;
}

struct Bookshop {
    explicit Bookshop(const Folder &folder)
        : server(folder, WithErrors({Built("samples/bookshop_server")}),
                 {{"PMCSDK_LISTEN", "0"},
                  {"PMCSDK_SLOW", "request>20ms"},
                  {"PMCSDK_SCOPE_COUNTERS", HasPerf() ? "page-faults,task-clock" : ""}}),
          port(PortIn([&] { return server.Output(); }))
    {
        EXPECT_TRUE(Eventually([&] {
            for (const std::string &line : Split(server.Output(), '\n'))
                if (Matches(line, "[0-9]+"))
                    shop_port = line;
            return !shop_port.empty();
        }));
    }

    Command Load(const char *seconds) const
    {
        return {Built("samples/bookshop_load"), shop_port, seconds};
    }

    std::string Address() const { return "127.0.0.1:" + std::to_string(port); }

    Process server;
    int port;
    std::string shop_port;
};

class RealClients : public testing::Test
{
protected:
    Folder folder_;
};

TEST_F(RealClients, GooglesPprofFetchesAWindowAndShowsARefusal)
{
    const Bookshop shop(folder_);
    ASSERT_NE(shop.port, 0);
    const Process load(folder_, shop.Load("60"));
    const auto pprof = [&](const std::string &seconds) {
        return RunIn(folder_,
                     {"go", "tool", "pprof", "-top", "-seconds=" + seconds,
                      "http://" + shop.Address() + "/debug/pprof/profile"},
                     {{"HOME", folder_.path()}});
    };

    const Outcome outcome = pprof("1");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(outcome.out, testing::ContainsRegex("Type: cpu\n.* edit_distance"));
    EXPECT_THAT(pprof("301").err, HasSubstr("400 Bad Request - 'seconds=301' is refused"));
}

// What histogram_quantile() should find in the sum of these scrapes.
double P99Of(const std::vector<std::string> &scrapes)
{
    const std::string name = "pmcsdk_scope_duration_seconds_bucket{scope=\"request\",le=\"";
    std::map<double, double> calls = {{0, 0}};

    for (const std::string &scrape : scrapes)
        for (const auto &[series, value] : SeriesIn(scrape))
            if (series.rfind(name, 0) == 0)
                calls[std::stod(series.substr(name.size()))] += value;
    const double rank = 0.99 * calls.rbegin()->second;
    auto above = calls.begin();
    while (above->second < rank)
        ++above;
    const auto below = std::prev(above);
    return below->first +
           (above->first - below->first) * (rank - below->second) / (above->second - below->second);
}

Response AskPrometheus(int port, const std::string &call, const std::string &query)
{
    std::string path = "/api/v1/" + call + "?query=";
    char code[4];

    for (const unsigned char byte : query)
        path.append(code, snprintf(code, sizeof code, "%%%02x", byte));
    return Get(port, path);
}

// NaN until there is an answer.
double Query(int port, const std::string &query)
{
    const Response response = AskPrometheus(port, "query", query);
    const auto rows = response.status == 200
                          ? nlohmann::json::parse(response.body)["data"]["result"]
                          : nlohmann::json::array();
    return rows.empty() ? NAN : std::stod(rows[0]["value"][1].get<std::string>());
}

TEST_F(RealClients, PrometheusAnswersAP99AcrossTwoServersAndFindsExemplars)
{
    const Bookshop first(folder_), second(folder_);
    const Process traced(folder_, WithErrors({Built("tests/fleet/host"), "works"}),
                         {{"PMCSDK_LISTEN", "0"}, {"PMCSDK_SLOW", "work>100us"}});
    const int traced_port = PortIn([&] { return traced.Output(); });

    ASSERT_TRUE(first.port != 0 && second.port != 0);
    WriteFile(
        folder_ / "prometheus.yml",
        "scrape_configs: [{job_name: shops, scrape_interval: 1s, static_configs: [{targets: ['" +
            first.Address() + "', '" + second.Address() +
            "', '127.0.0.1:" + std::to_string(traced_port) + "']}]}]");
    const Process prometheus(
        folder_, WithErrors({OfPrometheus("prometheus"), "--config.file=prometheus.yml",
                             "--enable-feature=exemplar-storage", "--storage.tsdb.path=data",
                             "--web.listen-address=127.0.0.1:0"}));
    std::vector<std::string> scrapes;
    double served = 0;

    for (const Bookshop *shop : {&first, &second}) {
        served += std::stod(MustRun(folder_, shop->Load("0.5")).out);
        WriteFile(folder_ / "scrape", scrapes.emplace_back(Get(shop->port, "/metrics").body));
        const Outcome lint = MustRun(
            folder_, {"sh", "-c", "\"$0\" check metrics <scrape", OfPrometheus("promtool")});
        EXPECT_EQ(lint.out + lint.err, "");
    }

    const int port = PortIn([&] { return prometheus.Output(); }, "msg=\"Listening on\" address=");
    ASSERT_NE(port, 0);
    ASSERT_TRUE(Eventually([&] {
        usleep(100000);
        return Query(port, "sum(pmcsdk_scope_duration_seconds_count{scope='request'})") == served;
    })) << prometheus.Output();
    EXPECT_TRUE(Eventually([&] { return Query(port, "sum(up)") == 3; }));
    EXPECT_TRUE(Eventually([&] {
        return testing::Value(
            AskPrometheus(port, "query_exemplars", "pmcsdk_scope_duration_seconds_bucket").body,
            testing::ContainsRegex(R"("trace_id":"4bf9\\+"2f35")")); // 2.42 keeps the escape
    }));
    scrapes = {Get(first.port, "/metrics").body, Get(second.port, "/metrics").body};
    EXPECT_NEAR(Query(port, "histogram_quantile(0.99, sum by (le) "
                            "(pmcsdk_scope_duration_seconds_bucket{scope='request'}))"),
                P99Of(scrapes), 1e-9);
}

} // namespace
