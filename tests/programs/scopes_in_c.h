/* Uses of PMC_SCOPE whose meaning depends on being compiled as C. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

void named_after_its_function(void);
void leave_in_every_way(int way);
void recurse(int levels);
void ping(int levels);

/* Each of `times` requests is left by longjmp from two scopes deep; then one scope is entered, by a
 * function that is `extra_depth` calls deeper. */
void jump_out(int times, int extra_depth);

void jump_out_of_recursion(void);
void exit_thread_in_scope(void);
void take_turns_on_fibers(int rounds);
void enter_scopes_in_a_handler(int signals);

#ifdef __cplusplus
}
#endif
