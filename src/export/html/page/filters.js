// The choice of an event, a process, a thread, a scope, a label and, in an incident, a span of time.

import { button, html } from "./dom.js";
import { entryOf, isWithin, sumOf } from "./sums.js";
import { labelValue } from "./words.js";

/** @typedef {{path: string, scopes: (Scope | null)[]}} ScopeChoice One for each profile. */

/** @type {ScopeChoice} */
const OUTSIDE_SCOPES = { path: "Outside all scopes", scopes: [null] };

/**
 * Each key's values in order, and then the lack of the key.
 * @param {{labels: Labels}[]} labelled
 * @returns {LabelChoice[]}
 */
function labelChoices(labelled) {
    /** @type {Map<string, Set<string>>} */
    const keys = new Map();
    for (const labels of new Set(labelled.map((each) => each.labels)))
        for (const [key, value] of labels) entryOf(keys, key, () => new Set()).add(value);
    return [...keys]
        .sort(([a], [b]) => (a < b ? -1 : 1))
        .flatMap(([key, values]) => [...[...values].sort(), null].map((value) => ({ key, value })));
}

/**
 * The part of a stack that was sampled in that span, if there is one.
 * @param {Stack} stack
 * @param {Span} span
 */
function partIn(stack, [first, last]) {
    const times = stack.times.filter(({ column }) => column >= first && column <= last);
    const weight = sumOf(times, (time) => time.weight);
    const samples = sumOf(times, (time) => time.samples);
    return weight > 0 ? [{ ...stack, samples, weight, latency: 0 }] : [];
}

/** @template T */
class Picker {
    #select;
    #values;

