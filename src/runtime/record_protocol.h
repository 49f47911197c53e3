/* The variables by which `pmcsdk record` tells the library to start. They are not settings. */
#pragma once

#define RECORD_PID_VARIABLE "PMCSDK_RECORD_PID"
#define RECORD_DIRECTORY_VARIABLE "PMCSDK_RECORD_DIRECTORY"

/* A folder of the tool's. The library makes RECORD_LOADED_MARK in it, and each process that has
 * anything to report keeps its log there, or a link to it, as PID-ANYTHING.pmclog. */
#define RECORD_SPOOL_VARIABLE "PMCSDK_RECORD_SPOOL"
#define RECORD_LOADED_MARK "loaded"
#define RECORD_LOG_EXTENSION ".pmclog"
