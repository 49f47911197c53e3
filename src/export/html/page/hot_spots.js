// The tables of hot functions, lines and data, for the stacks that the filters keep.

import { recalled, remember } from "./address.js";
import { button, card, html, searchBox, swatch } from "./dom.js";
import { finderOf, spellingsOf } from "./names.js";
import { isElapsedTime, leafOf, ranked, siteOf, sumOf, weightOf } from "./sums.js";
import { numberColumn, shareColumn, Table } from "./table.js";
import { count, digits, placeOf, quotient, siteName } from "./words.js";

/**
 * @typedef {import("./colors.js").Palette} Palette
 * @typedef {{func: Func, self: number, total: number}} HotFunction
 * @typedef {{frame: Frame, weight: number}} HotLine
 * @typedef {HotLine & {callee: string, slow: number}} HotSite
 * @typedef {{key: Datum, items: Stack[], weight: number}} HotDatum
 */

/**
 * @template Row
 * @typedef {import("./table.js").Column<Row>} Column
 */

/**
 * A function's name, which leads to its calls in the flame graph.
 * @param {Func} func
 * @param {(func: Func) => void} onPick
 */
export function functionLink(func, onPick) {
    return button(func.label, { class: "link", title: func.name }, () => onPick(func));
}

/**
 * A stack counts once towards a total, however often the function is in it.
 * @param {Stack[]} stacks
 * @param {Func[]} functions
 * @returns {HotFunction[]}
 */
function hotFunctions(stacks, functions) {
    const self = new Float64Array(functions.length);
    const total = new Float64Array(functions.length);
    const lastSeenIn = new Int32Array(functions.length).fill(-1);
    stacks.forEach((stack, number) => {
        for (const { func } of stack.frames) {
            if (lastSeenIn[func.index] !== number) total[func.index] += stack.weight;
            lastSeenIn[func.index] = number;
        }
        self[leafOf(stack).func.index] += stack.weight;
    });
    return functions
        .map((func, index) => ({ func, self: self[index], total: total[index] }))
        .filter((row) => row.total > 0)
        .sort((a, b) => b.total - a.total);
}

/**
 * @param {{frame: Frame, weight: number}[]} frames
 * @returns {HotLine[]}
 */
export function hotLines(frames) {
    const known = ranked(frames, ({ frame }) => (frame.file && frame.line ? frame : null));
    const lines = ranked(known, ({ key }) => `${key.line}\0${key.file}\0${key.func.name}`);
    return lines.map(({ items, weight }) => ({ frame: items[0].key, weight }));
}

/**
 * By the innermost line of the program's own code, as in site_summary.c.
 * @param {Stack[]} stacks
 * @returns {HotSite[]}
 */
export function hotSites(stacks) {
    const keyOf = (/** @type {Frame} */ { func, file, line }) => `${func.index} ${line} ${file}`;
    return ranked(ranked(stacks, siteOf), ({ key }) => keyOf(key)).map(({ items, weight }) => {
        const calls = items.flatMap(({ key, items: within }) =>
            within.map(({ frames, weight: own, slow }) => ({
                callee: frames[frames.lastIndexOf(key) + 1]?.func.name ?? "",
                weight: own,
                slow,
            })),
        );
        const callee = ranked(calls, (call) => call.callee)[0].key;
        const slow = sumOf(calls, (call) => (call.slow ? call.weight : 0));
        return { frame: items[0].key, weight, slow, callee };
    });
}

/**
 * @param {Func[]} functions
 * @param {Palette} palette
 * @param {(func: Func) => void} onPick
 */
