// The parts that every view is made of.

import { setQuery } from "./address.js";
import { isOutdated, readAgain } from "./data.js";
import { age } from "./dates.js";
import { h } from "./dom.js";

const LONGEST_ID = 20;
const MINUTE = 60000;

export const link = (target, ...children) => h("a", { href: `#${target}` }, children);

export const quiet = (...children) => h("p", { class: "quiet" }, children);

export const badge = (word, kind = word) => h("span", { class: `badge ${kind}` }, word);

export const errorText = (text) => text && h("p", { class: "error" }, text);

export const actions = (...buttons) => h("div", { class: "actions" }, buttons);

export const heading = (title, about, ...buttons) =>
  h("div", { class: "heading" }, h("div", {}, h("h1", {}, title), quiet(about)), actions(buttons));

export const section = (title, tools, ...children) =>
  h("section", { "aria-label": title }, h("div", { class: "tools" }, h("h2", {}, title), tools), children);

export const number = (value) => value.toLocaleString("en");

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const dotted = (...parts) => parts.filter(Boolean).flatMap((part, n) => (n ? [" · ", part] : [part]));

export const pairs = (object) =>
  Object.entries(object ?? {})
    .filter(([, value]) => value != null && value !== false)
    .map(([name, value]) => `${name.replaceAll("_", " ")} ${JSON.stringify(value).replaceAll('"', "")}`)
    .join(" · ");

/** Ids often share a prefix, so a long one keeps both its ends. It links to `target`, if given. */
export function shortId(id, target) {
  const text = id.length > LONGEST_ID ? `${id.slice(0, 10)}…${id.slice(-6)}` : id;
  const whole = text === id ? null : id;
  return h(target ? "a" : "span", { class: "id", href: target && `#${target}`, title: whole, "aria-label": target && whole }, text);
}

/** A row is known by its first cell. On a phone it becomes a card of labelled cells. */
export function table(headers, rows, whenEmpty) {
  if (!rows.length) return whenEmpty && quiet(whenEmpty);
  function row(cells) {
    const columns = cells.map((cell, n) => h("td", { "data-label": headers[n] }, h("div", {}, cell)));
    return h("tr", { "data-key": columns[0].textContent }, columns);
  }

  return h("table", { class: "records" },
    h("thead", {}, h("tr", {}, headers.map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, rows.map(row)));
}

/** Draws a reading's value, with what is wrong with it or how old it is. */
export function panel(reading, draw) {
  if (reading.value === undefined) {
    return h("div", {}, reading.error ? errorText(`Cannot be read: ${reading.error.message}.`) : h("p", { class: "quiet loading" }, "Loading…"));
  }
  const isOld = Date.now() - reading.at > MINUTE;
  return h("div", { class: isOutdated(reading) && "outdated" },
    h("div", {}, draw(reading.value)),
    isOutdated(reading)
      ? h("p", { class: "warning" }, `This was read ${age(reading.at)}, and may have changed.`)
      : isOld && quiet(`Read ${age(reading.at)}. `, button("Read again", readAgain, "plain")));
}

/** A panel of a list, whose length is in the address under the name `state`. */
export function listPanel(reading, state, draw) {
  return panel(reading, ({ items, unreadable, more }) => [
    draw(items),
    h("div", {}, unreadable.map(errorText)),
    more && button("Show more", () => setQuery({ [state]: items.length + 25 }), "more"),
  ]);
}

export const rowsIn = (query, state, atFirst = 10) => Math.max(1, Math.floor(Number(query[state])) || atFirst);

let noticeTimer;

export function notify(text, kind = "") {
  const notice = document.getElementById("notice");
  Object.assign(notice, { textContent: text, className: kind, hidden: false });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.hidden = true), kind ? 12000 : 5000);
}

const working = new WeakSet();

/** `act` may resolve to a sentence to announce. A disabled button would lose the focus, so none is. */
export function button(label, act, kind) {
  async function onclick({ currentTarget }) {
    if (working.has(currentTarget)) return;
    working.add(currentTarget);
    try {
      const said = await act();
      if (typeof said === "string") notify(said);
    } catch (error) {
      notify(error.message, "bad");
    }
    working.delete(currentTarget);
  }
  return h("button", { type: "button", class: kind, onclick }, label);
}
