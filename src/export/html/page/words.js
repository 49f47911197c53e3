// Names and numbers as text, the same in every locale, and rounded as in the text report.

export const UNMEASURED = "–";

/** @type {[size: number, suffix: string][]} */
const TIME_UNITS = [
    [1, " ns"],
    [1e3, " µs"],
    [1e6, " ms"],
    [1e9, " s"],
    [60e9, " min"],
    [3600e9, " h"],
    [86400e9, " d"],
];

/** @type {[size: number, suffix: string][]} */
const COUNT_UNITS = [
    [1e6, "M"],
    [1e9, "G"],
    [1e12, "T"],
    [1e15, "P"],
];

/** @type {[size: number, suffix: string][]} */
const SIZE_UNITS = [" B", " KiB", " MiB", " GiB", " TiB", " PiB"].map((name, i) => [
    1024 ** i,
    name,
]);

/**
 * Three significant digits, or all those before the point.
 * @param {number} value
 */
export function digits(value) {
    if (value !== 0 && value < 0.9995) return value.toPrecision(2);
    return value.toFixed(value >= 99.95 || value === 0 ? 0 : value >= 9.995 ? 1 : 2);
}

/**
 * @param {number} value
 * @param {[size: number, suffix: string][]} units
 */
function inUnits(value, units) {
    const [size, suffix] = units.find(([unit]) => value / unit < 999.5) ?? units[units.length - 1];
    return (size === 1 ? value.toFixed(0) : digits(value / size)) + suffix;
}

/** @param {number | null} ns */
export function duration(ns) {
    return ns === null ? UNMEASURED : inUnits(ns, TIME_UNITS);
}

/** @param {number | null} value */
export function count(value) {
    if (value === null) return UNMEASURED;
    return value < 1e6
        ? value.toFixed(0).replace(/\B(?=(\d{3})+$)/g, ",")
        : inUnits(value, COUNT_UNITS);
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function plural(value, noun) {
    return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/**
 * @param {number | null} value
 * @param {Unit} unit
 */
export function amount(value, unit) {
    if (unit === "bytes" && value !== null) return inUnits(value, SIZE_UNITS);
    return unit === "ns" ? duration(value) : count(value);
}

/**
 * @param {number | null} part
 * @param {number | null} whole
 */
export function quotient(part, whole) {
    return part === null || !whole ? null : part / whole;
}

/**
 * Only nothing is "0.0%", and only everything is "100.0%".
 * @param {number | null} share
 */
export function percent(share) {
    if (share === null) return UNMEASURED;
    if (share > 0 && share < 0.0005) return "<0.1%";
    return share < 1 && share >= 0.9995 ? ">99.9%" : `${(100 * share).toFixed(1)}%`;
}

/**
 * @param {number} value
 * @param {(size: number) => string} wordOf
 */
export function signed(value, wordOf) {
    return (value > 0 ? "+" : value < 0 ? "−" : "") + wordOf(Math.abs(value));
}

/** @param {string} path */
export function baseName(path) {
    return path.slice(path.lastIndexOf("/") + 1);
}

/**
 * The file's name and its folder's, and the line.
 * @param {Frame} frame
 */
export function placeOf({ file, line }) {
    const parts = (file ?? "").split("/").filter((part) => part !== ".");
    return `${parts.slice(-2).join("/")}:${line}`;
}

/**
 * Its place, if it is the program's own code; otherwise its module, since a line of libc would pass
 * for the program's.
 * @param {Frame} frame
 */
export function siteName(frame) {
    return frame.own && frame.file ? placeOf(frame) : (frame.func.module?.name ?? frame.func.name);
}

/** @param {string | null} value */
export function labelValue(value) {
    return value === null ? "(not labelled)" : value || "(empty)";
}

/**
 * Writes the bytes of what is invisible, or reorders the text around it, as \xNN.
 * @param {string} text
 */
export function visible(text) {
    return text.replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu, (character) =>
        [...new TextEncoder().encode(character)]
            .map((byte) => `\\x${byte.toString(16).padStart(2, "0")}`)
            .join(""),
    );
}
