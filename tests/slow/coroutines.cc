// A host whose scopes and labels are in the frames of C++20 coroutines, which outlive a call.
#include "tests/hosts/host.h"

#include <coroutine>
#include <cstddef>

namespace
{

// Where the next coroutine's frame goes.
void *room;
constexpr size_t kRoomBytes = 1024;

struct Request {
    struct promise_type {
        static void *operator new(size_t bytes)
        {
            REQUIRE(bytes <= kRoomBytes);
            return room;
        }
        static void operator delete(void * /*frame*/) {}
        Request get_return_object()
        {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() { abort(); }
    };

    std::coroutine_handle<promise_type> handle;
};

extern "C" DISTINCT void after_waking()
{
    PMC_SCOPE("step");
    PMC_LABEL("stage", "late");
    work(40);
}

DISTINCT Request Serve()
{
    PMC_SCOPE("request");
    PMC_LABEL("tenant", "acme");
    co_await std::suspend_always();
    after_waking();
}

// Each turn is at another depth of the stack.
DISTINCT void GiveTurn(pmcsdk_task *task, Request request, int depth)
{
    if (depth != 0)
        return GiveTurn(task, request, depth - 1);
    REQUIRE(pmcsdk_task_resume(task) == 0);
    request.handle.resume();
    REQUIRE(pmcsdk_task_suspend(task) == 0);
}

void ServeIn(void *memory)
{
    pmcsdk_task *task;

    room = memory;
    start_profiler();
    REQUIRE(pmcsdk_task_create(&task, 0) == 0);
    const Request request = Serve();
    GiveTurn(task, request, 20);
    GiveTurn(task, request, 0);
    REQUIRE(request.handle.done() && pmcsdk_task_destroy(task) == 0);
    request.handle.destroy();
    room = nullptr;
}

} // namespace

SCENARIO(resumes_a_coroutine)
{
    alignas(std::max_align_t) static char memory[kRoomBytes];
    ServeIn(memory);
}

// As when a compiler elides the allocation.
SCENARIO(resumes_a_coroutine_on_the_stack)
{
    alignas(std::max_align_t) char memory[kRoomBytes];
    ServeIn(memory);
}
