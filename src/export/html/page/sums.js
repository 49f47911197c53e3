// Adding up stacks.

/** @param {Stack} stack */
export function leafOf(stack) {
    return stack.frames[stack.frames.length - 1];
}

/**
 * Its innermost frame of the program's own code; its leaf, if it has none or waited for a CPU.
 * @param {Stack} stack
 */
export function siteOf(stack) {
    const { frames } = stack;
    if (leafOf(stack).func.name === "[runnable]") return leafOf(stack);
    for (let i = frames.length - 1; i >= 0; i--) if (frames[i].own) return frames[i];
    return leafOf(stack);
}

/** @param {SampledEvent} event */
export function isElapsedTime({ measures }) {
    return measures === "elapsed_time";
}

/**
 * Whether each thread has a total of it, which its samples stand for.
 * @param {SampledEvent} event
 */
export function isOfThreads(event) {
    return !isOfHeap(event) && event.measures !== "lock_waits";
}

/** @param {SampledEvent} event */
export function isOfHeap({ measures }) {
    return measures.endsWith("_bytes");
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => number} measure
 */
export function sumOf(items, measure) {
    let sum = 0;
    for (const item of items) sum += measure(item);
    return sum;
}

/** @param {Stack[]} stacks */
export function weightOf(stacks) {
    return sumOf(stacks, (stack) => stack.weight);
}

/**
 * The value for `key`, which is made if there is none yet.
 * @template K, V
 * @param {Map<K, V>} map
 * @param {K} key
 * @param {() => V} make
 * @returns {V}
 */
export function entryOf(map, key, make) {
    let value = map.get(key);
    if (value === undefined) {
        value = make();
        map.set(key, value);
    }
    return value;
}

/**
 * The items that have a key, by that key, the heaviest group first.
 * @template {{weight: number}} T
 * @template K
 * @param {T[]} items
 * @param {(item: T) => K | null | undefined} keyOf
 */
export function ranked(items, keyOf) {
    /** @type {Map<K, {key: K, items: T[], weight: number}>} */
    const groups = new Map();
    for (const item of items) {
        const key = keyOf(item);
        if (key === null || key === undefined) continue;
        const group = entryOf(groups, key, () => ({ key, items: [], weight: 0 }));
        group.items.push(item);
        group.weight += item.weight;
    }
    return [...groups.values()].sort((a, b) => b.weight - a.weight);
}

/**
 * Whether `scope` is `outer` or lies inside it.
 * @param {Scope | null} scope
 * @param {Scope} outer
 */
export function isWithin(scope, outer) {
    let at = scope;
    while (at !== null && at !== outer) at = at.parent;
    return at !== null;
}
