// The time axis: a bar for each step, divided among the hottest functions.

import { NEUTRAL, tone } from "./colors.js";
import { button, card, fill, html, swatch } from "./dom.js";
import { isOfHeap, ranked, siteOf, sumOf, weightOf } from "./sums.js";
import { amount, duration, percent } from "./words.js";

const HUES = [62, 245, 150, 312, 20, 195];

/** @typedef {{name: string, color: Color, weights: number[]}} Series */

/**
 * @param {Stack[]} stacks
 * @param {number} columns
 * @returns {Series[]}
 */
function seriesOfStacks(stacks, columns) {
    const groups = ranked(
        stacks.filter(({ times }) => times.length > 0),
        (stack) => siteOf(stack).func,
    );
    const weightsOf = (/** @type {Stack[]} */ items) => {
        const weights = new Array(columns).fill(0);
        for (const { times } of items)
            for (const { column, weight } of times) weights[column] += weight;
        return weights;
    };
    const rest = groups.slice(HUES.length).flatMap(({ items }) => items);
    return [
        ...groups.slice(0, HUES.length).map(({ key, items }, index) => ({
            name: key.label,
            color: tone(HUES[index], 0.12, 0.8),
            weights: weightsOf(items),
        })),
        ...(rest.length > 0 ? [{ name: "other", color: NEUTRAL, weights: weightsOf(rest) }] : []),
    ];
}

/**
 * A level stays as it was until it is read again.
 * @param {AxisData} axis
 * @param {SampledEvent} event
 * @returns {Series[]}
 */
function seriesOfLevel({ points, columns }, { name }) {
    const own = points.filter(({ text, level }) => level !== null && text === name);
    const weights = new Array(columns).fill(0);
    for (const { column, level } of own) weights.fill(level, column);
    return own.length > 0 ? [{ name, color: tone(HUES[0], 0.12, 0.8), weights }] : [];
}

export class TimeAxisCard {
    #bars = html("div", { class: "bars", role: "img", "aria-label": "Samples over time" });
    #legend = html("ul", "legend");
    #note = html("span", "note");
    #halves;
    #axis;
    #profile;
    #stacks;
    #filters;
    #stepNs;
    /** @type {number | null} The column at which a drag began. */
    #anchor = null;

