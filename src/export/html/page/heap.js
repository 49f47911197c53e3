// Who has the memory.

import { card, html } from "./dom.js";
import { functionLink } from "./hot_spots.js";
import { tile } from "./layout.js";
import { isOfHeap, ranked, siteOf, sumOf } from "./sums.js";
import { numberColumn, shareColumn, Table } from "./table.js";
import { amount, count, duration, percent, quotient, siteName } from "./words.js";

const PLACE_FRAMES = 6;

/** @param {number} value */
function bytesWord(value) {
    return amount(value, "bytes");
}

/**
 * Two standard errors, as a share of the bytes.
 * @param {number} variance In KiB squared.
 * @param {number} bytes
 */
function chanceError(variance, bytes) {
    return quotient(2048 * Math.sqrt(variance), bytes);
}

/** @param {SampledEvent} event */
export function heapTiles({ name, counts, objects, variance }) {
    const error = chanceError(variance, counts.sampled);
    return [
        tile(name, bytesWord(counts.sampled), `in ${count(objects)} blocks`),
        error !== null && tile("Chance", `±${percent(error)}`, "of those bytes"),
    ];
}

/**
 * Its line of the program's own code, and that line's next few callers.
 * @param {Stack} stack
 */
function placeFrames(stack) {
    const end = stack.frames.lastIndexOf(siteOf(stack)) + 1;
    return stack.frames.slice(Math.max(end - PLACE_FRAMES, 0), end).reverse();
}

/** @param {Stack[]} stacks */
function placesOf(stacks) {
    const groups = ranked(stacks, (stack) => {
        const frames = placeFrames(stack);
        return `${frames[0].line} ${frames.map(({ func }) => func.index)}`;
    });
    const places = groups.map(({ items, weight }) => ({
        frames: placeFrames(items[0]),
        weight,
        error: chanceError(
            sumOf(items, (stack) => stack.variance),
            weight,
        ),
        objects: sumOf(items, (stack) => stack.objects),
        growth: sumOf(items, (stack) => stack.growth),
        meanMs: sumOf(items, (stack) => stack.meanMs * stack.weight) / weight,
        oldestMs: items.reduce((oldest, stack) => Math.max(oldest, stack.oldestMs), 0),
    }));
    return places.sort((a, b) => b.growth - a.growth || b.weight - a.weight);
}

/** @typedef {ReturnType<typeof placesOf>[0]} Place */
/** @typedef {import("./table.js").Column<Place>} PlaceColumn */

/** @returns {PlaceColumn[]} */
function ageColumns() {
    const age = (/** @type {number} */ ms) => duration(ms * 1e6);
    return [
        numberColumn(
            "Grows an hour",
            ({ growth }) => growth || null,
            bytesWord,
            "It keeps growing, as a leak does and a full cache does not",
        ),
        numberColumn("Mean age", ({ meanMs }) => meanMs, age),
        numberColumn("Oldest", ({ oldestMs }) => oldestMs, age),
    ];
}

/** @param {(func: Func) => void} onPick */
export function placesCard(onPick) {
    /** @type {Table<Place>} */
    const table = new Table({});
    const note = html("span", "note", "What keeps growing comes first");
    /** @type {PlaceColumn[]} */
    const figures = [
        numberColumn("Size", ({ weight }) => weight, bytesWord),
        numberColumn("Error", ({ error }) => error, percent, "How far chance alone may move it"),
        numberColumn("Blocks", ({ objects }) => objects, count),
    ];
    /** @type {PlaceColumn[]} */
    const names = [
        { title: "Line", kind: "name", key: ({ frames }) => siteName(frames[0]) },
        {
            title: "Function",
            kind: "name",
            key: ({ frames }) => frames[0].func.name,
            cell: ({ frames }) => functionLink(frames[0].func, onPick),
        },
        {
            title: "Callers",
            kind: "name",
            key: ({ frames }) =>
                frames
                    .slice(1)
                    .map(({ func }) => func.name)
                    .join(" < "),
        },
    ];
    return {
        element: card("Allocations", [note], table.element),
        /** @param {Stack[]} stacks */
        show(stacks) {
            this.element.hidden = stacks.length === 0 || !isOfHeap(stacks[0].event);
            if (this.element.hidden) return;
            note.hidden = stacks[0].event.measures !== "live_bytes";
            const ages = note.hidden ? [] : ageColumns();
            table.show([...figures, ...ages, ...names], placesOf(stacks));
        },
    };
}

/** @param {ProfileData} profile */
export function residentCard({ resident }) {
    /** @type {Table<ResidentPart>} */
    const table = new Table({});
    const total = sumOf(resident, ({ bytes }) => bytes);
    table.show(
        [
            shareColumn("Share", ({ bytes }) => quotient(bytes, total)),
            numberColumn("Size", ({ bytes }) => bytes, bytesWord),
            { title: "What", kind: "name", key: ({ words }) => words },
        ],
        resident,
    );
    const note = html("span", "note", `${bytesWord(total)} by the kernel; no filter divides it`);
    return card("Resident size", [note], table.element);
}
