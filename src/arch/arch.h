/* What a port provides, in the `port.h` and `port.c` of its folder. Everything here is signal-safe.
 *
 * Besides the functions that machine.h, calls.h and this file declare, its header defines:
 *
 *   ARCH_REGISTERS, ARCH_PC, ARCH_SP, ARCH_FP   how many registers there are, and three of them
 *   ARCH_RED_ZONE_BYTES                         how much below the stack pointer is still live
 *   ARCH_LIBUNWIND                              the library that unwinds this CPU remotely
 *   arch_syscall()                              a system call that returns -errno
 *   arch_context_offset()                       where an mcontext_t holds a register
 *   arch_came_from_kernel()                     whether a signal followed a system call or fault
 *   arch_thread_pointer()                       an address just above a thread's stack
 *
 * and those of the macros below whose default does not suit it. */
#pragma once

#include "src/base/util.h"

#include <ucontext.h>

/* Tests an address that a port wants to read. */
typedef bool readable_test(uintptr_t address);

#if defined(__x86_64__)
#include "src/arch/x86_64/port.h"
#elif defined(__aarch64__)
#include "src/arch/aarch64/port.h"
#elif defined(__arm__)
#include "src/arch/armhf/port.h"
#elif defined(__powerpc64__)
#include "src/arch/ppc64le/port.h"
#elif defined(__powerpc__)
#include "src/arch/powerpc/port.h"
#elif defined(__i386__)
#include "src/arch/i386/port.h"
#endif

/* The mcontext_t of a ucontext_t. */
#ifndef ARCH_REGISTERS_IN
#define ARCH_REGISTERS_IN(context) (&(context)->uc_mcontext)
#endif

/* The register in which a call leaves its return address. */
#ifndef ARCH_LINK
#define ARCH_LINK ARCH_PC
#endif
#define ARCH_HAS_LINK (ARCH_LINK != ARCH_PC)

/* The code before and after the address that the first function of a fiber of Boost's returns to.
 */
#ifndef ARCH_BEFORE_FIBER_END
#define ARCH_BEFORE_FIBER_END ""
#define ARCH_FIBER_END ""
#endif

/* Whether a frame pointer points at its caller's, with the return address above that. */
#ifndef ARCH_HAS_FRAME_RECORDS
#define ARCH_HAS_FRAME_RECORDS (!ARCH_HAS_LINK)
#endif

/* Notes where the calling function is, and the registers that calls keep. getcontext() costs a
 * system call, musl has none, and that of 32-bit PowerPC describes a frame that is gone. */
#ifndef ARCH_GET_CONTEXT
#define ARCH_GET_CONTEXT(context) getcontext(context)
#endif

/* Another register that some code uses as its frame pointer. */
#ifndef ARCH_FP2
#define ARCH_FP2 ARCH_FP
#endif
#define ARCH_HAS_FP2 (ARCH_FP2 != ARCH_FP)

/* Whether a system call's argument of 64 bits takes an even register and the next. */
#ifndef ARCH_PAIRS_REGISTERS
#define ARCH_PAIRS_REGISTERS 0
#endif

/* libunwind's number for a register. */
#ifndef ARCH_LIBUNWIND_NUMBER
#define ARCH_LIBUNWIND_NUMBER(number) (number)
#endif

/* An opcode of .eh_frame without operands, which libunwind must not see. */
#ifndef ARCH_HIDDEN_CFA_OPCODE
#define ARCH_HIDDEN_CFA_OPCODE 0
#endif

/* The program header of unwind tables in the CPU's own format, for pmcsdk_arch_apply_table(). */
#ifndef ARCH_TABLE_SEGMENT
#define ARCH_TABLE_SEGMENT 0
#endif

/* What the address of every instruction is a multiple of. */
#ifndef ARCH_INSTRUCTION_BYTES
#define ARCH_INSTRUCTION_BYTES 1
#endif

/* 1 if an instruction may begin at any byte, and pmcsdk_arch_execute() always moves to the next. */
#ifndef ARCH_KNOWS_LENGTHS
#define ARCH_KNOWS_LENGTHS 0
#endif

