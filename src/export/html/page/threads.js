// The tables of processes and threads.

import { counterColumns, ratioColumns } from "./counters.js";
import { button, card, html } from "./dom.js";
import { sampledShare, samplesIn } from "./health.js";
import { isElapsedTime, isOfThreads } from "./sums.js";
import { numberColumn, shareColumn, Table } from "./table.js";
import { count, duration, percent, quotient } from "./words.js";

/** @typedef {import("./table.js").Column<Thread>} ThreadColumn */

/**
 * None, unless there are processes of several names.
 * @template Row
 * @param {ProfileData} profile
 * @param {(row: Row) => {process: string}} ownerOf
 * @returns {import("./table.js").Column<Row>[]}
 */
export function processColumn(profile, ownerOf) {
    return profile.by_process.length > 1
        ? [{ title: "Process", kind: "text", key: (row) => ownerOf(row).process }]
        : [];
}

/**
 * @param {ProfileData} profile
 * @param {(name: string) => void} onPick
 */
export function processesCard(profile, onPick) {
    /** @type {Table<ProcessData>} */
    const table = new Table({});
    const title = "Keep only processes of this name";
    table.show(
        [
            {
                title: "Process",
                kind: "name",
                key: ({ name }) => name,
                cell: ({ name }) => button(name, { class: "link", title }, () => onPick(name)),
            },
            numberColumn("Threads", ({ threads }) => threads, count),
            numberColumn("CPU", ({ cpu_ns }) => cpu_ns, duration),
            shareColumn("Share", ({ cpu_ns }) => quotient(cpu_ns, profile.cpu_ns)),
        ],
        profile.by_process,
    );
    return card("Processes", [], table.element);
}

/**
 * @param {number} event
 * @returns {ThreadColumn[]}
 */
function samplingColumns(event) {
    const ifTimed =
        (/** @type {(counts: Counts) => number} */ pick) =>
        (/** @type {Thread} */ { cpu_ns, counts }) =>
            cpu_ns === null ? null : pick(counts[event]);
    return [
        numberColumn("Samples", ifTimed(samplesIn), count),
        numberColumn(
            "Sampled",
            ({ counts }) => sampledShare(counts[event]),
            percent,
            "How much of the event the samples stand for",
        ),
        numberColumn(
            "Dropped",
            ifTimed(({ dropped }) => dropped),
            count,
        ),
        { title: "Source", kind: "text", key: ({ counts }) => counts[event].source },
    ];
}

/**
 * @param {number} wall The index of that event.
 * @returns {ThreadColumn[]}
 */
function wallColumns(wall) {
    const wallOf = (/** @type {Thread} */ { counts }) =>
        Math.max(counts[wall].total ?? 0, counts[wall].sampled) || null;
    const offCpu = (/** @type {Thread} */ thread) => {
        const onCpu = quotient(thread.cpu_ns, wallOf(thread));
        return onCpu === null ? null : Math.max(1 - onCpu, 0);
    };
    return [
        numberColumn("Wall", wallOf, duration, "The time for which it was watched"),
        shareColumn("Off CPU", offCpu, "Waiting, or ready to run"),
    ];
}

/**
 * @param {ProfileData} profile
 * @param {(name: string) => void} onPick
 */
export function threadsCard(profile, onPick) {
    /** @type {Table<Thread>} */
    const table = new Table({});
    /** @type {ThreadColumn[]} */
    const columns = [
        {
            title: "Thread",
            kind: "name",
            key: ({ name }) => name,
            cell: ({ name }) =>
                button(name, { class: "link", title: "Keep only threads of this name" }, () =>
                    onPick(name),
                ),
        },
        ...processColumn(profile, (/** @type {Thread} */ thread) => thread),
        numberColumn(
            "TID",
            ({ tid }) => tid,
            (tid, thread) => (tid ? `${tid}` : `${count(thread.count)} ended`),
        ),
    ];
    if (profile.cpu_ns > 0)
        columns.push(
            numberColumn("CPU", ({ cpu_ns }) => cpu_ns, duration),
            shareColumn("Share", ({ cpu_ns }) => quotient(cpu_ns, profile.cpu_ns)),
        );
    const elapsed = profile.events.findIndex(isElapsedTime);
    if (elapsed >= 0) columns.push(...wallColumns(elapsed));
    const caveat =
        profile.threads_unfiltered &&
        html("span", "note", "These are their whole figures, with what the filter left out.");
    const readingsOf = (/** @type {Thread} */ thread) => thread.readings;
    const counters = [...ratioColumns(profile, readingsOf), ...counterColumns(profile, readingsOf)];
    return {
        element: card("Threads", [caveat], table.element),
        /** @param {import("./filters.js").Filters} filters */
        show(filters) {
            const { event } = filters;
            const sampling =
                event && isOfThreads(event) ? samplingColumns(profile.events.indexOf(event)) : [];
            const rows = profile.threads.filter(({ name, process }) =>
                filters.keepsOwner({ thread: name, process }),
            );
            table.show([...columns, ...sampling, ...counters], rows);
        },
    };
}
