// The page as a file. These need no browser, and so run under the sanitizers too.
#include "tests/html/sketch.h"

#include <gmock/gmock.h>

using testing::EndsWith;

namespace
{

// What is between the tags of the last element.
std::string DataOf(const std::string &page)
{
    const std::string tag = R"(<script type="application/json" id="data">)";
    const size_t start = page.find(tag) + tag.size();

    return page.substr(start, page.rfind("</script>") - start);
}

TEST(Html, NoNameCanLeaveTheData)
{
    Sketch shop;

    shop.NameEverything(kHostileName);
    for (const std::string &page : {shop.Page(), shop.DiffTo(shop)}) {
        EXPECT_THAT(DataOf(page), testing::HasSubstr("onerror"));
        EXPECT_EQ(DataOf(page).find_first_of("<\x1b\xff"), std::string::npos);
        EXPECT_THAT(page, EndsWith("</html>\n"));
    }
}

TEST(Html, IsAFunctionOfTheProfileAndCompact)
{
    Sketch first, second;

    first.SampleMany(20000);
    second.SampleMany(20000);
    const std::string page = first.Page();
    EXPECT_TRUE(page == second.Page());
    EXPECT_LT(DataOf(page).size(), 20000U * 102);
}

} // namespace
