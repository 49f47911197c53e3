// What Pyroscope and Parca need of a pprof file, as Google's pprof reads it.
#include "tests/html/sketch.h"
#include "tests/support/report.h"

#include <memory>

extern "C" {
#include "src/export/formats.h"
#include "src/export/label_ration.h"
}

using testing::AllOf;
using testing::HasSubstr;

namespace
{

class Pprof : public testing::Test
{
protected:
    void Sample(const Labels &labels)
    {
        Place place;

        place.labels = labels;
        shop_.Sample({"main"}, 1, place);
    }

    std::string Raw()
    {
        WriteFile(folder_ / "out.pb.gz", Rendered([&](arena *scratch, buffer *out) {
                      pmcsdk_render_pprof(shop_.Finish(), scratch, out);
                  }));
        return RunPprof(folder_, {"-raw", "out.pb.gz"});
    }

    Sketch shop_;
    Folder folder_;
};

TEST_F(Pprof, KeysAreNamesOfPrometheusLabelsAndStayApart)
{
    Sample({{"request-id", "a"}, {"request_id", "b"}, {"2fa", "c"}, {"__name__", "d"}});
    Sample({{"process", "e"}, {"--", "f"}, {"größe", "g"}});
    EXPECT_THAT(Raw(), AllOf(HasSubstr(" request_id_:[a]"), HasSubstr(" request_id:[b]"),
                             HasSubstr(" user_2fa:[c]"), HasSubstr(" user___name__:[d]"),
                             HasSubstr(" user_process:[e]"), HasSubstr(" user___:[f]"),
                             HasSubstr(" gr____e:[g]"), HasSubstr(" process:[shop]")));
}

TEST_F(Pprof, ThePeriodIsOfCpuTimeWhenWallComesFirst)
{
    shop_.events.insert(shop_.events.begin(), shop_.events[0]);
    shop_.events[0].name = "wall";
    shop_.events[0].measure = MEASURES_ELAPSED_TIME;
    Sample({});
    EXPECT_THAT(Raw(), AllOf(HasSubstr("PeriodType: cpu nanoseconds"),
                             HasSubstr("wall/nanoseconds[dflt]")));
}

// How many of so many new values of `key` stay as they are.
int Staying(label_ration &ration, const char *key, int first, int count, uint32_t now_s)
{
    Sketch shop;
    Place place;
    int staying = 0;

    for (int i = first; i < first + count; i++) {
        place.labels = {{key, std::to_string(i)}};
        shop.Sample({"main"}, 1, place);
    }
    shop.Finish();
    pmcsdk_ration_labels(&shop.data, &ration, now_s);
    for (uint32_t i = 0; i < shop.data.stack_count; i++)
        staying += std::string(shop.data.stacks[i].labels.labels[0].value) != OTHER_TEXT;
    return staying;
}

TEST(LabelRation, GivesAKeyOnlySoManyValuesInADay)
{
    const auto ration = std::make_unique<label_ration>();
    const uint32_t day_s = 24 * 3600;

    EXPECT_EQ(Staying(*ration, "id", 0, 150, 1), 150);
    EXPECT_EQ(Staying(*ration, "id", 1000, 150, 2), RATIONED_VALUES - 150);
    EXPECT_EQ(Staying(*ration, "tenant", 1000, 150, 3), 150) << "each key has its own";
    EXPECT_EQ(Staying(*ration, "id", 0, 10, day_s), 10) << "a known value stays";
    EXPECT_EQ(Staying(*ration, "id", 2000, 500, day_s + 10), RATIONED_VALUES - 10);
    EXPECT_EQ(Staying(*ration, "span_id", 0, 500, day_s + 10), 500);
}

} // namespace
