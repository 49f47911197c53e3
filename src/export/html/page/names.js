// Short forms of long C++ and Rust names, and finding a name.

import { entryOf } from "./sums.js";

const LONG_NAME = 48;

/**
 * A C++ name without its parameters and template arguments. An operator keeps its own brackets.
 * @param {string} name
 */
export function brief(name) {
    const parts = name.replaceAll("(anonymous namespace)::", "").split(/(operator[<=>-]+|[<>()])/);
    let depth = 0;
    let kept = "";
    for (const part of parts) {
        if ((part === ">" || part === ")") && depth > 0) depth--;
        if (depth === 0) kept += part;
        if (part === "<" || part === "(") depth++;
    }
    return depth === 0 ? kept : name;
}

/**
 * Its class or namespace, and its own name with all that follows. A lambda goes by its function.
 * @param {string} name
 */
function ownParts(name) {
    const parts = [""];
    let depth = 0;
    for (const piece of name.split(/(operator[<=>-]+|[<>(){}[\]]|::)/)) {
        if (piece.length === 1)
            depth += "<({[".includes(piece) ? 1 : ">)}]".includes(piece) ? -1 : 0;
        if (piece === "::" && depth === 0) parts.push("");
        else parts[parts.length - 1] += piece;
    }
    const lambda = parts.findIndex((part) => part.startsWith("{"));
    const own = lambda > 0 ? lambda - 1 : parts.length - 1;
    const outer = own > 0 && !parts[own - 1].startsWith("(") ? `${parts[own - 1]}::` : "";
    return [outer, parts.slice(own).join("::")];
}

/**
 * Gives each long name the first of its shorter forms that no other function shares.
 * @param {Func[]} functions
 */
export function labelFunctions(functions) {
    /** @type {((name: string) => string)[]} */
    const forms = [
        (name) => (brief(name).length <= LONG_NAME ? brief(name) : brief(ownParts(name).join(""))),
        (name) => brief(ownParts(name)[0]) + ownParts(name)[1],
        brief,
        (name) => ownParts(name).join(""),
    ];
    const taken = new Set(functions.map(({ name }) => name));
    let left = functions.filter(({ name }) => name.length > LONG_NAME);
    for (const formOf of forms) {
        /** @type {Map<string, Func[]>} */
        const groups = new Map();
        for (const func of left) entryOf(groups, formOf(func.name), () => []).push(func);
        left = [];
        for (const [label, group] of groups) {
            const isOwn = !taken.has(label) && group.every(({ name }) => name === group[0].name);
            taken.add(label);
            for (const func of group) {
                if (isOwn) func.label = label;
                else left.push(func);
            }
        }
    }
}

/**
 * All that the page may show for it.
 * @param {Func} func
 */
export function spellingsOf({ name, label }) {
    return [name, label, brief(name)];
}

/**
 * The text is a regular expression only if no name has it as it stands, since C++ names are full of
 * the characters that are special there. Case matters once there is a capital.
 * @param {string} typed
 * @returns {Finder | null}
 */
export function finderOf(typed) {
    const text = typed.trim().replace(/^…|…$/g, "");
    const flags = text === text.toLowerCase() ? "i" : "";
    const literal = text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    if (text === "") return null;
    return (items, namesOf) => {
        const matching = (/** @type {RegExp} */ pattern) =>
            items.filter((item) => namesOf(item).some((name) => pattern.test(name)));
        const found = matching(new RegExp(literal, flags));
        try {
            return found.length > 0 ? found : matching(new RegExp(text, flags));
        } catch {
            return found;
        }
    };
}
