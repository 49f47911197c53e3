// Prometheus's format.
#include "tests/fleet/support.h"

#include <set>

extern "C" {
#include "src/export/metrics.h"
}

namespace
{

std::string Of(const std::string &family, const std::string &scope, const std::string &more = "")
{
    return "pmcsdk_scope_" + family + "{scope=\"" + scope + "\"" + more + "}";
}

std::string Bucket(const std::string &bound)
{
    return Of("duration_seconds_bucket", "request", ",le=\"" + bound + "\"");
}

class MetricsOfAProfile : public testing::Test
{
protected:
    ~MetricsOfAProfile() override { pmcsdk_metrics_forget(&history_); }

    profile_scope &Add(const std::string &name, uint32_t parent = NO_INDEX)
    {
        profile_scope &scope = scopes_.emplace_back();

        scope.name = names_.insert(name).first->c_str();
        scope.parent = parent;
        scope.times.calls = 1;
        return scope;
    }

    std::map<std::string, double> Scrape()
    {
        const profiler_health health = {};
        profile whole = {};
        arena scratch = {};
        buffer out = {};

        whole.scopes = scopes_.data();
        whole.scope_count = static_cast<uint32_t>(scopes_.size());
        pmcsdk_render_metrics(&whole, &health, PROMETHEUS_TEXT, &history_, &scratch, &out);
        const std::string text = pmcsdk_buffer_string(&out);
        pmcsdk_buffer_free(&out);
        pmcsdk_arena_clear(&scratch);
        return SeriesIn(text);
    }

