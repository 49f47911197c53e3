/* Under `pmcsdk record`, a child that ends before anything has happened to it gives the tool only
 * its name and its CPU time. */
#pragma once

#include <stdbool.h>

/* Once the child's profile has begun. */
void pmcsdk_brief_life_begin(void);

/* As it ends. False if it has more to tell, or the tool cannot be reached. Signal-safe. */
bool pmcsdk_brief_life_report(const char *spool);
