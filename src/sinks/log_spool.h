/* Which file the appended log goes to. Under `pmcsdk record` there is always one, if only for the
 * tool, in the tool's folder: the spool. */
#pragma once

#include "src/settings/outputs.h"
#include "src/sinks/log_file.h"

/* Sets the file's path, or leaves it empty if no log is wanted. `spool` is NULL without the tool.
 * Returns 0 or -errno. */
int pmcsdk_log_choose_file(struct log_file *file, const struct outputs *outputs, const char *spool,
                           struct error *error);

/* For a spooled file whose disk is full. False if it stays where it is. */
bool pmcsdk_log_move_to_spare_spool(struct log_file *file, const char *spool);

/* `code` is the errno of a write, or 0 once the log has caught up. */
void pmcsdk_log_tell_the_tool(const char *spool, unsigned char code);

/* A tool that was killed leaves its folder behind, and no reader on the FIFO there. */
bool pmcsdk_tool_has_gone(const char *spool);

/* False if the tool will not get it. Signal-safe. */
struct brief_life;
bool pmcsdk_log_brief_life(const char *spool, const struct brief_life *life);
