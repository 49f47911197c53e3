// The data that the page is given, and what decode.js makes of it. Null is what was not measured.

// ---- As profile_data.c, now_data.c and diff_json.c write them ----

/**
 * @typedef {"ns" | "count" | "bytes"} Unit
 *
 * @typedef {object} Counts
 * @property {number} timer_samples
 * @property {number} perf_samples
 * @property {number} dropped
 * @property {number} sampled
 * @property {number | null} total
 * @property {string | null} source
 *
 * @typedef {"allocated_bytes" | "live_bytes" | "peak_bytes"} HeapMeasure
 * @typedef {{words: string, bytes: number}} ResidentPart
 *
 * @typedef {object} SampledEvent
 * @property {string} name
 * @property {Unit} unit
 * @property {"occurrences" | "cpu_time" | "elapsed_time" | "lock_waits" | "branches" | HeapMeasure} measures
 * @property {number} period
 * @property {number} truncated
 * @property {number} objects The blocks that its bytes stand for.
 * @property {number} variance Of those bytes, in KiB squared.
 * @property {string | null} caveat Why the error of a share is unknown.
 * @property {Counts} counts
 *
 * @typedef {object} Readings One value for each of the profile's counters and ratios.
 * @property {(number | null)[]} counters
 * @property {number[]} unscaled What was counted, which may be for only part of the time or calls.
 * @property {(number | null)[]} ratios
 *
 * @typedef {object} Times
 * @property {number} calls
 * @property {number} total_ns
 * @property {number} self_ns
 * @property {number} cpu_ns
 *
 * @typedef {object} Latency
 * @property {number} p50_ns
 * @property {number} p90_ns
 * @property {number} p99_ns
 * @property {[ns: number, calls: number][]} buckets
 *
 * @typedef {object} ScopeData
 * @property {string} name
 * @property {number | null} parent
 * @property {Times} times
 * @property {number} abandoned
 * @property {number | null} max_ns
 * @property {Latency | null} latency
 * @property {number | null} slow_threshold_ns
 * @property {number} slow_calls
 * @property {{thread: string, process: string, times: Times}[]} shares
 * @property {Readings} readings
 *
 * @typedef {{name: string, threads: number, cpu_ns: number}} ProcessData All those of one name.
 *
 * @typedef {object} Thread
 * @property {string} name
 * @property {string} process
 * @property {number} tid
 * @property {number} count
 * @property {number | null} cpu_ns
 * @property {Counts[]} counts One for each event.
 * @property {Readings} readings
 *
 * @typedef {object} SlowCallData
 * @property {number} scope
 * @property {string} start_utc To the millisecond.
 * @property {number} total_ns
 * @property {number} cpu_ns
 * @property {string} program
 * @property {number} pid
 * @property {string} thread
 * @property {string} process
 * @property {number} tid
 * @property {boolean} suspended
 * @property {boolean} lacks_scopes
 * @property {boolean} lacks_stacks
 * @property {{scope: number, calls: number, total_ns: number}[]} parts
 * @property {string[]} waits For locks, in words.
 *
 * @typedef {object} ActivityData
 * @property {number} tid
 * @property {number} count
 * @property {"running" | "runnable" | "blocked" | "crashed" | "suspended"} state
 * @property {number} stack_age_ns
 * @property {number | null} holder The activity that it waits for.
 * @property {string | null} waits The same, in words.
 * @property {{name: string, open_ns: number | null}[]} calls
 *
 * @typedef {object} NowData
 * @property {string} utc
 * @property {ActivityData[]} activities
 * @property {number[][]} groups Of activities that are alike.
 * @property {string[][]} deadlocks A heading, and then a sentence for each thread.
 *
 * @typedef {object} AxisData It ends with the profile, and may begin later.
 * @property {number} columns The steps of its time.
 * @property {number} start_unix_ms
 * @property {number} duration_ns
 * @property {{column: number, text: string, level: number | null}[]} points Marks and levels.
 *
 * @typedef {object} ModuleData
 * @property {string} path
 * @property {"library" | "executable" | "kernel" | "mapping"} kind
 * @property {string} build_id
 * @property {boolean} all_named
 * @property {boolean} has_lines
 *
 * @typedef {object} ListingData
 * @property {number} func
 * @property {string} file
 * @property {number} first_line
 * @property {boolean} is_newer Than the profile.
 * @property {string[]} lines
 *
 * @typedef {object} ProfileData
 * @property {string} program
 * @property {number} pid
 * @property {number} process_count
 * @property {string} start_utc
 * @property {number} duration_ns
 * @property {number} cpu_ns
 * @property {number} cost_ns
 * @property {number} reports_ns
 * @property {boolean} is_served By the endpoint.
 * @property {ProcessData[]} by_process
 * @property {string | null} filter
 * @property {boolean} scopes_uncounted
 * @property {boolean} threads_unfiltered
 * @property {string[]} warnings
 * @property {SampledEvent[]} events
 * @property {{name: string, unit: Unit}[]} counters
 * @property {{name: string, is_percentage: boolean}[]} ratios
 * @property {Readings} readings
 * @property {ResidentPart[]} resident
 * @property {ModuleData[]} modules
 * @property {{module: string, lacks: string, cause: string, remedy: string}[]} missing
 * @property {ListingData[]} listings
 * @property {ScopeData[]} scopes
 * @property {Thread[]} threads
 * @property {SlowCallData[]} slow_calls
 * @property {NowData | null} now
 * @property {string | null} incident Its reason.
 * @property {AxisData | null} axis
 * @property {string} packed Functions, locations, data, labels and stacks: see packing.c.
 * @property {string[]} texts What `packed` refers to.
 *
 * @typedef {"within noise" | "grew" | "shrank" | "too few" | "unsure" | "moved"} Verdict
 *
 * @typedef {object} Change
 * @property {number} before
 * @property {number} after
 * @property {number} percent
 * @property {number | null} noise Null if it is new, or timers may have moved it by any amount.
 * @property {Verdict} verdict
 *
 * @typedef {object} ScopeChange
 * @property {string} path
 * @property {(number | null)[]} scopes Its index in each profile.
 * @property {Change} mean
 * @property {Change} cpu
 * @property {Change} p99
 *
 * @typedef {object} EventDiff Its values are those of one run.
 * @property {string} name
 * @property {number[]} events Its index in each profile.
 * @property {number} scale Of all the runs together.
 * @property {number} errors
 * @property {number} drift
 * @property {number} drift_variance
 * @property {number} least_growth
 * @property {number} run_variance
 * @property {number} machine_variance
 * @property {number[]} quanta
 * @property {"same work" | "calls" | "functions"} basis
 * @property {string | null} scale_scope
 * @property {Change} whole
 * @property {{name: string, self: Change, total: Change}[]} functions
 * @property {(number | null)[][]} rows For each function of each profile, its index in `functions`.
 *
 * @typedef {object} DiffData
 * @property {number | null} limit_percent
 * @property {{name: string, measure: string, event: string | null, unit: Unit, change: Change}[]} failures
 * @property {number[]} runs
 * @property {EventDiff[]} events
 * @property {ScopeChange[]} scopes
 *
 * @typedef {{profiles: ProfileData[], diff?: DiffData}} PageData
 */

