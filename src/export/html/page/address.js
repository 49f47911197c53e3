// What the reader has chosen, kept in the address, so that a reload, Back or a link shows the same.

function inAddress() {
    return new URLSearchParams(location.hash.slice(1));
}

/** @param {string} name */
export function recalled(name) {
    return inAddress().getAll(name);
}

/** @param {Record<string, (string | null | false)[]>} choices What is not text is left out. */
export function remember(choices) {
    const all = inAddress();
    for (const [name, values] of Object.entries(choices)) {
        all.delete(name);
        for (const value of values) if (typeof value === "string") all.append(name, value);
    }
    all.sort();
    if (`${all}` !== location.hash.slice(1)) history.replaceState(null, "", `#${all}`);
}

/**
 * Stands for a name, which may be thousands of characters long.
 * @param {string} name
 */
export function tokenOf(name) {
    let hash = 0x811c9dc5;
    for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x01000193);
    return (hash >>> 0).toString(36);
}
