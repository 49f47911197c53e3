// Counting the frames of std:: or of a library as their caller's own.

import { ranked } from "./sums.js";

/** @typedef {{name: string, functions: Set<Func>}} Fold */

/**
 * @param {Func[]} functions
 * @returns {Fold[]}
 */
export function foldsOf(functions) {
    const standard = functions.filter(({ name }) => /^<?(std|__gnu_cxx|core|alloc)::/.test(name));
    const libraries = ranked(
        functions.map((func) => ({ func, weight: 1 })),
        ({ func: { module } }) => (module?.kind === "executable" ? null : module?.name),
    );
    return [
        ...(standard.length > 0 ? [{ name: "std::", functions: new Set(standard) }] : []),
        ...libraries.map(({ key, items }) => ({
            name: key,
            functions: new Set(items.map(({ func }) => func)),
        })),
    ];
}

/**
 * What they call stays. A stack that has nothing else keeps its first frame.
 * @param {Stack[]} stacks
 * @param {Set<Fold>} folds
 */
export function folded(stacks, folds) {
    if (folds.size === 0) return stacks;
    const gone = new Set([...folds].flatMap(({ functions }) => [...functions]));
    return stacks.map((stack) => {
        const frames = stack.frames.filter(({ func }) => !gone.has(func));
        return { ...stack, frames: frames.length > 0 ? frames : stack.frames.slice(0, 1) };
    });
}
