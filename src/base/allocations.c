#include "src/base/allocations.h"

THREAD_LOCAL struct heap_thread pmcsdk_inline_heap_thread_1;
struct heap_gate pmcsdk_inline_heap_gate_1 __attribute__((aligned(64)));
