// What each thread and each suspended task was doing at one moment.

import { card, factList, html } from "./dom.js";
import { pathOf } from "./slow_call.js";
import { siteOf, sumOf } from "./sums.js";
import { numberColumn, Table } from "./table.js";
import { count, duration, plural, siteName } from "./words.js";

const LISTED_MEMBERS = 200;

/** @param {Activity} activity */
function oldestOpen({ data }) {
    return data.calls.find(({ open_ns }) => open_ns !== null)?.open_ns ?? null;
}

/** @param {Activity} activity */
function whoIs({ data, stack }) {
    return data.state === "suspended" ? "task" : `${stack.thread} ${data.tid}`;
}

/** @param {Activity} activity */
function callsOf({ data }) {
    return data.calls
        .map(({ name, open_ns }) => (open_ns === null ? name : `${name} ${duration(open_ns)}`))
        .join(" / ");
}

/** @param {Activity} activity */
function labelsOf({ stack }) {
    return [...stack.labels].map((pair) => pair.join("=")).join(" ");
}

/** @param {Activity[]} members */
function membersTable(members) {
    /** @type {Table<Activity>} */
    const table = new Table({ limit: 5 });
    return table.show(
        [
            { title: "Each of them", kind: "text", key: whoIs },
            { title: "Open calls", kind: "text", key: (member) => callsOf(member) || null },
            { title: "Labels", kind: "name", key: (member) => labelsOf(member) || null },
        ],
        members.slice(0, LISTED_MEMBERS),
    ).element;
}

/**
 * @param {Activity[]} members
 * @param {Activity[]} all
 */
function groupDetail(members, all) {
    const [{ data, stack }] = members;
    const holder = data.holder === null ? null : all[data.holder];
    /** @type {[string, Content][]} */
    const facts = [["Stack", pathOf(stack)]];
    if (data.stack_age_ns > 0)
        facts.push(["As of", `its last sample, ${duration(data.stack_age_ns)} earlier`]);
    if (data.waits) facts.push(["Waits", data.waits]);
    if (holder) facts.push([`${whoIs(holder)}, ${holder.data.state}`, pathOf(holder.stack)]);
    return html("div", "activity", factList(facts), membersTable(members));
}

/** @param {NowData} now */
export function deadlockNotices({ deadlocks }) {
    return deadlocks.map(([heading, ...waits]) =>
        html(
            "div",
            "notice alarm",
            html("b", "", "Deadlock"),
            ` ${heading}`,
            html("ul", "", ...waits.map((wait) => html("li", "", wait))),
        ),
    );
}

/**
 * @param {NowData} now
 * @param {Activity[]} all
 */
export function nowCard(now, all) {
    /** @type {Table<Activity[]>} */
    const table = new Table({ limit: 10, detailOf: (members) => groupDetail(members, all) });
    const threads = all.filter(({ data }) => data.state !== "suspended").length;
    const note = `${plural(threads, "thread")} at ${now.utc} UTC; no filter divides them`;
    table.show(
        [
            { title: "Thread", kind: "text", key: ([first]) => whoIs(first) },
            numberColumn(
                "Alike",
                (members) => sumOf(members, ({ data }) => data.count),
                count,
                "How many have this stack",
            ),
            { title: "State", kind: "text", key: ([{ data }]) => data.state },
            numberColumn("Open for", ([first]) => oldestOpen(first), duration, "The oldest call"),
            {
                title: "Scope",
                kind: "text",
                key: ([{ data }]) => data.calls.map(({ name }) => name).join("/") || null,
            },
            { title: "Line", kind: "text", key: ([{ stack }]) => siteName(siteOf(stack)) },
            {
                title: "Function",
                kind: "text",
                key: ([{ stack }]) => siteOf(stack).func.label,
            },
            { title: "Waits", kind: "name", key: ([{ data }]) => data.waits },
        ],
        now.groups.map((group) => group.map((index) => all[index])),
    );
    return card("Now", [html("span", "note", note)], table.element);
}
