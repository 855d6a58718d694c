// A workspace's amnesty and its bulk changes, with the means to end, extend and undo them.

import { call, path } from "./api.js";
import { write } from "./data.js";
import { addDays, inZone } from "./dates.js";
import { ask, asks, checkbox, field, whileStillHere } from "./dialog.js";
import { h } from "./dom.js";
import { actions, badge, button, count, listPanel, pairs, section, shortId, table } from "./widgets.js";

const CONFLICTS_SHOWN = 8;

const inForce = ({ w, sweep }) => w.amnesties.findLast((a) => !a.ended && a.last >= sweep.today);

export function amnesty(view) {
  const [held, { base, sweep }] = [inForce(view), view];
  if (!held && !sweep.braked_through) return null;
  const end = asks(held ? "End" : "Accept the lapses", () => ({
    question: held ? "End the amnesty today?" : "Accept today's lapses?",
    consequence: "Everyone who has not paid is without rights from now on.",
    label: held ? "End amnesty" : "Accept",
    act: () => write("DELETE", `${base}/amnesty`).then(() => "No amnesty is in force."),
  }));
  const title = held ? (held.by_brake ? "The brake is holding a mass lapse" : "Amnesty") : "A mass lapse followed the amnesty";
  const words = held
    ? `Whoever would lapse from ${held.first} keeps their rights through ${held.last}. ${held.by_brake ? "Started by" : "Reason:"} ${held.reason}${held.actor && !held.by_brake ? ` (${held.actor})` : ""}.`
    : "The amnesty ran out today, and those it held have lapsed. A new one from today gives their rights back.";
  return h("section", { class: "banner", "aria-label": "Amnesty" },
    h("div", { class: "trouble" }, h("div", {}, h("h2", {}, title), h("p", {}, words)),
      !view.w.closed && actions(held && amnestyDialog(view, "Extend", held), end)));
}

export const startAmnesty = (view) => !inForce(view) && amnestyDialog(view, "Start amnesty");

const amnestyDialog = ({ base, sweep }, label, held) =>
  asks(label, () => ({
    question: held ? "Extend the amnesty?" : "Start an amnesty?",
    consequence: "Whoever would lapse in these days stays in grace to the last of them. A first day in the past reinstates those who have lapsed since.",
    fields: [
      !held && field("From", "from", { type: "date", value: sweep.today }),
      field("Through", "through", { type: "date", value: addDays(held?.last ?? sweep.today, 3), min: held?.last ?? sweep.today }),
      field("Reason", "reason", { value: held?.by_brake ? "" : held?.reason }),
    ],
    act: (body) => write("PUT", `${base}/amnesty`, { from: held?.first > sweep.today ? held.first : undefined, ...body })
      .then(() => `The amnesty runs through ${body.through}.`),
  }));

export function bulkChanges({ base, w }, reading) {
  const what = (c) => {
    const settings = Object.keys(c.new_settings).map((name) => `${name.replaceAll("_", " ")} ${c.old_settings[name]} → ${c.new_settings[name]}`);
    return [...settings, pairs(Object.fromEntries(Object.entries(c.counts).filter(([, n]) => n)))].filter(Boolean).join(" · ");
  };
  const row = (c) => [
    inZone(c.at, w.timezone),
    [c.kind, " ", !c.finished && badge("unfinished", "stale"), c.undone_by && badge("undone")],
    c.actor && shortId(c.actor),
    h("small", {}, what(c)),
    !c.undone_by && !w.closed && button("Undo", () => undo(base, w, c)),
  ];
  return section("Bulk changes", null,
    listPanel(reading, "changes", (items) => table(["When", "Kind", "By", "What", ""], items.map((c) => Object.assign(row(c), { key: c.change_id })), "No import, bulk credit or change of settings yet.")));
}

async function undo(base, w, change) {
  const target = base + path`/changes/${change.change_id}/undo`;
  const preview = await whileStillHere(call("POST", target, { dry_run: true }));
  if (!preview) return;
  const { restored, conflicts, effect } = preview;
  const noun = change.kind === "settings" ? "setting" : "record";
  const kept = conflicts.slice(0, CONFLICTS_SHOWN).map((c) => h("li", {}, c.membership_id && [shortId(c.membership_id), ": "], c.reason));
  ask({
    question: `Undo the ${change.kind} of ${inZone(change.at, w.timezone)}?`,
    consequence: [
      h("p", {}, `It puts back ${count(restored, noun)}. Rights are gained by ${count(effect.gains.length, "membership")} and lost by ${effect.loses.length}.`),
      conflicts.length > 0 && [h("p", {}, `It keeps ${count(conflicts.length, "later change")}:`), h("ul", {}, kept)],
    ],
    fields: effect.needs_confirmation && checkbox(`Take rights from ${count(effect.loses.length, "membership")}`, "confirm", { required: "" }),
    label: "Undo",
    act: async ({ confirm }) => `Put back ${count((await write("POST", target, { confirm: Boolean(confirm) })).restored, noun)}.`,
  });
}