    /**
     * @param {Profile} profile
     * @param {AxisData} axis
     * @param {import("./filters.js").Filters} filters
     */
    constructor({ data, stacks }, axis, filters) {
        const { columns } = axis;
        this.#axis = axis;
        this.#stacks = stacks;
        this.#filters = filters;
        this.#profile = data;
        this.#stepNs = axis.duration_ns / columns;
        this.#halves = (data.incident === null ? [] : [0, 1]).map((half) =>
            button(half ? "Last quarter" : "First three quarters", "", () =>
                filters.chooseSpan(
                    half ? [(columns * 3) / 4, columns - 1] : [0, (columns * 3) / 4 - 1],
                ),
            ),
        );
        this.#bars.addEventListener("pointerdown", (event) => {
            this.#anchor = this.#columnAt(event);
            this.#bars.setPointerCapture(event.pointerId);
        });
        this.#bars.addEventListener("pointermove", (event) =>
            this.#shade(this.#dragTo(event) ?? filters.span),
        );
        this.#bars.addEventListener("pointerup", (event) => {
            const span = this.#dragTo(event);
            this.#anchor = null;
            filters.chooseSpan(span);
        });
        this.#bars.addEventListener("pointercancel", () => {
            this.#anchor = null;
            this.#shade(filters.span);
        });
        const ticks = [0, 1, 2, 3, 4].map((i) => html("span", "", this.#timeOf((columns * i) / 4)));
        this.element = card(
            data.incident === null ? "Over time" : "Before the incident",
            [this.#note, ...this.#halves],
            html(
                "div",
                "time-axis",
                this.#bars,
                html("div", "ticks", ...ticks),
                this.#legend,
                this.#marks(),
            ),
        );
    }

    /** The length of the chosen span, if there is one and it applies to the event. */
    get chosenNs() {
        const { span, event } = this.#filters;
        return span && event && !isOfHeap(event) ? (span[1] - span[0] + 1) * this.#stepNs : null;
    }

    /**
     * The time left until an incident; otherwise the time of day, as a server's own log has it.
     * @param {number} column
     */
    #timeOf(column) {
        const { columns, start_unix_ms, duration_ns } = this.#axis;
        const left = (columns - column) * this.#stepNs;
        if (this.#profile.incident !== null) return left > 0 ? `−${duration(left)}` : "incident";
        const utc = new Date(start_unix_ms + (column * this.#stepNs) / 1e6).toISOString();
        return utc
            .slice(duration_ns > 43200e9 ? 5 : 11, this.#stepNs < 1e9 ? 22 : 19)
            .replace("T", " ");
    }

    #marks() {
        const marks = this.#axis.points.filter(({ level }) => level === null).slice(-8);
        const items = marks.map(({ column, text }) =>
            html("li", "", html("b", "", this.#timeOf(column)), ` ${text}`),
        );
        return items.length > 0 && html("ul", "counts", ...items);
    }

    /** @param {PointerEvent} event */
    #columnAt({ clientX }) {
        const { left, width } = this.#bars.getBoundingClientRect();
        const { columns } = this.#axis;
        return Math.min(Math.max(Math.floor(((clientX - left) / width) * columns), 0), columns - 1);
    }

    /**
     * @param {PointerEvent} event
     * @returns {Span | null}
     */
    #dragTo(event) {
        if (this.#anchor === null) return null;
        const column = this.#columnAt(event);
        return [Math.min(this.#anchor, column), Math.max(this.#anchor, column)];
    }

    /** @param {Span | null} span */
    #shade(span) {
        [...this.#bars.children].forEach((bar, column) => {
            bar.classList.toggle(
                "outside",
                span !== null && (column < span[0] || column > span[1]),
            );
        });
    }

    /**
     * @param {Series[]} series
     * @param {number} column
     * @param {number} most
     * @param {Unit} unit
     */
    #bar(series, column, most, unit) {
        const parts = series.filter(({ weights }) => weights[column] > 0);
        const marks = this.#axis.points.filter(
            (point) => point.column === column && point.level === null,
        );
        const title = [
            this.#timeOf(column),
            ...parts.map(({ name, weights }) => `${name}: ${amount(weights[column], unit)}`),
            ...marks.map(({ text }) => text),
        ].join("\n");
        const pieces = parts.map(({ color, weights }) => {
            const piece = swatch(color);
            piece.style.height = `${(100 * weights[column]) / most}%`;
            return piece;
        });
        return html("div", { title, class: marks.length > 0 ? "marked" : "" }, ...pieces);
    }

    refresh() {
        const { event, span } = this.#filters;
        const { columns } = this.#axis;
        if (!event) return;
        const stacks = this.#filters.atAnyTime(this.#stacks);
        const ofStacks = seriesOfStacks(stacks, columns);
        const timed = sumOf(ofStacks, ({ weights }) => sumOf(weights, Number)) / weightOf(stacks);
        const series = ofStacks.length > 0 ? ofStacks : seriesOfLevel(this.#axis, event);
        const all = Array.from({ length: columns }, (_, column) => column);
        const most = Math.max(
            ...all.map((column) => sumOf(series, ({ weights }) => weights[column])),
        );

        fill(this.#bars, ...all.map((column) => this.#bar(series, column, most, event.unit)));
        fill(this.#legend, ...series.map(({ name, color }) => html("li", "", swatch(color), name)));
        for (const half of this.#halves) half.hidden = ofStacks.length === 0;
        this.#shade(span);
        this.element.hidden = series.length === 0 && this.#profile.incident === null && !span;
        const chosen = span
            ? `The flame graph and its tables show ${this.#timeOf(span[0])} to ${this.#timeOf(span[1] + 1)}`
            : `Drag across the bars to see only that time${this.#profile.incident === null ? ", which is in UTC" : ""}`;
        const reach =
            timed < 0.98 ? `Only ${percent(timed)} of the samples still have a time. ` : "";
        const step = ofStacks.length > 0 ? ` in ${duration(this.#stepNs)}. ${reach}${chosen}` : "";
        fill(
            this.#note,
            series.length > 0
                ? `The highest bar is ${amount(most, event.unit)}${step}`
                : `No sample of ${event.name} has a time`,
        );
    }
}
