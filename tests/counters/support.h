// What the tests of events and counters share.
#pragma once

#include "tests/support/process.h"

#include <memory>

extern "C" {
#include "src/events/event.h"
}

// Fails the test if the text is refused.
std::unique_ptr<event_list> Parse(const std::string &text);
event ParseOne(const std::string &text);

// The message, or "" if the text is right.
std::string ParseFailure(const std::string &text);

// Whether this machine can count, or sample, all of the events.
bool CanCount(const std::string &events);
bool CanSample(const std::string &events);

// Stands in for /sys while it lives.
class FakeSysfs
{
public:
    enum Machine { kVirtual, kIntel, kIntelHybrid, kArmHybrid };

    explicit FakeSysfs(Machine machine);
    ~FakeSysfs();
    FakeSysfs(const FakeSysfs &) = delete;
    FakeSysfs &operator=(const FakeSysfs &) = delete;

    void Add(const std::string &pmu, const Environment &files);
    const std::string &path() const { return folder_.path(); }

private:
    Folder folder_;
};

// Memory of which each page faults once, when it is first touched.
class FreshPages
{
public:
    explicit FreshPages(size_t count);
    ~FreshPages();
    FreshPages(const FreshPages &) = delete;
    FreshPages &operator=(const FreshPages &) = delete;

    // Touches the next `count` of them, and faults in nothing else.
    void Touch(size_t count);
    uintptr_t Address(size_t page) const { return start_ + page * page_bytes_; }

private:
    size_t page_bytes_, count_, touched_ = 0;
    uintptr_t start_;
};

// Leaves the CPU of its own accord, at least so many times.
void Wait(int times);

// Runs `body` in a forked child, and fails the test if that has failed it.
void InChild(const std::function<void()> &body);

// For a child: gives up root, if it has it.
void BecomeOrdinaryUser();

#define NEED_EVENTS(events) SKIP_UNLESS(CanCount(events), "this machine cannot count " events)
#define NEED_SAMPLES(events) SKIP_UNLESS(CanSample(events), "this machine cannot sample " events)
