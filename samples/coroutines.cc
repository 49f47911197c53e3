// Scopes and labels in C++20 coroutines. Each coroutine has a task, which whoever resumes it
// switches to. In a library of coroutines, these calls belong where its scheduler calls resume().
#include <pmcsdk/pmcsdk.h>

#include <coroutine>
#include <cstdlib>
#include <deque>

namespace
{

struct Job {
    struct promise_type {
        promise_type() { pmcsdk_task_create(&task, 0); }
        ~promise_type() { pmcsdk_task_destroy(task); }
        promise_type(const promise_type &) = delete;
        promise_type &operator=(const promise_type &) = delete;

        Job get_return_object()
        {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() { std::abort(); }

        pmcsdk_task *task = nullptr;
    };

    std::coroutine_handle<promise_type> handle;
};

void compute()
{
    PMC_SCOPE("compute");
    for (volatile int i = 0; i < 3000000;)
        i = i + 1;
}

// The scope and the label last across each co_await, and no other job is charged to them.
Job serve(const char *tenant)
{
    PMC_SCOPE("request");
    PMC_LABEL("tenant", tenant);
    for (int step = 0; step < 10; step++) {
        compute();
        co_await std::suspend_always();
    }
}

} // namespace

int main()
{
    pmcsdk_start(nullptr);
    for (std::deque<Job> ready = {serve("school"), serve("kiosk")}; !ready.empty();
         ready.pop_front()) {
        const auto handle = ready.front().handle;

        pmcsdk_task_resume(handle.promise().task);
        handle.resume();
        pmcsdk_task_suspend(handle.promise().task);
        if (handle.done())
            handle.destroy();
        else
            ready.push_back({handle});
    }
    return pmcsdk_dump("-");
}