// ---- With references in place of indices ----

/**
 * @typedef {ModuleData & {name: string}} Module
 * @typedef {{index: number, name: string, label: string, module: Module | null}} Func
 * @typedef {{func: Func, file: string | null, line: number, inlined: boolean, own: boolean}} Frame
 * @typedef {Map<string, string>} Labels
 * @typedef {{module: Module | null, variable: string | null}} Datum
 *
 * @typedef {object} Scope
 * @property {ScopeData} data
 * @property {string} path
 * @property {Scope | null} parent
 * @property {Scope[]} children
 *
 * @typedef {object} Stack Its samples are all in slow calls, or none is.
 * @property {Frame[]} frames Root first; at least one.
 * @property {SampledEvent} event
 * @property {string} thread
 * @property {string} process
 * @property {Scope | null} scope
 * @property {Datum | null} datum
 * @property {number} samples
 * @property {number} weight
 * @property {number} latency Of all its samples, in cycles; 0 if unknown.
 * @property {Labels} labels
 * @property {boolean} slow
 * @property {number} objects This and the rest are 0 unless its event is of the heap.
 * @property {number} variance
 * @property {number} growth Bytes an hour, if it keeps growing.
 * @property {number} meanMs The age of its live blocks.
 * @property {number} oldestMs
 * @property {{column: number, samples: number, weight: number}[]} times Of those that have one.
 *
 * @typedef {{data: ActivityData, stack: Stack}} Activity
 *
 * @typedef {{scope: Scope, calls: number, total_ns: number}} SlowPart
 *
 * @typedef {object} SlowCall
 * @property {SlowCallData} data
 * @property {Scope} scope
 * @property {Labels} labels
 * @property {SlowPart[]} parts
 * @property {Stack[]} stacks
 *
 * @typedef {object} Profile
 * @property {ProfileData} data
 * @property {Module[]} modules
 * @property {Func[]} functions
 * @property {Frame[]} frames
 * @property {Scope[]} scopes
 * @property {Stack[]} stacks
 * @property {SlowCall[]} slowCalls
 * @property {Activity[]} activities
 */

// ---- Between the parts of the page ----

/**
 * @typedef {<T>(items: T[], namesOf: (item: T) => string[]) => T[]} Finder
 * @typedef {Node | string | null | false} Content
 * @typedef {[light: string, dark: string]} Color
 * @typedef {[first: number, last: number]} Span Of the axis's columns.
 * @typedef {[label: string, value: string]} Fact
 * @typedef {{thread: string, process: string}} Owner
 * @typedef {{key: string, value: string | null}} LabelChoice Null is for those without the key.
 * @typedef {import("./call_tree.js").CallNode} CallNode
 *
 * @typedef {object} Lens What a flame graph's widths, colours and words stand for.
 * @property {(stack: Stack) => number} widthOf
 * @property {(node: CallNode) => Color} colorOf
 * @property {(node: CallNode) => Fact[]} factsOf
 * @property {[label: string, color: Color][]} legend
 */