export function functionsCard(functions, palette, onPick) {
    /** @type {Table<HotFunction>} */
    const table = new Table({ sortBy: 0 });
    /** @type {HotFunction[]} */
    let rows = [];
    let find = finderOf(recalled("functions")[0] ?? "");
    let whole = 0;

    /** @type {Column<HotFunction>[]} */
    const columns = [
        shareColumn("Self", (row) => quotient(row.self, whole), "In the function itself"),
        shareColumn("Total", (row) => quotient(row.total, whole), "With what it calls"),
        {
            title: "Function",
            kind: "name",
            key: ({ func }) => func.name,
            cell: ({ func }) => functionLink(func, onPick),
        },
        {
            title: "Module",
            kind: "text",
            key: ({ func }) => func.module?.name ?? null,
            cell: ({ func: { module } }) =>
                module &&
                html("span", { title: module.path }, swatch(palette.ofModule(module)), module.name),
        },
    ];
    const refresh = () =>
        table.show(columns, find?.(rows, ({ func }) => spellingsOf(func)) ?? rows);
    const search = searchBox("Filter functions", (finder) => {
        find = finder;
        remember({ functions: [search.value || null] });
        refresh();
    });
    search.value = recalled("functions")[0] ?? "";
    return {
        element: card("Functions", [search], table.element),
        /** @param {Stack[]} stacks */
        show(stacks) {
            rows = hotFunctions(stacks, functions);
            whole = weightOf(stacks);
            refresh();
        },
    };
}

/**
 * The leaf of every wait is in libc, so for `wall` it shows the program's lines that led there.
 * @param {(func: Func) => void} onPick
 */
export function linesCard(onPick) {
    const empty = "No line is known here: build with -g, or install the debug files.";
    /** @type {Table<HotLine>} */
    const table = new Table({ sortBy: 0, empty });
    const note = html("span", "note", "The program's own, with the libraries that they call");
    return {
        element: card("Lines", [note], table.element),
        /** @param {Stack[]} stacks */
        show(stacks) {
            const whole = weightOf(stacks);
            const bySite = stacks.length > 0 && isElapsedTime(stacks[0].event);
            const nameOf = bySite ? siteName : placeOf;
            const leaves = stacks.map((stack) => ({ frame: leafOf(stack), weight: stack.weight }));
            /** @type {Column<HotLine>[]} */
            const columns = [
                shareColumn(bySite ? "Share" : "Self", (row) => quotient(row.weight, whole)),
                {
                    title: "Line",
                    kind: "name",
                    key: ({ frame }) => nameOf(frame),
                    cell: ({ frame }) =>
                        html("span", { title: `${frame.file ?? ""}:${frame.line}` }, nameOf(frame)),
                },
                {
                    title: "Function",
                    kind: "name",
                    key: ({ frame }) => frame.func.name,
                    cell: ({ frame }) => functionLink(frame.func, onPick),
                },
            ];
            this.element.hidden = stacks.length === 0;
            note.hidden = !bySite;
            table.show(columns, bySite ? hotSites(stacks) : hotLines(leaves));
        },
    };
}

/**
 * In cycles, or null if the CPU gave none.
 * @param {Stack[]} stacks
 */
export function meanLatency(stacks) {
    const latency = sumOf(stacks, (stack) => stack.latency);
    return quotient(
        latency || null,
        sumOf(stacks, (stack) => stack.samples),
    );
}

/**
 * What the samples touched.
 * @param {"Variables" | "Mappings"} title
 */
export function dataCard(title) {
    /** @type {Table<HotDatum>} */
    const table = new Table({ sortBy: 0, limit: 8 });
    const byName = title === "Variables";
    /** @param {Stack} stack */
    const keyOf = ({ datum }) =>
        datum &&
        (!byName
            ? (datum.module ?? "")
            : datum.variable && `${datum.variable}\0${datum.module?.path}`);
    return {
        element: card(title, [], table.element),
        /** @param {Stack[]} stacks */
        show(stacks) {
            const whole = weightOf(stacks);
            const rows = ranked(stacks, keyOf).map((row) => ({
                ...row,
                key: /** @type {Datum} */ (row.items[0].datum),
            }));
            /** @type {Column<HotDatum>} */
            const variable = { title: "Variable", kind: "name", key: ({ key }) => key.variable };
            /** @type {Column<HotDatum>[]} */
            const columns = [
                shareColumn("Share", (row) => quotient(row.weight, whole)),
                ...(byName ? [variable] : []),
                {
                    title: "Mapping",
                    kind: "name",
                    key: ({ key }) => (byName ? key.module?.name : key.module?.path) ?? null,
                },
                numberColumn("Samples", (row) => sumOf(row.items, (stack) => stack.samples), count),
                numberColumn(
                    "Latency",
                    (row) => meanLatency(row.items),
                    (cycles) => `${digits(cycles)} cycles`,
                    "The mean of an access",
                ),
            ];
            this.element.hidden = rows.length === 0;
            table.show(columns, rows);
        },
    };
}