    /**
     * @param {string} label
     * @param {T[]} values
     * @param {(value: T) => string} nameOf
     * @param {() => void} onChange
     */
    constructor(label, values, nameOf, onChange) {
        this.#values = values;
        this.#select = html("select", { name: label.toLowerCase() });
        for (const value of values) this.#select.append(html("option", "", nameOf(value)));
        this.#select.addEventListener("change", onChange);
        this.element = html("label", "", html("span", "", label), this.#select);
        this.element.hidden = values.length < 2;
    }

    get value() {
        return this.#values[this.#select.selectedIndex];
    }

    /** @param {(value: T) => boolean} isWanted */
    choose(isWanted) {
        this.#select.selectedIndex = Math.max(this.#values.findIndex(isWanted), 0);
    }
}

export class Filters {
    #event;
    #process;
    #thread;
    #scope;
    #label;
    #clear = button("Clear", "", () => {
        this.#process.choose((process) => process === null);
        this.#thread.choose((thread) => thread === null);
        this.#label.choose((label) => label === null);
        this.span = null;
        this.chooseScope(null);
    });
    /** @type {Span | null} */
    span = null;
    /** @type {(() => void)[]} */
    #listeners = [];
    /**
     * Asking the pickers for each of many stacks would be slow.
     * @type {{process: string | null, thread: string | null, scopes?: (Scope | null)[],
     *     label: LabelChoice | null}}
     */
    #chosen = { process: null, thread: null, label: null };

    /**
     * @param {SampledEvent[]} events
     * @param {Stack[]} stacks
     * @param {ScopeChoice[]} scopes
     * @param {Owner[]} moreOwners Those that may have no stack.
     * @param {SlowCall[]} slowCalls They may have labels that no stack has.
     */
    constructor(events, stacks, scopes, moreOwners, slowCalls = []) {
        const changed = () => this.#changed();
        const owners = [...stacks, ...moreOwners];
        const threads = [...new Set(owners.map(({ thread }) => thread))].sort();
        const processes = [...new Set(owners.map(({ process }) => process))].sort();
        const places = scopes.length > 0 ? [null, ...scopes, OUTSIDE_SCOPES] : [null];

        this.#event = new Picker("Event", events, ({ name }) => name, changed);
        this.#process = new Picker(
            "Process",
            processes.length > 1 ? [null, ...processes] : [null],
            (name) => name ?? "All",
            changed,
        );
        this.#thread = new Picker("Thread", [null, ...threads], (name) => name ?? "All", changed);
        this.#scope = new Picker("Scope", places, (scope) => scope?.path ?? "All", changed);
        this.#label = new Picker(
            "Label",
            [null, ...labelChoices([...stacks, ...slowCalls])],
            (label) => (label ? `${label.key}: ${labelValue(label.value)}` : "All"),
            changed,
        );
        this.#clear.hidden = true;
        const pickers = [this.#event, this.#process, this.#thread, this.#scope, this.#label].map(
            ({ element }) => element,
        );
        this.element = html("div", "filters", ...pickers, this.#clear);
    }

    /** @returns {SampledEvent | undefined} */
    get event() {
        return this.#event.value;
    }

    get choosesThreads() {
        return this.#chosen.process !== null || this.#chosen.thread !== null;
    }

    get label() {
        return this.#label.value;
    }

    get isNarrowed() {
        return this.choosesThreads || this.#scope.value !== null || this.label !== null;
    }

    /** @param {LabelChoice} label */
    chooseLabel({ key, value }) {
        this.#label.choose((label) => label?.key === key && label.value === value);
        this.#changed();
    }

    /** @param {Span | null} span */
    chooseSpan(span) {
        this.span = span;
        this.#changed();
    }

    /** @param {string} name */
    chooseProcess(name) {
        this.#process.choose((process) => process === name);
        this.#changed();
    }

    /** @param {string} name */
    chooseThread(name) {
        this.#thread.choose((thread) => thread === name);
        this.#changed();
    }

    /** @param {Scope | null} scope */
    chooseScope(scope) {
        this.#scope.choose((choice) => scope !== null && choice?.scopes.includes(scope) === true);
        this.#changed();
    }

    /**
     * Calls `listener` now, and after every change.
     * @param {() => void} listener
     */
    follow(listener) {
        this.#listeners.push(listener);
        listener();
    }

    #changed() {
        this.#chosen = {
            process: this.#process.value,
            thread: this.#thread.value,
            scopes: this.#scope.value?.scopes,
            label: this.label,
        };
        this.#clear.hidden = !this.isNarrowed && this.span === null;
        for (const listener of this.#listeners) listener();
    }

    /** @param {Owner} owner */
    keepsOwner(owner) {
        const { process, thread } = this.#chosen;
        return (
            (process === null || process === owner.process) &&
            (thread === null || thread === owner.thread)
        );
    }

    /** @param {Owner & {labels: Labels}} item */
    #keepsInAnyScope(item) {
        const { label } = this.#chosen;
        return (
            this.keepsOwner(item) &&
            (label === null || (item.labels.get(label.key) ?? null) === label.value)
        );
    }

    /**
     * Whatever its event.
     * @param {Owner & {labels: Labels, scope: Scope | null}} item
     */
    keeps(item) {
        const isIn = (/** @type {Scope | null} */ outer) =>
            outer ? isWithin(item.scope, outer) : item.scope === null;
        return this.#keepsInAnyScope(item) && (this.#chosen.scopes?.some(isIn) ?? true);
    }

    /**
     * Those of the chosen event, process, thread and label.
     * @param {Stack[]} stacks
     */
    inAnyScope(stacks) {
        const { event } = this;
        return stacks.filter(
            (stack) => (!event || stack.event === event) && this.#keepsInAnyScope(stack),
        );
    }

    /** @param {Stack[]} stacks */
    atAnyTime(stacks) {
        const { event } = this;
        return stacks.filter((stack) => (!event || stack.event === event) && this.keeps(stack));
    }

    /**
     * An event that has no times, such as the heap, stays whole.
     * @param {Stack[]} stacks
     */
    apply(stacks) {
        const { span } = this;
        const kept = this.atAnyTime(stacks);
        return span && kept.some(({ times }) => times.length > 0)
            ? kept.flatMap((stack) => partIn(stack, span))
            : kept;
    }
}