    std::set<std::string> names_;
    std::vector<profile_scope> scopes_;
    metrics_history history_ = {};
};

using OpenMetrics = InProcessTest;

TEST_F(OpenMetrics, LinksABucketToATraceThatIsInIt)
{
    options_.slow = "request>1us";
    ASSERT_NO_FATAL_FAILURE(Start());
    for (const std::string &trace :
         {std::string("abc"), std::string(121, 'x'), std::string("\n")}) {
        PMC_LABEL("trace_id", trace.c_str());
        Call("request", 1, 1);
    }
    const std::string text = Render("openmetrics");
    const size_t mark = text.find(" # {"), bound = text.rfind("le=\"", mark) + 4;
    const std::string start = " # {trace_id=\"abc\"} ";

    ASSERT_EQ(text.substr(mark, start.size()), start);
    EXPECT_EQ(mark, text.rfind(" # {")) << "the others cannot be exemplars";
    EXPECT_THAT(std::stod(text.substr(mark + start.size())) / std::stod(text.substr(bound)),
                testing::AllOf(testing::Gt(0.39), testing::Le(1)));
    EXPECT_THAT(text, testing::AllOf(testing::HasSubstr("# TYPE pmcsdk_scope_calls counter\n"),
                                     testing::EndsWith("\n# EOF\n")));
    EXPECT_EQ(Render("metrics").find(" # {"), std::string::npos);
}

TEST_F(OpenMetrics, DoNotTakeTheFramesThatTheyLeaveOutForLost)
{
    ASSERT_NO_FATAL_FAILURE(Start());
    while (SeriesIn(Render("metrics")).at("pmcsdk_samples_total{event=\"cpu\"}") == 0)
        for (volatile int left = 3000000; left > 0;)
            left = left - 1;
    EXPECT_THAT(Render("threads"), testing::Not(testing::HasSubstr("lost their frames")));
}

TEST_F(MetricsOfAProfile, HaveFixedBoundsAndCountSlowCalls)
{
    latency_bucket buckets[] = {{40, 1}, {1000, 2}, {1001, 4}, {20000000, 8}, {101 * NS_PER_S, 16}};
    profile_scope &scope = Add("request");

    scope.buckets = buckets;
    scope.bucket_count = COUNT_OF(buckets);
    scope.times = {33, 1500000000, 0, 250};
    scope.slow_threshold_ns = 20 * NS_PER_MS;
    scope.slow_calls = 17;
    Add("other");

    const auto series = Scrape();
    EXPECT_EQ(series.at(Bucket("0.000001")), 3);
    EXPECT_EQ(series.at(Bucket("0.0000025")), 7);
    EXPECT_EQ(series.at(Bucket("0.01")), 7);
    EXPECT_EQ(series.at(Bucket("0.025")), 15);
    EXPECT_EQ(series.at(Bucket("100")), 15);
    EXPECT_EQ(series.at(Bucket("+Inf")), 31);
    EXPECT_EQ(series.at(Of("duration_seconds_count", "request")), 31);
    EXPECT_EQ(series.at(Of("duration_seconds_sum", "request")), 1.5);
    EXPECT_EQ(series.at(Of("calls_total", "request")), 33);
    EXPECT_EQ(series.at(Of("cpu_seconds_total", "request")), 250e-9);
    EXPECT_EQ(series.at(Of("slow_calls_total", "request")), 17);
    EXPECT_EQ(series.at(Of("slow_threshold_seconds", "request")), 0.02);
    EXPECT_EQ(series.count(Of("slow_calls_total", "other")), 0U);
}

TEST_F(MetricsOfAProfile, NeverLetACounterFall)
{
    latency_bucket bucket = {999, 5};
    profile_scope &scope = Add("request");

    scope.buckets = &bucket;
    scope.bucket_count = 1;
    scope.times.total_ns = 5000;
    const auto before = Scrape();
    bucket.ns = 1001;
    scope.times.total_ns = 4999;
    EXPECT_EQ(Scrape(), before);
}

TEST_F(MetricsOfAProfile, BeginAgainForAScopeThatWasFolded)
{
    profile_scope &scope = Add("request");

    scope.times = {1000, 5000, 5000, 5000};
    Scrape();
    scope.times = {2, 10, 10, 10};
    const auto series = Scrape();
    EXPECT_EQ(series.at(Of("calls_total", "request")), 2);
    EXPECT_EQ(series.at(Of("self_seconds_total", "request")), 10e-9);
}

TEST_F(MetricsOfAProfile, EscapeNamesAndMergeThoseThatReadAlike)
{
    Add("a\"b\\c\nd\xff");
    Add("x");
    Add("y", 1);
    Add("x/y");

    const auto series = Scrape();
    EXPECT_EQ(series.at(Of("calls_total", R"(a\"b\\c\\x0ad\\xff)")), 1);
    EXPECT_EQ(series.at(Of("calls_total", "x/y")), 2);
}

TEST_F(MetricsOfAProfile, AreBoundedAndFavourOuterScopesAndEarlierOnes)
{
    Add("a");
    for (int i = 0; i < 1000; i++)
        Add(std::to_string(i), 0);
    Add("z");
    const auto before = Scrape();
    EXPECT_EQ(before.at("pmcsdk_scopes_left_out"), 1002 - MAX_METRIC_SCOPES);
    EXPECT_EQ(before.count(Of("calls_total", "z")), 1U);

    Add("late");
    auto after = Scrape();
    after["pmcsdk_scopes_left_out"]--;
    EXPECT_EQ(after, before);
}

using Metrics = InProcessTest;

TEST_F(Metrics, AgreeWithTheReportAndBeginAgainAtAReset)
{
    options_.memory = 8 << 20;
    Start();
    Call("request", 20, 3);
    pmcsdk_stop();
    const Report report = Parse(Render("json"));
    auto series = SeriesIn(Render("metrics"));

    EXPECT_GT(report.cpu["samples"], 0);
    EXPECT_EQ(series.at("pmcsdk_samples_total{event=\"cpu\"}"), report.cpu["samples"]);
    EXPECT_EQ(series.at("pmcsdk_samples_truncated_total{event=\"cpu\"}"), report.cpu["truncated"]);
    EXPECT_NEAR(series.at("pmcsdk_sampled_seconds_total{event=\"cpu\"}") * 1e9,
                report.cpu["sampled"], 1);
    EXPECT_NEAR(series.at("pmcsdk_unsampled_seconds{event=\"cpu\"}") * 1e9, report.cpu["unsampled"],
                1);
    EXPECT_EQ(series.at(Bucket("0.0025")), 0);
    EXPECT_EQ(series.at(Bucket("+Inf")), 20);
    EXPECT_GT(series.at("pmcsdk_memory_bytes"), 0);
    EXPECT_EQ(series.at("pmcsdk_memory_limit_bytes"), 8 << 20);

    Start();
    Call("request", 2);
    EXPECT_EQ(SeriesIn(Render("metrics")).at(Bucket("+Inf")), 2);
}

TEST_F(Metrics, HaveTheCountersOfScopes)
{
    NEED_PERF();
    options_.scope_counters = "page-faults,task-clock";
    Start();
    Call("request", 4, 1);
    const Record scope = Parse(Render("json")).scopes.at("request");
    const auto series = SeriesIn(Render("metrics"));

    EXPECT_EQ(series.at(Of("events_total", "request", ",event=\"page-faults\"")),
              scope["counters.page-faults"]);
    EXPECT_NEAR(series.at(Of("event_seconds_total", "request", ",event=\"task-clock\"")) * 1e9,
                scope["counters.task-clock"], 1);
}

} // namespace
