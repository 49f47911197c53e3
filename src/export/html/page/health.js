// What was measured, and how well.

import { card, html } from "./dom.js";
import { heapTiles } from "./heap.js";
import { tile } from "./layout.js";
import { isElapsedTime, isOfHeap, isOfThreads, sumOf, weightOf } from "./sums.js";
import { numberColumn, Table } from "./table.js";
import {
    amount,
    baseName,
    count,
    digits,
    duration,
    percent,
    plural,
    quotient,
    UNMEASURED,
} from "./words.js";

/** @param {Counts} counts */
export function samplesIn(counts) {
    return counts.timer_samples + counts.perf_samples;
}

/** @param {Counts} counts */
export function sampledShare({ sampled, total }) {
    return quotient(Math.min(sampled, total ?? 0), total);
}

/** @param {SampledEvent} event */
function wholeShare({ counts, truncated }) {
    return quotient(Math.max(samplesIn(counts) - truncated, 0), samplesIn(counts));
}

/**
 * Two standard errors of a share of one half, the worst case, in points, rounded up.
 * @param {SampledEvent} event
 */
function chanceOf(event) {
    const { counts, period } = event;
    if (isElapsedTime(event) || !isOfThreads(event)) return null; // its samples differ too much in weight
    if (event.caveat !== null) return null;
    if (period === 1) return null; // every event is a sample
    return samplesIn(counts) > 0 ? Math.ceil(1000 / Math.sqrt(samplesIn(counts))) / 10 : null;
}

/** @param {number} points */
function pointsWord(points) {
    return `±${points.toFixed(1)} points`;
}

/**
 * @param {SampledEvent} event
 * @param {string} excuse For a rate below the one that was asked.
 */
function rateOf({ measures, unit, period, counts }, excuse = "") {
    const each = quotient(counts.sampled, samplesIn(counts));
    if (!each) return period > 0 ? `one is taken per ${amount(period, unit)}` : "none was taken";
    if (measures !== "cpu_time") return `one per ${amount(each, unit)}`;
    const capped = period > 0 && each > period * 1.05;
    return `at ${count(1e9 / each)} Hz${capped ? ` (${count(1e9 / period)} asked${excuse})` : ""}`;
}

/** @param {ProfileData} profile */
export function originOf({ pid, process_count, start_utc }) {
    const who =
        process_count > 1
            ? `${count(process_count)} processes, the busiest pid ${pid}`
            : `pid ${pid}`;
    return `${who} · ${start_utc} UTC`;
}

/** @param {SampledEvent} event */
function eventTiles(event) {
    const { counts, name, unit } = event;
    const share = sampledShare(counts);
    const whole = wholeShare(event);
    const of = share === null ? "the total is unknown" : `of ${amount(counts.total, unit)} ${name}`;
    const samples = tile("Samples", count(samplesIn(counts)), rateOf(event));
    const stacks = tile(
        "Whole stacks",
        percent(whole),
        `${count(event.truncated)} cut short`,
        whole !== null && whole < 0.9,
    );
    if (isOfHeap(event)) return [...heapTiles(event), samples, stacks];
    if (!isOfThreads(event))
        return [
            tile("Waited", duration(counts.sampled), "for locks, shown at their holders"),
            samples,
            stacks,
        ];
    return [
        samples,
        tile("Sampled", percent(share), of, share !== null && share < 0.9),
        stacks,
        tile("Dropped", count(counts.dropped), "samples", counts.dropped > 0),
        chanceTile(event),
    ];
}

/** @param {SampledEvent} event */
function chanceTile(event) {
    const chance = chanceOf(event);
    return (
        event.period !== 1 &&
        isOfThreads(event) &&
        !isElapsedTime(event) &&
        tile(
            "Chance",
            chance === null ? UNMEASURED : `±${chance.toFixed(1)}`,
            event.caveat === null ? "points in a share" : "unknown: timers alone",
            event.caveat !== null,
        )
    );
}

/**
 * The figures at the top while a filter is set. The health card keeps those of the whole.
 * @param {SampledEvent} event
 * @param {Stack[]} stacks
 * @param {number} ns
 */
export function partTiles(event, stacks, ns) {
    const sampled = weightOf(stacks);
    const samples = Math.round(sumOf(stacks, (stack) => stack.samples));
    const part = {
        ...event,
        counts: { ...event.counts, sampled, timer_samples: samples, perf_samples: 0 },
        objects: sumOf(stacks, (stack) => stack.objects),
        variance: sumOf(stacks, (stack) => stack.variance),
    };
    const cores = event.measures === "cpu_time" && ns > 0 ? `${digits(sampled / ns)} cores` : "";
    return [
        tile("Duration", duration(ns), ""),
        tile("Selected", percent(quotient(sampled, event.counts.sampled)), `of all ${event.name}`),
        ...(isOfHeap(event)
            ? heapTiles(part)
            : [tile(event.name, amount(sampled, event.unit), cores)]),
        tile("Samples", count(samples), rateOf(part)),
        chanceTile(part),
    ];
}

