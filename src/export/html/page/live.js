// On a page that the endpoint has served: asking it for another window.

import { button, html } from "./dom.js";

/** @type {[parameter: string, label: string, hint: string][]} */
const FIELDS = [
    ["seconds", "Seconds", "all so far"],
    ["events", "Events", "its own"],
    ["hz", "Hz", "its own"],
];

const USUAL_EVENTS = ["cpu", "wall", "cpu,wall", "cpu,mutex", "heap", "page-faults", "cycles"];
const USUAL_SECONDS = "10";

/** Null for a copy that was saved to a file. */
export function liveControls() {
    if (!location.protocol.startsWith("http")) return null;
    const asked = new URLSearchParams(location.search);
    const inputs = FIELDS.map(([name, , placeholder]) =>
        html("input", { name, placeholder, value: asked.get(name) ?? "", spellcheck: "false" }),
    );
    const [seconds, events] = inputs;
    const status = html("span", { class: "note", role: "status" });
    const take = () => {
        if (inputs.some(({ value }) => value.trim() !== "") && seconds.value.trim() === "")
            seconds.value = USUAL_SECONDS;
        const given = inputs.filter(({ value }) => value.trim() !== "");
        status.textContent = given.length > 0 ? "Waiting for the window to end…" : "";
        const query = new URLSearchParams(given.map(({ name, value }) => [name, value.trim()]));
        location.assign(`?${query}`);
    };

    events.setAttribute("list", "usual-events");
    for (const input of inputs)
        input.addEventListener("keydown", ({ key }) => key === "Enter" && take());
    window.addEventListener("pageshow", () => status.replaceChildren());
    return html(
        "div",
        { class: "filters live", role: "group", "aria-label": "Another window" },
        ...inputs.map((input, i) => html("label", "", html("span", "", FIELDS[i][1]), input)),
        html(
            "datalist",
            { id: "usual-events" },
            ...USUAL_EVENTS.map((value) => html("option", { value })),
        ),
        button("Take a profile", "", take),
        status,
    );
}
