// The small samples do what their comments say.
#include "tests/support/report.h"

using testing::ContainsRegex;

namespace
{

using Samples = HostTest;

TEST_F(Samples, CoroutinesKeepTheirScopesAndLabelsApart)
{
    const std::string text = MustRun(folder_, {Built("samples/coroutines")}, With({})).err;

    EXPECT_THAT(report().Paths(), testing::ElementsAre("request", "request/compute"));
    EXPECT_EQ(report().Calls("request/compute"), 20);
    EXPECT_THAT(text,
                testing::AllOf(ContainsRegex("school +[0-9]"), ContainsRegex("kiosk +[0-9]")));
}

TEST_F(Samples, APreforkingServerHasOneProfile)
{
    MustRun(folder_, {Built("samples/prefork")}, With({{"PMCSDK_TREE", "on"}}));
    EXPECT_EQ(report().Calls("request"), 150);
    EXPECT_EQ(report().top["processes"], 4);
}

} // namespace
