/* A workload that keeps its own record of its stack. It is built in several styles of code. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct known_call {
    uintptr_t function, return_address;
};

/* The calls in progress, outermost first. Each is added just after its prologue, and removed just
 * before its epilogue. No function is there twice. */
extern volatile struct known_call known_calls[16];
extern volatile unsigned known_call_count;

/* Every function of the workload, and then 0. */
extern void (*const workload_functions[])(void);

void set_up_workload(void);
void run_workload(long round);
