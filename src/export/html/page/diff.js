// The page that compares two profiles.

import { diffLens } from "./diff_lens.js";
import {
    functionChangesCard,
    isRealChange,
    leadingChange,
    scopeChangesCard,
} from "./diff_tables.js";
import { card, html, segments } from "./dom.js";
import { Filters } from "./filters.js";
import { FlameGraph } from "./flame_graph.js";
import { eventsTable, notices, originOf } from "./health.js";
import { showPage, tile } from "./layout.js";
import { Picker } from "./menus.js";
import { labelFunctions } from "./names.js";
import { amount, baseName, count, digits, duration, percent, signed, UNMEASURED } from "./words.js";

const SIDES = ["Old", "New"];

/**
 * Makes the frames of both profiles refer to one function for each row, and returns the rows.
 * @param {Profile[]} profiles
 * @param {EventDiff} diff
 */
function joinFunctions(profiles, diff) {
    const rows = diff.functions.map((row, index) => ({
        ...row,
        func: /** @type {Func} */ ({ index, name: row.name, label: row.name, module: null }),
    }));
    labelFunctions(rows.map(({ func }) => func));
    profiles.forEach(({ frames }, side) => {
        for (const frame of frames) {
            const row = rows[diff.rows[side][frame.func.index] ?? -1];
            if (!row) continue;
            row.func.module = frame.func.module;
            frame.func = row.func;
        }
    });
    return rows;
}

/**
 * @param {Profile[]} profiles
 * @param {DiffData} comparison
 * @param {EventDiff} diff
 * @param {SampledEvent[]} events
 */
function sampleChanges(profiles, comparison, diff, events) {
    const newRuns = comparison.runs[1];
    const rows = joinFunctions(profiles, diff);
    const [before, after] = profiles.map(({ stacks }, side) =>
        stacks.filter(({ event }) => event === events[side]),
    );
    const stacks = [
        ...before.map((stack) => ({ ...stack, weight: (stack.weight * diff.scale) / newRuns })),
        ...after.map((stack) => ({ ...stack, weight: stack.weight / newRuns })),
    ];
    const scopes = comparison.scopes.map(({ path, scopes: indices }) => ({
        path,
        scopes: indices.flatMap((index, side) =>
            index === null ? [] : [profiles[side].scopes[index]],
        ),
    }));
    const functions = rows.map(({ func }) => func);
    const filters = new Filters({ events: [], stacks, functions, scopes });

    const lenses = [
        diffLens(diff, newRuns, events[0], [0.5, 0.5]),
        diffLens(diff, newRuns, events[0], [1, 0]),
        diffLens(diff, newRuns, events[0], [0, 1]),
    ];
    let lens = lenses[0];
    const refresh = () => flame.show(filters.apply(stacks), lens);
    const widths = segments(
        "Widths",
        [
            ["Both", "Widths are the mean of the two, so that what is gone is seen too"],
            ["Old", "Widths are those of the old profile"],
            ["New", "Widths are those of the new profile"],
        ],
        (index) => {
            lens = lenses[index];
            refresh();
        },
    );
    const flame = new FlameGraph("Flame graph", functions, lens, widths, filters.element);
    filters.follow(refresh);
    flame.followAddress();
    return {
        flame,
        functions: functionChangesCard(rows, events[0].unit, (func) => flame.merge(func)),
    };
}

/** @param {EventDiff} diff */
function basisOf({ basis, scale_scope }) {
    if (basis === "calls") return `by the calls of ${scale_scope}`;
    return basis === "functions" ? "by the steadiest functions" : "the same work is assumed";
}

/**
 * @param {EventDiff} diff
 * @param {SampledEvent} event
 * @param {number[]} runs
 */