/**
 * The figures at the top of the page.
 * @param {ProfileData} profile
 * @param {SampledEvent | undefined} event
 */
export function summaryTiles({ duration_ns, cpu_ns, cost_ns, reports_ns, threads }, event) {
    const cores = quotient(cpu_ns || null, duration_ns);
    const threadCount = threads.reduce((sum, thread) => sum + thread.count, 0);
    return [
        tile(
            "Duration",
            duration(duration_ns),
            threadCount > 0 ? plural(threadCount, "thread") : "",
        ),
        tile("CPU time", duration(cpu_ns || null), cores === null ? "" : `${digits(cores)} cores`),
        ...(event ? eventTiles(event) : []),
        event
            ? tile(
                  "Profiler",
                  duration(cost_ns || null),
                  reports_ns > 0
                      ? `and ${duration(reports_ns)} for reports`
                      : "threads, handlers, scopes",
              )
            : null,
    ];
}

/**
 * @param {ProfileData} profile
 * @param {string} prefix
 */
export function notices({ filter, warnings, events, missing }, prefix = "") {
    /**
     * @param {"Filter" | "Warning" | "Missing"} kind
     * @param {string} text
     */
    const notice = (kind, text) =>
        html("p", `notice ${kind.toLowerCase()}`, html("b", "", kind), ` ${prefix}${text}`);
    return [
        ...(filter === null ? [] : [notice("Filter", filter)]),
        ...warnings.map((text) => notice("Warning", text)),
        ...events.flatMap(({ caveat }) => (caveat === null ? [] : [notice("Warning", caveat)])),
        ...missing.map(({ module, lacks, cause, remedy }) =>
            notice("Missing", `${lacks} in ${baseName(module)}: ${cause}; ${remedy}`),
        ),
    ];
}

/** @param {SampledEvent} event */
function bySignal(event) {
    return isOfThreads(event) ? event.counts : null;
}

/** @param {{name: string, event: SampledEvent}[]} rows */
export function eventsTable(rows) {
    /** @type {Table<typeof rows[0]>} */
    const table = new Table({});
    const inUnit = (/** @type {number} */ value, /** @type {typeof rows[0]} */ { event }) =>
        amount(value, event.unit);
    return table.show(
        [
            { title: "Event", kind: "name", key: ({ name }) => name },
            numberColumn("Samples", ({ event }) => samplesIn(event.counts), count),
            {
                title: "Rate",
                kind: "text",
                key: ({ event }) => rateOf(event, "; the tick caps timers"),
            },
            numberColumn("By perf", ({ event }) => bySignal(event)?.perf_samples ?? null, count),
            numberColumn("By timer", ({ event }) => bySignal(event)?.timer_samples ?? null, count),
            numberColumn(
                "Total",
                ({ event }) => event.counts.total,
                inUnit,
                "By the kernel's clock or counter",
            ),
            numberColumn("Sampled", ({ event }) => sampledShare(event.counts), percent),
            numberColumn("Whole stacks", ({ event }) => wholeShare(event), percent),
            numberColumn("Dropped", ({ event }) => event.counts.dropped, count),
            numberColumn(
                "Chance",
                ({ event }) => chanceOf(event),
                pointsWord,
                "How far chance alone may move a share",
            ),
        ],
        rows,
    ).element;
}

/** @param {ModuleData[]} modules */
function modulesTable(modules) {
    /** @type {Table<ModuleData>} */
    const table = new Table({ limit: 8 });
    return table.show(
        [
            {
                title: "Module",
                kind: "name",
                key: ({ path }) => baseName(path),
                cell: ({ path }) => html("span", { title: path }, baseName(path)),
            },
            {
                title: "Functions named",
                kind: "text",
                key: (module) => (module.all_named ? "all" : "not all"),
            },
            {
                title: "Lines known",
                kind: "text",
                key: (module) => (module.has_lines ? "yes" : "no"),
            },
            { title: "Build id", kind: "name", key: (module) => module.build_id || null },
        ],
        modules,
    ).element;
}

/** @param {Profile} profile */
export function healthCard({ data, modules, functions }) {
    const withCode = new Set(functions.map((func) => func.module));
    return card(
        "Health",
        [],
        eventsTable(data.events.map((event) => ({ name: event.name, event }))),
        withCode.size > 0 && modulesTable(modules.filter((module) => withCode.has(module))),
    );
}
