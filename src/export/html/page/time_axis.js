// The seconds before an incident: a bar for each step, divided among the hottest functions.

import { NEUTRAL, tone } from "./colors.js";
import { button, card, fill, html, swatch } from "./dom.js";
import { ranked, siteOf, sumOf } from "./sums.js";
import { amount, brief, duration } from "./words.js";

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
            name: brief(key.name),
            color: tone(HUES[index], 0.12, 0.8),
            weights: weightsOf(items),
        })),
        ...(rest.length > 0 ? [{ name: "other", color: NEUTRAL, weights: weightsOf(rest) }] : []),
    ];
}

/**
 * A level stays as it was until it is read again.
 * @param {IncidentData} incident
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
    #incident;
    #stacks;
    #filters;
    #stepNs;
    /** @type {number | null} The column at which a drag began. */
    #anchor = null;

    /**
     * @param {Profile} profile
     * @param {IncidentData} incident
     * @param {import("./filters.js").Filters} filters
     */
    constructor({ data, stacks }, incident, filters) {
        const { columns } = incident;
        this.#incident = incident;
        this.#stacks = stacks;
        this.#filters = filters;
        this.#stepNs = data.duration_ns / columns;
        this.#halves = [0, 1].map((half) =>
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
        const ticks = [0, 1, 2, 3, 4].map((i) => html("span", "", this.#timeOf((columns * i) / 4)));
        this.element = card(
            "Before the incident",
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

    /** @param {number} column */
    #timeOf(column) {
        const ns = (this.#incident.columns - column) * this.#stepNs;
        return ns > 0 ? `−${duration(ns)}` : "incident";
    }

    #marks() {
        const marks = this.#incident.points.filter(({ level }) => level === null).slice(-8);
        const items = marks.map(({ column, text }) =>
            html("li", "", html("b", "", this.#timeOf(column)), ` ${text}`),
        );
        return items.length > 0 && html("ul", "counts", ...items);
    }

    /** @param {PointerEvent} event */
    #columnAt({ clientX }) {
        const { left, width } = this.#bars.getBoundingClientRect();
        const { columns } = this.#incident;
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
        const marks = this.#incident.points.filter(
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
        const { columns } = this.#incident;
        if (!event) return;
        const ofStacks = seriesOfStacks(this.#filters.atAnyTime(this.#stacks), columns);
        const series = ofStacks.length > 0 ? ofStacks : seriesOfLevel(this.#incident, event);
        const all = Array.from({ length: columns }, (_, column) => column);
        const most = Math.max(
            ...all.map((column) => sumOf(series, ({ weights }) => weights[column])),
        );

        fill(this.#bars, ...all.map((column) => this.#bar(series, column, most, event.unit)));
        fill(this.#legend, ...series.map(({ name, color }) => html("li", "", swatch(color), name)));
        for (const half of this.#halves) half.hidden = ofStacks.length === 0;
        this.#shade(span);
        const chosen = span
            ? `The flame graph and its tables show ${this.#timeOf(span[0])} to ${this.#timeOf(span[1] + 1)}`
            : "Drag across the bars to see only that time";
        const step = ofStacks.length > 0 ? ` in ${duration(this.#stepNs)}. ${chosen}` : "";
        fill(
            this.#note,
            series.length > 0
                ? `The highest bar is ${amount(most, event.unit)}${step}`
                : `No sample of ${event.name} has a time`,
        );
    }
}
