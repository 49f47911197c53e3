// From the JSON in the page to profiles. This is the inverse of packing.c.

import { labelFunctions } from "./names.js";
import { isOfHeap } from "./sums.js";
import { baseName, visible } from "./words.js";

const ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

class Unpacker {
    #values = new Uint8Array(128);
    #at = 0;
    #text;

    /** @param {string} text */
    constructor(text) {
        this.#text = text;
        for (let i = 0; i < ALPHABET.length; i++) this.#values[ALPHABET.charCodeAt(i)] = i;
    }

    number() {
        // Not with shifts, which stop at 32 bits.
        for (let value = 0, unit = 1; ; unit *= 32) {
            const digit = this.#values[this.#text.charCodeAt(this.#at++)];
            value += (digit & 31) * unit;
            if (!(digit & 32)) return value;
        }
    }

    /**
     * @template T
     * @param {T[]} items
     */
    optional(items) {
        const number = this.number();
        return number === 0 ? null : items[number - 1];
    }

    /**
     * @template T
     * @param {(index: number) => T} read
     */
    list(read) {
        const items = [];
        for (let i = 0, length = this.number(); i < length; i++) items.push(read(i));
        return items;
    }
}

/** @param {ScopeData[]} list */
function linkScopes(list) {
    /** @type {Scope[]} */
    const scopes = [];
    for (const data of list) {
        const parent = data.parent === null ? null : scopes[data.parent];
        const names = [data.name];
        for (let outer = parent; outer; outer = outer.parent) names.unshift(outer.data.name);
        const path = names.join(names.some((name) => name.includes("/")) ? " > " : "/");
        const scope = { data, path, parent, children: [] };
        parent?.children.push(scope);
        scopes.push(scope);
    }
    return scopes;
}

/**
 * Each call of the result reads the frames of the next stack.
 * @param {Unpacker} input
 * @param {Frame[][]} locations
 */
function frameReader(input, locations) {
    /** @type {Frame[]} */
    const frames = [];
    const ends = [0]; // how many frames the first so many locations have
    return () => {
        let depth = input.number();
        let end = ends[depth];
        for (let added = input.number(); added > 0; added--) {
            for (const frame of locations[input.number()]) frames[end++] = frame;
            ends[++depth] = end;
        }
        return frames.slice(0, end);
    };
}

/**
 * Each call of the result reads a set of labels, which is spelled out only the first time.
 * @param {Unpacker} input
 * @param {string[]} texts
 */
function labelReader(input, texts) {
    /** @type {Labels[]} */
    const sets = [];
    /** @returns {[string, string]} */
    const readLabel = () => [texts[input.number()], texts[input.number()]];
    return () => {
        const index = input.number();
        sets[index] ??= new Map(input.list(readLabel));
        return sets[index];
    };
}

/**
 * Adds what only the stacks of the heap have.
 * @param {Unpacker} input
 * @param {Stack} stack
 */
function readBlocks(input, stack) {
    if (!isOfHeap(stack.event)) return stack;
    stack.objects = input.number();
    stack.variance = input.number();
    stack.growth = input.number();
    stack.meanMs = input.number();
    stack.oldestMs = input.number();
    return stack;
}

/**
 * @param {Unpacker} input
 * @param {ProfileData} data
 * @param {Stack} stack
 */
function readTimes(input, { axis }, stack) {
    if (axis)
        stack.times = input.list(() => ({
            column: input.number(),
            samples: input.number(),
            weight: input.number(),
        }));
    return stack;
}

/**
 * The part of a stack that was sampled in slow calls, and the rest; whichever there are.
 * @param {Stack} stack
 * @param {number} samples
 * @param {number} weight
 */
function splitSlow(stack, samples, weight) {
    if (weight === 0) return [stack];
    if (weight === stack.weight) return [{ ...stack, slow: true }];
    const latency = (stack.latency * samples) / Math.max(stack.samples, 1);
    const timesOf = (/** @type {number} */ share) =>
        stack.times.map((time) => ({
            ...time,
            samples: time.samples * share,
            weight: time.weight * share,
        }));
    const times = timesOf(weight / stack.weight);
    stack.times = timesOf(1 - weight / stack.weight);
    stack.samples -= samples;
    stack.weight -= weight;
    stack.latency -= latency;
    return [stack, { ...stack, samples, weight, latency, times, slow: true }];
}

/**
 * @param {ProfileData} data
 * @returns {Profile}
 */
export function decodeProfile(data) {
    const { texts, events } = data;
    const input = new Unpacker(data.packed);
    const scopes = linkScopes(data.scopes);
    const modules = data.modules.map((module) => ({ ...module, name: baseName(module.path) }));
    const functions = input.list((index) => {
        const name = texts[input.number()];
        return { index, name, label: name, module: input.optional(modules) };
    });
    labelFunctions(functions);
    const locations = input.list(() =>
        input.list((index) => ({
            func: functions[input.number()],
            file: input.optional(texts),
            line: input.number(),
            own: input.number() === 1,
            inlined: index > 0,
        })),
    );
    const touched = input.list(() => ({
        module: input.optional(modules),
        variable: input.optional(texts),
    }));
    const readLabels = labelReader(input, texts);
    const readFrames = frameReader(input, locations);
    const readStack = () => ({
        frames: readFrames(),
        event: events[input.number()],
        thread: texts[input.number()],
        process: texts[input.number()],
        scope: input.optional(scopes),
        datum: input.optional(touched),
        labels: readLabels(),
        samples: input.number(),
        weight: input.number(),
        latency: input.number(),
        slow: false,
        objects: 0,
        variance: 0,
        growth: 0,
        meanMs: 0,
        oldestMs: 0,
        times: [],
    });
    const stacks = input
        .list(() =>
            splitSlow(
                readTimes(input, data, readBlocks(input, readStack())),
                input.number(),
                input.number(),
            ),
        )
        .flat();
    const slowCalls = data.slow_calls.map((call) => ({
        data: call,
        scope: scopes[call.scope],
        parts: call.parts.map((part) => ({ ...part, scope: scopes[part.scope] })),
        labels: readLabels(),
        stacks: input.list(readStack),
    }));
    const activities = (data.now?.activities ?? []).map((each) => ({
        data: each,
        stack: readStack(),
    }));
    return {
        data,
        modules,
        functions,
        frames: locations.flat(),
        scopes,
        stacks,
        slowCalls,
        activities,
    };
}

/**
 * Every text is made fit to show here, once.
 * @param {string} json
 * @returns {PageData}
 */
export function parsePage(json) {
    return JSON.parse(json, (key, value) =>
        typeof value === "string" && key !== "packed" ? visible(value) : value,
    );
}
