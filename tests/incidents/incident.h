// Reading `now` from a JSON report.
#pragma once

#include "tests/support/report.h"

struct Activity {
    long tid = 0, holder = 0, count = 1;
    std::string name, state, awaited;
    std::vector<std::string> stack, lines, scopes; // outermost first
    std::vector<double> open_ms;
    std::map<std::string, std::string> labels;
};

struct Now {
    explicit Now(const std::string &path);

    // The first of that name.
    const Activity &operator[](const std::string &name) const;
    std::vector<Activity> In(const std::string &state) const;

    // For each deadlock, the name of its first thread -> how many it has.
    std::map<std::string, size_t> DeadlockSizes() const;

    std::string reason;
    std::vector<Activity> threads, tasks;
    std::vector<std::vector<long>> deadlocks;
};

// A test that runs a scenario of this folder.
class IncidentTest : public HostTest
{
protected:
    void SetUp() override;

    std::string Read(const std::string &name) const { return ReadFile(folder_ / name); }
};

// With every run of white space as one space, so that a sentence is found wherever it was wrapped.
std::string Unwrapped(const std::string &text);
