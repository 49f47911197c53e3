// Headless Chromium, driven as by a user. It is spoken to through pipes, and opens no port.
#pragma once

#include "tests/support/process.h"

#include <functional>
#include <memory>

struct Point {
    double x, y;
};

// Whatever goes wrong throws, which fails the test.
class Browser
{
public:
    Browser();
    ~Browser();
    Browser(const Browser &) = delete;
    Browser &operator=(const Browser &) = delete;

    // Returns when the file has loaded and been drawn.
    void Open(const std::string &path);

    // The same for the page that `leave` leads to.
    void Await(const std::function<void()> &leave);

    // The value of a JavaScript expression, as text. A promise is waited for.
    std::string Evaluate(const std::string &expression);

    void MoveTo(Point point);
    void Click(Point point);
    void Drag(Point from, Point to);
    void Tap(Point point);
    void Type(const std::string &text);
    void Press(const std::string &key); // a character, or a name such as "ArrowDown"

    void Resize(int width, int height);
    void Prefer(const std::string &color_scheme, bool motion);

    // Since the file was opened: the URLs asked for, and exceptions, dialogs and complaints.
    const std::vector<std::string> &requests() const;
    const std::vector<std::string> &problems() const;

private:
    class Connection;
    std::unique_ptr<Connection> connection_;
};
