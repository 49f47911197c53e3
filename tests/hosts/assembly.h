/* What each port writes in assembly for the tests. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef void wild_function(long rounds, uintptr_t junk);

wild_function undescribed, trusts_junk, claims_a_huge_frame, claims_to_be_a_signal, follows_junk,
    runs_on_junk;

/* These call `callee(rounds)` from a frame that no small rule describes. */
void keeps_its_frame_in_rbx(long rounds, void (*callee)(long));
void saves_its_stack_pointer(long rounds, void (*callee)(long));

/* Switches on, with 1, or off a SIGTRAP after each instruction. */
void step_by_step(int on);

/* A wild_function that can be copied anywhere. */
extern const unsigned char generated_code[];
extern const size_t generated_code_bytes;
