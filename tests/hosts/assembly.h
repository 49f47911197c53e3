/* What each port writes for the tests, mostly in assembly, in the testing.c of its folder. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Counts `rounds` down with `junk` in the frame pointer, or in the stack pointer. */
typedef void wild_function(long rounds, uintptr_t junk);

/* Their unwind information is missing or wrong, and their code is no help. */
wild_function undescribed, trusts_junk, claims_a_huge_frame, claims_to_be_a_signal, follows_junk,
    runs_on_junk;

/* A wild_function that can be copied anywhere. It has no mode in its address. */
extern const unsigned char generated_code[], generated_code_end[];

/* These call `callee(rounds)` from a frame that they have realigned, and describe correctly. */
void keeps_its_frame_in_a_register(long rounds, void (*callee)(long));
void saves_its_stack_pointer(long rounds, void (*callee)(long));

/* Runs exactly two instructions a round, and a few more in all. */
void two_instructions(long rounds);

/* Switches on, with 1, or off a SIGTRAP after each instruction. False if the CPU cannot. */
bool step_by_step(int on);

/* For a tracer whose thread `tid` is entering a system call, and then leaving it. */
void cancel_call(int tid);
void set_call_error(int tid, int error);

/* For the ports' use. */
#define ASSEMBLE(name, body)                                                                       \
    __asm__(".pushsection .text\n.balign 4\n.globl " #name "\n.type " #name ", %function\n" #name  \
            ":\n" body ".size " #name ", . - " #name "\n.popsection")
#define ASSEMBLE_AS_DATA(body)                                                                     \
    __asm__(".pushsection .rodata\n.balign 4\n.globl generated_code, generated_code_end\n"         \
            "generated_code:\n" body "generated_code_end:\n.popsection")
#define DESCRIBED(rules, body) ".cfi_startproc\n" rules body ".cfi_endproc\n"
