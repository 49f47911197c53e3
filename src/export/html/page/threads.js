// The table of threads.

import { counterColumns, ratioColumns } from "./counters.js";
import { button, card } from "./dom.js";
import { sampledShare, samplesIn } from "./health.js";
import { numberColumn, shareColumn, Table } from "./table.js";
import { count, duration, percent } from "./words.js";

/** @typedef {import("./table.js").Column<Thread>} ThreadColumn */

/**
 * @param {number} event
 * @returns {ThreadColumn[]}
 */
function samplingColumns(event) {
    return [
        numberColumn("Samples", ({ counts }) => samplesIn(counts[event]), count),
        numberColumn(
            "Sampled",
            ({ counts }) => sampledShare(counts[event]),
            percent,
            "How much of the event the samples stand for",
        ),
        numberColumn("Dropped", ({ counts }) => counts[event].dropped, count),
        { title: "Source", kind: "text", key: ({ counts }) => counts[event].source },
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
        numberColumn(
            "TID",
            ({ tid }) => tid,
            (tid, thread) => (tid ? `${tid}` : `${count(thread.count)} ended`),
        ),
    ];
    if (profile.cpu_ns > 0)
        columns.push(
            numberColumn("CPU", ({ cpu_ns }) => cpu_ns, duration),
            shareColumn("Share", ({ cpu_ns }) => cpu_ns / profile.cpu_ns),
        );
    const readingsOf = (/** @type {Thread} */ thread) => thread.readings;
    const counters = [...ratioColumns(profile, readingsOf), ...counterColumns(profile, readingsOf)];
    return {
        element: card("Threads", [], table.element),
        /** @param {import("./filters.js").Filters} filters */
        show({ event, thread }) {
            const sampling = event ? samplingColumns(profile.events.indexOf(event)) : [];
            const rows = profile.threads.filter(({ name }) => thread === null || name === thread);
            table.show([...columns, ...sampling, ...counters], rows);
        },
    };
}
