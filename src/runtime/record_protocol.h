/* The variables by which `pmcsdk record` tells the library to start. They are not settings. */
#pragma once

#define RECORD_PID_VARIABLE "PMCSDK_RECORD_PID"
#define RECORD_DIRECTORY_VARIABLE "PMCSDK_RECORD_DIRECTORY"

/* A folder of the tool's. The library makes RECORD_LOADED_MARK in it. When no outputs are set, each
 * process leaves PID.txt there, and PID.folded to rank it by. */
#define RECORD_SPOOL_VARIABLE "PMCSDK_RECORD_SPOOL"
#define RECORD_LOADED_MARK "loaded"
