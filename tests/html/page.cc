#include "tests/html/page.h"

#include <sstream>

namespace
{

constexpr int kRowHeight = 19;

std::string Quoted(const std::string &text)
{
    return "String.raw`" + text + "`";
}

// Expressions for the elements that are shown, and for the text of one called e.
std::string Shown(const std::string &selector)
{
    return "[...document.querySelectorAll(" + Quoted(selector) + ")].filter(e => " +
           "e.checkVisibility({visibilityProperty: true}))";
}

const std::string kText = R"(e.innerText.replace(/\s+/g, " ").trim())";

// One for all tests, since it takes longer to start than they take to run.
class SharedBrowser : public testing::Environment
{
public:
    void TearDown() override { browser.reset(); }

    std::unique_ptr<Browser> browser;
};

auto *const shared =
    static_cast<SharedBrowser *>(testing::AddGlobalTestEnvironment(new SharedBrowser));

} // namespace

Browser &PageTest::browser()
{
    if (shared->browser == nullptr)
        shared->browser = std::make_unique<Browser>();
    return *shared->browser;
}

void PageTest::SetUp()
{
    browser().Resize(1280, 900);
    browser().Prefer("light", false);
}

void PageTest::TearDown()
{
    CheckConduct();
}

void PageTest::CheckConduct() const
{
    if (path_.empty())
        return;
    browser().Evaluate("0"); // for the events that are on their way
    EXPECT_THAT(browser().requests(),
                testing::AllOf(testing::Not(testing::IsEmpty()), testing::Each("file://" + path_)));
    EXPECT_THAT(browser().problems(), testing::IsEmpty());
}

void PageTest::Open(const std::string &page)
{
    CheckConduct();
    path_ = folder_ / (std::to_string(++pages_) + ".html");
    WriteFile(path_, page);
    browser().Open(path_);
}

Texts PageTest::TextsOf(const std::string &selector)
{
    std::istringstream lines(
        browser().Evaluate(Shown(selector) + ".map(e => " + kText + " + '\\n').join('')"));
    Texts texts;

    for (std::string line; std::getline(lines, line);)
        texts.push_back(line);
    return texts;
}

std::string PageTest::TextOf(const std::string &selector)
{
    const Texts texts = TextsOf(selector);
    return texts.empty() ? "" : texts[0];
}

std::string PageTest::Card(const std::string &title)
{
    return "section[aria-label='" + title + "'] ";
}

Texts PageTest::Column(const std::string &card, const std::string &heading)
{
    const std::string table = Card(card) + "> header + .table > * > table > ";
    const Texts headings = TextsOf(table + "thead th");

    for (size_t i = 0; i < headings.size(); i++)
        if (headings[i] == heading)
            return TextsOf(table + "tbody > :not(.detail) > :nth-child(" + std::to_string(i + 1) +
                           ")");
    return {"no such column"};
}

std::string PageTest::Tile(const std::string &label)
{
    for (const std::string &tile : TextsOf(".tiles > div"))
        if (tile.rfind(label + " ", 0) == 0)
            return tile.substr(label.size() + 1);
    return "no such tile";
}

void PageTest::Click(const std::string &selector, const std::string &text)
{
    std::istringstream middle(browser().Evaluate(
        "{ const e = " + Shown(selector) + ".find(e => " + kText + ".startsWith(" + Quoted(text) +
        ")); e.scrollIntoView({block: 'center'}); const r = e.getBoundingClientRect();"
        "`${r.x + r.width / 2} ${r.y + r.height / 2}` }"));
    Point point = {};

    middle >> point.x >> point.y;
    browser().Click(point);
}

// With the keys, since the list that a click opens is no part of the page.
void PageTest::Choose(const std::string &filter, const std::string &option)
{
    const int steps = std::stoi(browser().Evaluate(
        "{ const e = document.querySelector('select[name=" + filter + "]'); e.focus();" +
        "[...e.options].find(o => o.text === " + Quoted(option) + ").index - e.selectedIndex }"));

    Press(Texts(static_cast<size_t>(std::abs(steps)), steps > 0 ? "ArrowDown" : "ArrowUp"));
    if (filter == "label" || filter == "fold")
        Press({"Tab"});
}

void PageTest::Press(const Texts &keys)
{
    for (const std::string &key : keys)
        browser().Press(key);
}

void PageTest::Search(const std::string &text)
{
    Press({"/"});
    browser().Type(text);
}

Point PageTest::Frame(double across, int depth)
{
    std::istringstream box(browser().Evaluate(
        "{ const e = document.querySelector('canvas'); e.scrollIntoView({block: 'nearest'});"
        "const r = e.getBoundingClientRect(); `${r.x} ${r.y} ${r.width}` }"));
    double x = 0, y = 0, width = 0;

    box >> x >> y >> width;
    return {x + across * width, y + (depth + 0.5) * kRowHeight};
}

std::string PageTest::NameAt(double across, int depth)
{
    browser().MoveTo(Frame(across, depth));
    return TextOf(".tooltip b");
}

// Above the frame's label.
Rgb PageTest::ColorAt(double across, int depth)
{
    std::istringstream pixel(browser().Evaluate(
        "{ const e = document.querySelector('canvas'); e.getContext('2d').getImageData(e.width * " +
        std::to_string(across) + ", " + std::to_string(depth * kRowHeight + 1) +
        ", 1, 1).data.join(' ') }"));
    Rgb color = {};

    pixel >> color.red >> color.green >> color.blue;
    return color;
}
