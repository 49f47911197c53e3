/* The latest marks that the application has made, in a ring of their own. */
#pragma once

#include "src/capture/sample.h"

enum { MAX_MARK_BYTES = 1023 };

struct mark {
    uint64_t number; /* from 0 at the last reset */
    uint64_t ticks;
    uint64_t tid;
    char thread[THREAD_NAME_BYTES];
    char text[MAX_MARK_BYTES + 1]; /* in the ring, only as long as it needs to be */
};

/* A longer text is cut between characters. The oldest marks make room for it. */
void pmcsdk_marks_add(const char *text);

/* How far one reader has come. All zeros is the beginning. */
struct mark_cursor {
    uint64_t position;
    uint64_t number; /* of the mark that it expects next */
};

/* Copies the next mark, unless it was made after `until_ticks`. Those that the reader was too late
 * for show as a gap in the numbers. */
bool pmcsdk_marks_next(struct mark_cursor *cursor, uint64_t until_ticks, struct mark *mark);

/* How many were made since the last reset; and whether `cursor` is about to lose some. */
uint64_t pmcsdk_marks_count(void);
bool pmcsdk_marks_are_piling_up(const struct mark_cursor *cursor);

void pmcsdk_marks_reset(void);

/* In a forked child, where another thread may have been adding one. */
void pmcsdk_marks_forget(void);
