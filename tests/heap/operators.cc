// Each operator new and delete. With OUTSIDE, outside.c calls it, as a part of itself or a plugin.
#include <cstdint>
#include <cstdlib>
#include <new>

namespace
{

constexpr std::size_t kBytes = 8192;
constexpr std::align_val_t kAligned{256};

void Check(bool holds)
{
    if (!holds)
        std::abort();
}

void *Used(void *block, std::uintptr_t alignment = 1)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    Check(block != nullptr && reinterpret_cast<std::uintptr_t>(block) % alignment == 0);
    return block;
}

int handler_calls;

void GiveUpAtLast()
{
    if (++handler_calls == 3)
        std::set_new_handler(nullptr);
}

} // namespace

// Each keeps one block of kBytes, and frees three.
#define WAYS(name, make, drop)                                                                     \
    extern "C" [[gnu::noinline]] void via_##name()                                                 \
    {                                                                                              \
        drop(Used(make(kBytes)));                                                                  \
        drop(Used(make(kBytes)), kBytes);                                                          \
        drop(Used(make(kBytes, std::nothrow)), std::nothrow);                                      \
        Used(make(kBytes, std::nothrow));                                                          \
    }                                                                                              \
    extern "C" [[gnu::noinline]] void via_##name##_aligned()                                       \
    {                                                                                              \
        drop(Used(make(kBytes, kAligned, std::nothrow), 256), kAligned, std::nothrow);             \
        drop(Used(make(kBytes, kAligned), 256), kBytes, kAligned);                                 \
        drop(Used(make(kBytes, kAligned, std::nothrow), 256), kAligned);                           \
        Used(make(kBytes, kAligned), 256);                                                         \
    }

WAYS(new, ::operator new, ::operator delete)
WAYS(new_array, ::operator new[], ::operator delete[])

extern "C" void use_every_operator()
{
    via_new();
    via_new_aligned();
    via_new_array();
    via_new_array_aligned();
}

extern "C" void fail_to_allocate()
{
    const volatile std::size_t huge = SIZE_MAX - (1 << 20);

    Check(::operator new(huge, std::nothrow) == nullptr);
    std::set_new_handler(GiveUpAtLast);
    try {
        Used(::operator new[](huge));
    } catch (const std::bad_alloc &) {
        Check(handler_calls == 3);
        return;
    }
    Check(false);
}

#ifndef OUTSIDE
#include "tests/hosts/host.h"

SCENARIO(uses_every_operator)
{
    start_profiler();
    use_every_operator();
}

SCENARIO(fails_in_operator_new)
{
    start_profiler();
    fail_to_allocate();
}
#endif
