// One person: the door's answer, their block, and every membership that covers them.

import { membershipPath, personPath, workspacePath } from "./address.js";
import { read, write } from "./data.js";
import { inZone } from "./dates.js";
import { asks, field, optionalField } from "./dialog.js";
import { h } from "./dom.js";
import { membershipActions } from "./membership_actions.js";
import { outlook, people } from "./membership.js";
import { timeline } from "./timeline.js";
import { badge, heading, link, panel, quiet, section, shortId, table } from "./widgets.js";

export function doorAnswer(door) {
  const answer = door.entitled ? badge("may enter", "active") : badge("refused", "lapsed");
  return [answer, ` on ${door.on}: ${door.reason}.`];
}

export function person(query, tenant, id) {
  const base = personPath(tenant, id);
  const door = read(`${base}/standing`, { every: 3 });
  // A person's record holds whole histories, so it is read again mainly when the door's answer changes.
  const refresh = { every: 10, follows: door.value && JSON.stringify(door.value) };
  const record = read(base, refresh);
  // That record names nobody else, so each household comes from its membership's own route.
  const memberships = (door.value?.memberships ?? []).map((held) => read(membershipPath(tenant, held.membership_id), refresh));
  const zone = read(workspacePath(tenant), { every: 60 }).value?.timezone;
  return [
    heading(id, "Person", door.value && (door.value.blocked ? unblock(base, id) : block(base, id))),
    section("At the door", null, door.error?.status === 404 ? h("p", {}, badge("refused", "lapsed"), ` as ${door.error.message}.`) : panel(door, (answer) => h("p", {}, doorAnswer(answer)))),
    h("div", {}, memberships.map((reading) => panel(reading, (m) => covering(tenant, id, m)))),
    record.error?.status === 404 ? quiet("Nothing is stored about this person.") : panel(record, (found) => [
      !found.memberships.length && quiet("No membership covers this person."),
      found.block_history.length > 0 && zone && blocks(found.block_history, zone),
    ]),
  ];
}

function covering(tenant, id, m) {
  const target = membershipPath(tenant, m.membership_id);
  return h("section", { "aria-label": `Membership ${m.membership_id}`, "data-key": m.membership_id },
    h("div", { class: "tools" },
      h("h2", {}, m.member_id === id ? "Holds " : "Is a dependant on ", shortId(m.membership_id, target)),
      membershipActions(tenant, m)),
    quiet(people(tenant, m)), outlook(m), timeline(m), link(target, "Its periods, freezes, credits and history"));
}

function blocks(history, zone) {
  const row = (b) => [inZone(b.at, zone), b.lifted ? "lifted" : `blocked ${b.through ? `through ${b.through}` : "with no end"}`, h("small", {}, b.reason), b.actor];
  return section("Blocks", null, table([`When, in ${zone}`, "What", "Reason", "By"], history.map(row)));
}

const block = (base, id) =>
  asks("Block", () => ({
    question: `Block ${id}?`,
    consequence: "The door refuses this person, whatever covers them. Their memberships and the rest of their household are not affected.",
    fields: [field("Reason", "reason"), optionalField("Through (empty for no end)", "through", { type: "date" })],
    act: ({ reason, through }) => write("PUT", `${base}/block`, { reason, through: through || null }).then(() => "Blocked."),
  }));

const unblock = (base, id) =>
  asks("Lift block", () => ({
    question: `Lift the block on ${id}?`,
    consequence: "The door then goes by their memberships again.",
    act: () => write("DELETE", `${base}/block`).then(() => "The block is lifted."),
  }));
