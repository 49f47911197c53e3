// The choice of an event, a process, a thread, a scope, labels, a span of time, and what to fold.

import { recalled, remember } from "./address.js";
import { button, html } from "./dom.js";
import { folded, foldsOf } from "./folding.js";
import { Chooser, Picker } from "./menus.js";
import { entryOf, isWithin, sumOf } from "./sums.js";
import { labelValue } from "./words.js";

/** @typedef {{path: string, scopes: (Scope | null)[]}} ScopeChoice One for each profile. */

/** @type {ScopeChoice} */
const OUTSIDE_SCOPES = { path: "Outside all scopes", scopes: [null] };

/** A key with more values is an id. The menu has only its commonest, and the tables have all. */
const MANY_VALUES = 40;
const OFFERED_OF_MANY = 5;

/**
 * Each key's values in order, and then the lack of the key. Ids come last.
 * @param {{labels: Labels, samples?: number}[]} labelled
 */
function labelChoices(labelled) {
    /** @type {Map<string, Map<string, number>>} */
    const keys = new Map();
    for (const { labels, samples } of labelled)
        for (const [key, value] of labels) {
            const values = entryOf(keys, key, () => new Map());
            values.set(value, (values.get(value) ?? 0) + (samples ?? 0));
        }
    const groups = [...keys]
        .sort(
            ([a, x], [b, y]) =>
                +(x.size > MANY_VALUES) - +(y.size > MANY_VALUES) || (a < b ? -1 : 1),
        )
        .map(([key, samples]) => {
            const isId = samples.size > MANY_VALUES;
            const values = isId
                ? [...samples].sort((a, b) => b[1] - a[1]).map(([value]) => value)
                : [...samples.keys()].sort();
            /** @type {LabelChoice[]} */
            const all = [...values, null].map((value) => ({ key, value }));
            return { all, offered: isId ? all.slice(0, OFFERED_OF_MANY) : all };
        });
    return {
        all: groups.flatMap(({ all }) => all),
        offered: groups.flatMap(({ offered }) => offered),
    };
}

/** @returns {Span | null} */
function recalledSpan() {
    const [, first, last] = /^(\d+)-(\d+)$/.exec(recalled("span")[0] ?? "") ?? [];
    return first ? [+first, +last] : null;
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

export class Filters {
    #event;
    #process;
    #thread;
    #scope;
    #labels;
    #allLabels;
    #folds;
    #clear = button("Clear", "", () => {
        this.#process.choose((process) => process === null);
        this.#thread.choose((thread) => thread === null);
        this.#scope.choose((scope) => scope === null);
        this.#labels.choose([]);
        this.chooseSpan(null);
    });
    span = recalledSpan();
    /** @type {(() => void)[]} */
    #listeners = [];
    /**
     * Asking the menus for each of many stacks would be slow. Of each key's labels, one will do.
     * @type {{process: string | null, thread: string | null, scopes?: (Scope | null)[],
     *     labels: LabelChoice[][]}}
     */
    #chosen = { process: null, thread: null, labels: [] };

    /**
     * @param {object} from
     * @param {SampledEvent[]} from.events
     * @param {Stack[]} from.stacks
     * @param {Func[]} from.functions
     * @param {ScopeChoice[]} from.scopes
     * @param {Owner[]} [from.moreOwners] Those that may have no stack.
     * @param {SlowCall[]} [from.slowCalls] They may have labels that no stack has.
     */
    constructor({ events, stacks, functions, scopes, moreOwners = [], slowCalls = [] }) {
        const changed = () => this.#changed();
        const owners = [...stacks, ...moreOwners];
        const threads = [...new Set(owners.map(({ thread }) => thread))].sort();
        const processes = [...new Set(owners.map(({ process }) => process))].sort();
        const places = scopes.length > 0 ? [null, ...scopes, OUTSIDE_SCOPES] : [null];
        const labels = labelChoices([...stacks, ...slowCalls]);
        const folds = foldsOf(functions);

        this.#event = new Picker("Event", events, ({ name }) => name, changed);
        this.#process = new Picker(
            "Process",
            processes.length > 1 ? [null, ...processes] : [null],
            (name) => name ?? "All",
            changed,
        );
        this.#thread = new Picker("Thread", [null, ...threads], (name) => name ?? "All", changed);
        this.#scope = new Picker("Scope", places, (scope) => scope?.path ?? "All", changed);
        this.#allLabels = labels.all;
        this.#labels = new Chooser(
            "Label",
            labels.all,
            labels.offered,
            ({ key, value }) => `${key}: ${labelValue(value)}`,
            changed,
        );
        this.#folds = new Chooser("Fold", folds, folds, ({ name }) => name, changed);
        this.#folds.element.title = "Count these frames as their caller's own";
        const menus = [
            this.#event,
            this.#process,
            this.#thread,
            this.#scope,
            this.#labels,
            this.#folds,
        ];
        this.element = html("div", "filters", ...menus.map(({ element }) => element), this.#clear);
        this.#changed();
    }

    /** @returns {SampledEvent | undefined} */
    get event() {
        return this.#event.value;
    }

    get choosesThreads() {
        return this.#chosen.process !== null || this.#chosen.thread !== null;
    }

    get choosesLabels() {
        return this.#chosen.labels.length > 0;
    }

    get isNarrowed() {
        return this.choosesThreads || this.#scope.value !== null || this.choosesLabels;
    }

    /** @param {LabelChoice} label In place of the others of its key. */
    chooseLabel({ key, value }) {
        this.#labels.choose([
            ...[...this.#labels.chosen].filter((label) => label.key !== key),
            ...this.#allLabels.filter((label) => label.key === key && label.value === value),
        ]);
        this.#changed();
    }

    /** @param {Span | null} span */
    chooseSpan(span) {
        this.span = span;
        remember({ span: [span?.join("-") ?? null] });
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
        const labels = [...this.#labels.chosen];
        this.#chosen = {
            process: this.#process.value,
            thread: this.#thread.value,
            scopes: this.#scope.value?.scopes,
            labels: labels.map(({ key }) => labels.filter((label) => label.key === key)),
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
        const has = (/** @type {LabelChoice} */ { key, value }) =>
            (item.labels.get(key) ?? null) === value;
        return this.keepsOwner(item) && this.#chosen.labels.every((ofKey) => ofKey.some(has));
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

    /** @param {Stack[]} stacks */
    fold(stacks) {
        return folded(stacks, this.#folds.chosen);
    }

    /**
     * Those of the chosen event, process, thread and label.
     * @param {Stack[]} stacks
     */
    inAnyScope(stacks) {
        const { event } = this;
        return this.fold(
            stacks.filter(
                (stack) => (!event || stack.event === event) && this.#keepsInAnyScope(stack),
            ),
        );
    }

    /** @param {Stack[]} stacks */
    atAnyTime(stacks) {
        const { event } = this;
        return this.fold(
            stacks.filter((stack) => (!event || stack.event === event) && this.keeps(stack)),
        );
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