function wholeTiles(diff, { name, unit }, runs) {
    const work = (diff.scale * runs[0]) / runs[1];
    const { whole } = diff;
    const noise =
        whole.noise === null
            ? "noise, if the tick was fair"
            : `noise of ±${percent(whole.noise / 100)}`;
    const doubt = `${isRealChange(whole) ? "beyond" : "within"} ${noise}`;
    const change =
        whole.verdict === "too few"
            ? tile("Change", UNMEASURED, "too few samples")
            : tile("Change", signed(whole.percent / 100, percent), doubt);
    if (isRealChange(whole)) change.className = whole.verdict;
    return [
        change,
        tile(`Old ${name}`, amount(whole.before, unit), work === 1 ? "" : "scaled to the new work"),
        tile(`New ${name}`, amount(whole.after, unit), runs[1] > 1 ? "in one run" : ""),
        tile("Work", `${digits(work)}×`, basisOf(diff)),
        verdictTile(
            "Functions, by self",
            diff.functions.map((row) => row.self),
        ),
    ];
}

/**
 * @param {string} label
 * @param {Change[]} changes
 */
function verdictTile(label, changes) {
    const tally = (/** @type {Verdict} */ verdict) =>
        count(changes.filter((change) => change.verdict === verdict).length);
    return tile(
        label,
        `${tally("grew")} grew`,
        `${tally("shrank")} shrank, of ${count(changes.length)}`,
    );
}

/** @param {DiffData} comparison */
function gateNotices({ limit_percent, failures }) {
    if (limit_percent === null) return [];
    if (failures.length === 0)
        return [
            html(
                "p",
                "notice",
                html("b", "", "Passed"),
                ` Nothing grew by over ${limit_percent}% beyond chance.`,
            ),
        ];
    return failures
        .slice(0, 5)
        .map(({ name, event, measure, unit, change: { before, after } }) =>
            html(
                "p",
                "notice alarm",
                html("b", "", "Failed"),
                ` ${name}: ${event ?? "a call's"} ${measure} grew from ${amount(before, unit)} to ${amount(after, unit)}`,
            ),
        );
}

/**
 * @param {Profile[]} profiles
 * @param {DiffData} comparison
 */
export function showDiff(profiles, comparison) {
    const { runs } = comparison;
    const sides = profiles.map(({ data }) => data);
    // Each event joins the frames in its own way, so the page begins anew.
    const menu = new Picker(
        "Event",
        comparison.events,
        ({ name }) => name,
        () => location.reload(),
    );
    /** @type {EventDiff | undefined} */
    const diff = menu.value;
    const events = diff?.events.map((index, side) => sides[side].events[index]) ?? [];
    const samples = diff ? sampleChanges(profiles, comparison, diff, events) : null;
    const pairs = comparison.scopes.map((scope) => ({
        ...scope,
        sides: scope.scopes.map((index, side) =>
            index === null ? null : sides[side].scopes[index],
        ),
    }));
    const tiles = [
        ...(diff
            ? wholeTiles(diff, events[1], runs)
            : [tile("Change", UNMEASURED, "no event is in both")]),
        pairs.length > 0 && verdictTile("Scopes", pairs.map(leadingChange)),
    ];
    const origins = sides.map(
        (data, side) =>
            `${SIDES[side]}: ${runs[side] > 1 ? `${runs[side]} runs` : `${duration(data.duration_ns)} of ${originOf(data)}`}`,
    );

    showPage({
        title: [...new Set(sides.map(({ program }) => baseName(program)))].join(" → "),
        subtitle: origins.join("\u2003"),
        filters: html("div", "filters", menu.element),
        flame: samples?.flame ?? null,
        content: [
            ...gateNotices(comparison),
            html("dl", "tiles summary", ...tiles),
            ...sides.flatMap((data, side) => notices(data, `${SIDES[side]}: `)),
            samples?.flame.element ?? null,
            samples?.functions ?? null,
            pairs.length > 0 && scopeChangesCard(pairs, sides),
            samples &&
                card(
                    "Health",
                    [],
                    eventsTable(
                        events.map((event, side) => ({
                            name: `${SIDES[side]} ${event.name}`,
                            event,
                        })),
                    ),
                ),
        ],
    });
}