/* 2 if bit 0 of a code address chooses between two instruction sets. An mcontext_t then has it in
 * the word after the program counter, and ARCH_MODE_IN() picks it out. ARCH_MODE_AFTER() guesses it
 * from the four bytes before the program counter of a thread that is in the kernel. */
#ifndef ARCH_MODES
#define ARCH_MODES 1
#define ARCH_MODE_IN(status) ((status)&0)
#define ARCH_MODE_AFTER(code) ((code)&0)
#endif

/* A return address without its signature. */
#ifndef ARCH_PLAIN_ADDRESS
#define ARCH_PLAIN_ADDRESS(address) (address)
#endif

/* A frame's base is the stack pointer before the call that made it. A function saves its return
 * address in the word below the base plus ARCH_LINKAGE_BYTES. If the place varies, it is searched
 * for, from two words above the base and ARCH_RETURN_REACH_BYTES down. */
#ifndef ARCH_LINKAGE_BYTES
#define ARCH_LINKAGE_BYTES 0
#endif
#ifndef ARCH_RETURN_REACH_BYTES
#define ARCH_RETURN_REACH_BYTES sizeof(uintptr_t)
#endif

/* The most stack that our handler uses. */
#ifndef ARCH_HANDLER_BYTES
#define ARCH_HANDLER_BYTES 1024
#endif

/* The first Linux that has POSIX_CPU_TIMERS_TASK_WORK here, as 100 * major + minor; or 0. */
#ifndef ARCH_TIMER_TASK_WORK_SINCE
#define ARCH_TIMER_TASK_WORK_SINCE 0
#endif

/* The register in which a system call returns its result. */
#ifndef ARCH_RESULT
#define ARCH_RESULT 0
#endif

/* 0 if arch_came_from_kernel() cannot tell that a signal followed a page fault. */
#ifndef ARCH_SEES_FAULTS
#define ARCH_SEES_FAULTS 1
#endif

/* 1 if a breakpoint on data traps after its instruction, and not before. */
#ifndef ARCH_WATCH_IS_LATE
#define ARCH_WATCH_IS_LATE 0
#endif

/* 1 if Linux gets past a breakpoint by a single step, which a pending signal takes into the handler
 * instead. The instruction then hits the breakpoint again, for ever. */
#ifndef ARCH_WATCH_REPEATS
#define ARCH_WATCH_REPEATS 0
#endif

/* How far back from a return address the call is sure to be, with the mode kept. */
enum { ARCH_CALL_BYTES = ARCH_MODES };

static inline uintptr_t arch_call_address(uintptr_t return_address)
{
    return ARCH_PLAIN_ADDRESS(return_address) - ARCH_CALL_BYTES;
}

/* A register of an interrupted thread. The program counter comes with its mode. */
static inline uintptr_t arch_context_register(const ucontext_t *context, int number)
{
    typedef uintptr_t __attribute__((may_alias)) any_word;
    const any_word *word =
        (const any_word *)((const char *)ARCH_REGISTERS_IN(context) + arch_context_offset(number));

    return ARCH_MODES > 1 && number == ARCH_PC ? word[0] | ARCH_MODE_IN(word[1]) : word[0];
}

/* Code that a signal handler returns to. */
struct arch_trampoline {
    const char *code;
    uint8_t code_bytes;
    /* During the first `covered_bytes`, an mcontext_t is so far above the stack pointer. */
    uint8_t covered_bytes;
    uint16_t context_offset;
};

/* Ends with a row of zeros. Where two rows match, the later one holds. */
extern const struct arch_trampoline pmcsdk_arch_trampolines[];

/* Whether pmcsdk_inline_ticks() runs at one rate in every power state, as far as the CPU says. */
bool pmcsdk_arch_ticks_are_steady(void);

/* Only musl needs it, which has no swapcontext(). The ports without it do not link there. */
void pmcsdk_arch_call_on_stack(void (*function)(void), void *top);

#define ARCH_ASSEMBLE(name, body)                                                                  \
    __asm__(".pushsection .text\n.balign 4\n.globl " #name "\n.hidden " #name "\n.type " #name     \
            ", %function\n" #name ":\n" body ".size " #name ", . - " #name "\n.popsection")
