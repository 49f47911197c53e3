// Epochs that are made up from a seed, and a plain account of all that an epoch holds.
#pragma once

#include "tests/support/process.h"

#include <memory>
#include <random>

extern "C" {
#include "src/model/merge.h"
}

struct EpochDeleter {
    void operator()(epoch *each) const { pmcsdk_epoch_free(each); }
};
using Epoch = std::unique_ptr<epoch, EpochDeleter>;

// One process's successive seconds. Its threads begin, are renamed and end across them.
class MadeLife
{
public:
    // `variety` is about how many functions, tenants and scopes there are.
    MadeLife(unsigned seed, unsigned variety) : random_(seed), variety_(variety) {}

    Epoch Next(unsigned samples = 60);

private:
    unsigned Below(size_t bound) { return static_cast<unsigned>(random_() % bound); }
    std::string Name(const std::string &kind);
    uint32_t Scope(epoch *to);
    uint32_t Stack(epoch *to, uint32_t event);
    void AddLevel(epoch *to, event_type type, unsigned stacks);
    void AddThreads(epoch *to);
    void AddScopeCalls(epoch *to);
    void AddSlowCall(epoch *to);
    void AddNow(epoch *to);

    std::mt19937 random_;
    unsigned variety_;
    uint64_t now_ns_ = 1800000000 * NS_PER_S, serials_ = 0;
    std::vector<uint64_t> live_;
};

Epoch Merged(const std::vector<const epoch *> &parts);

// Every figure that is not zero, under a key that says what it is of. Keys begin with "stack",
// "level", "scope", "bucket", "share", "thread", "call", "now" or "process".
using Contents = std::map<std::string, uint64_t>;
Contents ContentsOf(const epoch *whole);

// Those of its sums that no fold may change.
Contents SumsOf(const epoch *whole);
