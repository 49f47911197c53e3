/* The variables by which `pmcsdk record` tells the library to start. They are not settings. */
#pragma once

#include "src/base/util.h"

#define RECORD_PID_VARIABLE "PMCSDK_RECORD_PID"
#define RECORD_DIRECTORY_VARIABLE "PMCSDK_RECORD_DIRECTORY"

/* A folder of the tool's. Each process that has anything to report keeps its log there, or a link
 * to it, as PID-ANYTHING.pmclog. The tool makes the entries below, whose use needs no disk space.
 */
#define RECORD_SPOOL_VARIABLE "PMCSDK_RECORD_SPOOL"
#define RECORD_LOG_EXTENSION ".pmclog"

/* An empty file, dated 1970. The library updates that date, and keeps the file mapped. */
#define RECORD_LOADED_MARK "loaded"

/* A link to a folder on another file system, if there is one, for logs that find this one full. */
#define RECORD_SPARE_SPOOL "spare"

/* A FIFO. A process sends its errno, as a byte, when its log stops being written, and a zero byte
 * if that later catches up. It has a reader for as long as the tool lives. */
#define RECORD_FAILURES "failures"

/* A file. A child that ends before anything was sampled adds a struct brief_life to it, which costs
 * far less than a log. */
#define RECORD_BRIEF_LIVES "brief"

struct brief_life {
    char name[24]; /* so that no record lies across two blocks, of which a full disk takes one */
    uint64_t pid, start_unix_ns, end_unix_ns, cpu_ns, period_ns;
};

/* In place of an errno: it has not started, because its allocations do not reach the library. */
enum { RECORD_HEAP_UNSEEN = 255 };

/* With an endpoint or PMCSDK_TREE: the path of a mailbox that the tool holds open, so that the
 * programs which the command executes are in its tree too. */
#define RECORD_MAILBOX_VARIABLE "PMCSDK_RECORD_MAILBOX"

static inline uint64_t key_of_spool(const char *folder)
{
    return hash_bytes(folder, __builtin_strlen(folder));
}

/* What a process writes at its exit if it has outlived the tool, and no outputs were given. */
#define RECORD_SURVIVOR_OUTPUT "pmcsdk.%p.txt"
