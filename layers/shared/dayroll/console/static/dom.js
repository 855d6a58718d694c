// Building elements. Text only ever becomes a text node, so nothing that users wrote can act.

import { get } from "./api.js";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export const h = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const show = (element, ...children) => element.replaceChildren(...present(children));

export const link = (target, ...children) => h("a", { href: `#${target}` }, children);

export const quiet = (...children) => h("p", { class: "quiet" }, children);

export const badge = (word, kind = word) => h("span", { class: `badge ${kind}` }, word);

export const section = (title, ...children) => h("section", {}, h("h2", {}, title), children);

export const heading = (title, about, ...actions) =>
  h("div", { class: "heading" },
    h("div", {}, h("h1", {}, title), quiet(about)),
    h("div", { class: "actions" }, actions));

export const errorText = (text) => text && h("pre", { class: "error" }, text);

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const pairs = (object) =>
  Object.entries(object ?? {})
    .filter(([, value]) => value != null && value !== false)
    .map(([name, value]) => `${name.replaceAll("_", " ")} ${JSON.stringify(value).replaceAll('"', "")}`)
    .join(" · ");

export function table(headers, rows, whenEmpty) {
  if (!rows.length) return quiet(whenEmpty);
  return h("div", { class: "scroll" },
    h("table", {},
      h("thead", {}, h("tr", {}, headers.map((name) => h("th", { scope: "col" }, name)))),
      h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell)))))));
}

/** A list from the API that grows a page at a time. */
export async function paged(target, query, draw) {
  const holder = h("div");
  const [items, unreadable] = [[], []];
  async function more(cursor) {
    const page = await get(target, { limit: 12, ...query, cursor });
    items.push(...page.items);
    unreadable.push(...page.unreadable);
    if (!page.items.length && page.cursor) return more(page.cursor);
    return show(holder, draw(items), unreadable.map(errorText), page.cursor && button("Show more", () => more(page.cursor)));
  }
  await more(null);
  return holder;
}

let noticeTimer;

export function notify(text, kind = "") {
  const notice = document.getElementById("notice");
  Object.assign(notice, { textContent: text, className: kind, hidden: false });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.hidden = true), kind ? 12000 : 4000);
}

export function button(label, act, kind) {
  async function onclick({ currentTarget }) {
    currentTarget.disabled = true;
    try {
      await act();
    } catch (error) {
      notify(error.message, "bad");
    }
    currentTarget.disabled = false;
  }
  return h("button", { type: "button", class: kind, onclick }, label);
}

/** Resolves to the form's values if the person confirms, and to null if not. */
export function confirmed(question, consequence, label, ...fields) {
  const dialog = h("dialog", { "aria-label": question });
  const form = h("form", { method: "dialog" },
    h("h2", {}, question), h("p", {}, consequence), fields,
    h("div", { class: "actions" },
      button("Cancel", () => dialog.close()),
      h("button", { class: "primary", value: "yes" }, label)));
  dialog.append(form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      resolve(dialog.returnValue === "yes" ? Object.fromEntries(new FormData(form)) : null);
      dialog.remove();
    });
  });
}
