// The choice of an event, a thread and a scope.

import { button, html } from "./dom.js";
import { isWithin } from "./sums.js";

/** @typedef {{path: string, scopes: (Scope | null)[]}} ScopeChoice One for each profile. */

/** @type {ScopeChoice} */
const OUTSIDE_SCOPES = { path: "Outside all scopes", scopes: [null] };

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
    #thread;
    #scope;
    #clear = button("Clear", "", () => {
        this.#thread.choose((thread) => thread === null);
        this.chooseScope(null);
    });
    /** @type {(() => void)[]} */
    #listeners = [];

    /**
     * @param {SampledEvent[]} events
     * @param {Stack[]} stacks
     * @param {ScopeChoice[]} scopes
     * @param {string[]} moreThreads The names of those that may have no stack.
     */
    constructor(events, stacks, scopes, moreThreads) {
        const changed = () => this.#changed();
        const threads = [
            ...new Set([...stacks.map(({ thread }) => thread), ...moreThreads]),
        ].sort();
        const places = scopes.length > 0 ? [null, ...scopes, OUTSIDE_SCOPES] : [null];

        this.#event = new Picker("Event", events, ({ name }) => name, changed);
        this.#thread = new Picker("Thread", [null, ...threads], (name) => name ?? "All", changed);
        this.#scope = new Picker("Scope", places, (scope) => scope?.path ?? "All", changed);
        this.#clear.hidden = true;
        const pickers = [this.#event, this.#thread, this.#scope].map(({ element }) => element);
        this.element = html("div", "filters", ...pickers, this.#clear);
    }

    /** @returns {SampledEvent | undefined} */
    get event() {
        return this.#event.value;
    }

    get thread() {
        return this.#thread.value;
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
        this.#clear.hidden = this.thread === null && this.#scope.value === null;
        for (const listener of this.#listeners) listener();
    }

    /**
     * Those of the chosen event and thread.
     * @param {Stack[]} stacks
     */
    inAnyScope(stacks) {
        const { event, thread } = this;
        return stacks.filter(
            (stack) =>
                (!event || stack.event === event) && (thread ?? stack.thread) === stack.thread,
        );
    }

    /** @param {Stack[]} stacks */
    apply(stacks) {
        const chosen = this.#scope.value?.scopes;
        const isKept = (/** @type {Stack} */ { scope }) =>
            !chosen || chosen.some((outer) => (outer ? isWithin(scope, outer) : scope === null));
        return this.inAnyScope(stacks).filter(isKept);
    }
}
