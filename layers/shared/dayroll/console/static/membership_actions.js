// What staff can do to a membership. Each dialog makes its id once, so pressing twice writes once.

import { membershipPath, workspacePath } from "./address.js";
import { path } from "./api.js";
import { read, write } from "./data.js";
import { addDays } from "./dates.js";
import { asks, checkbox, choice, field, optionalField } from "./dialog.js";
import { actions, count, quiet } from "./widgets.js";

const PERIODS = { P1M: "A month", P3M: "Three months", P6M: "Six months", P1Y: "A year", P1W: "A week" };

const newId = (today) => `desk-${today}-${crypto.randomUUID().slice(0, 4)}`;

function result({ membership_id, timeline, standing }) {
  const through = standing.access_through ? `rights through ${standing.access_through}` : "rights with no end";
  const end = timeline.at(-1).status === "cancelled" && standing.entitled ? ", when it is cancelled" : "";
  return `${membership_id} is ${standing.status}${standing.entitled ? `, with ${through}${end}` : ""}.`;
}

const writer = (tenant, m) => (method, rest, body) => write(method, membershipPath(tenant, m.membership_id) + rest, body).then(result);

/** Whether a cancellation ends it, with no rejoin since. */
export const endsCancelled = (m) => Boolean(m.cancellation) && m.timeline.at(-1).status === "cancelled";

/** Like `asks`, for a dialog that is refused if the membership changes while it is open. */
const asksAbout = (tenant, m) => (label, describe, kind) =>
  asks(label, () => ({ basis: [membershipPath(tenant, m.membership_id), m], ...describe() }), kind);

export function membershipActions(tenant, m) {
  if (read(workspacePath(tenant), { every: 60 }).value?.closed) return quiet("The workspace is closed, so nothing can be changed.");
  const [send, asks, today, name] = [writer(tenant, m), asksAbout(tenant, m), m.standing.on, m.membership_id];
  const everyone = m.dependants.length ? ` This also applies to its ${count(m.dependants.length, "dependant")}.` : "";

  const renew = asks("Renew", () => ({
    question: `Renew ${name}?`,
    consequence: `The new term follows on from the present one, or starts today if that has ended or been cancelled. No payment is taken.${everyone}`,
    fields: [
      choice("For", "period", PERIODS),
      field("Invoice or term id", "term_id", { value: newId(today) }),
      endsCancelled(m) && checkbox("Rejoin, despite the cancellation", "rejoin"),
    ],
    act: async ({ rejoin, ...term }) => {
      if (m.terms.some((t) => t.term_id === term.term_id)) throw new Error(`It already has a term ${term.term_id}; give another id.`);
      return send("POST", "/renewals", { ...term, rejoin: Boolean(rejoin) });
    },
  }), "primary");

  const freeze = asks("Freeze", () => ({
    question: `Freeze ${name}?`,
    consequence: `A frozen day gives no rights.${everyone}`,
    fields: [
      field("From", "starts_on", { type: "date", value: today }),
      optionalField("Through (empty for no end)", "ends_on", { type: "date" }),
      checkbox("Give the frozen days back at the end", "credit", { checked: "" }),
    ],
    act: async ({ starts_on, ends_on, credit }) => {
      if (m.freezes.some((f) => f.starts_on === starts_on)) throw new Error(`It already has a freeze from ${starts_on}; change that one's end instead.`);
      return send("POST", "/freezes", { starts_on, ends_on: ends_on || null, credit: Boolean(credit) });
    },
  }));

  const credit = asks("Credit", (id = newId(today)) => ({
    question: `Give ${name} free days?`,
    consequence: `They are spent on the next days that no term covers${endsCancelled(m) ? ", but give nothing after the cancellation" : ""}.${everyone}`,
    fields: field("Days", "days", { type: "number", min: 1, value: 7 }),
    act: ({ days }) => send("PUT", path`/credits/${id}`, { days: Number(days) }),
  }));

  const cancel = asks("Cancel membership", () => ({
    question: `Cancel ${name}?`,
    consequence: `After its last day it gives no rights and no grace, whatever is paid.${everyone}`,
    fields: optionalField("Last day (empty to end it now)", "last_day", { type: "date", min: addDays(today, -1), value: m.covered_through >= today ? m.covered_through : "" }),
    act: ({ last_day }) => send("PUT", "/cancellation", { last_day: last_day || "now" }),
  }));

  const withdraw = asks("Withdraw cancellation", () => ({
    question: `Withdraw the cancellation of ${name}?`,
    consequence: "Its terms then count as if it had not been cancelled.",
    act: () => send("DELETE", "/cancellation"),
  }));

  return actions(renew, freeze, credit, endsCancelled(m) ? withdraw : cancel);
}

export const endFreeze = (tenant, m, freeze) =>
  (freeze.ends_on ?? "9999") >= m.standing.on && asks("End freeze", () => ({
    question: `End the freeze from ${freeze.starts_on}?`,
    consequence: "A last day just before its first removes it.",
    fields: field("Its last day", "ends_on", { type: "date", value: addDays([m.standing.on, freeze.starts_on].sort()[1], -1) }),
    act: (body) => writer(tenant, m)("PUT", `/freezes/${freeze.starts_on}`, body),
  }));

export const takeCreditBack = (tenant, m, credit) =>
  asks("Take back", () => ({
    question: `Take back the ${count(credit.days, "free day")} of ${credit.granted_on}?`,
    consequence: "Rights then end that much sooner.",
    act: () => writer(tenant, m)("DELETE", path`/credits/${credit.credit_id}`),
  }));
