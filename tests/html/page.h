// A test that opens a page, and uses it as a person would. It fails if the page asks the network
// for anything, throws, or breaks its own security policy.
#pragma once

#include "tests/html/browser.h"
#include "tests/html/sketch.h"

using Texts = std::vector<std::string>;

struct Rgb {
    int red, green, blue;
};

class PageTest : public testing::Test
{
protected:
    void SetUp() override;
    void TearDown() override;

    static Browser &browser();
    void Open(const std::string &page);

    // Selectors are CSS. What is hidden is left out, and white space is one space.
    static Texts TextsOf(const std::string &selector);
    static std::string TextOf(const std::string &selector);
    static std::string Card(const std::string &title);

    // The cells of a card's table under a heading.
    static Texts Column(const std::string &card, const std::string &heading);
    // A figure and the note under it.
    static std::string Tile(const std::string &label);

    // On the first match whose text begins so.
    static void Click(const std::string &selector, const std::string &text = "");
    static void Choose(const std::string &filter, const std::string &option);
    static void Press(const Texts &keys);
    static void Search(const std::string &text); // in the flame graph

    // In the flame graph: `across` is from 0 to 1, and the row "all" has depth 0.
    static Point Frame(double across, int depth);
    static std::string NameAt(double across, int depth); // by its tooltip; "" if there is none
    static Rgb ColorAt(double across, int depth);
    static std::string Selected() { return TextOf(".status b"); }
    static std::string Status() { return TextOf(".status"); }

private:
    void CheckConduct() const;

    Folder folder_;
    std::string path_;
    int pages_ = 0;
};
