// A workspace's members: finding one by either kind of id, and listing them by status.

import { membershipPath, personPath, setQuery } from "./address.js";
import { read } from "./data.js";
import { h } from "./dom.js";
import { doorAnswer } from "./person.js";
import { badge, listPanel, number, panel, quiet, rowsIn, section, shortId, table } from "./widgets.js";

const STATUSES = ["upcoming", "active", "frozen", "grace", "lapsed", "cancelled"];

export function members({ query, tenant, base, follows }) {
  const status = STATUSES.includes(query.status) ? query.status : "active";
  const tile = ([name, total]) =>
    h("button", { type: "button", class: "tile", "aria-pressed": `${name === status}`, onclick: () => setQuery({ status: name, members: null }) },
      h("b", {}, number(total)), badge(name));
  const row = (m) => [
    shortId(m.membership_id, membershipPath(tenant, m.membership_id)),
    shortId(m.member_id, personPath(tenant, m.member_id)),
    m.plan, badge(m.status), m.covered_through ?? "–", m.access_through ?? "–",
  ];
  const headers = ["Membership", "Holder", "Plan", "Status", "Covered through", "Access through"];
  const list = read(`${base}/memberships`, { query: { status }, rows: rowsIn(query, "members"), follows });
  return section("Members", finder(query),
    query.found && found(tenant, query.found),
    panel(read(`${base}/counts`, { follows }), (counts) => h("div", { class: "tiles" }, Object.entries(counts).map(tile))),
    listPanel(list, "members", (items) => table(headers, items.map(row), `No membership is ${status}.`)));
}

function finder(query) {
  const label = "A member's or a membership's id";
  const oninput = ({ target }) => setQuery({ typed: target.value, found: null });
  const onsubmit = (event) => {
    event.preventDefault();
    setQuery({ found: query.typed?.trim() });
  };
  return h("form", { class: "actions", role: "search", onsubmit },
    h("input", { type: "search", value: query.typed, placeholder: label, "aria-label": label, oninput }),
    h("button", {}, "Find"));
}

/** One id can be a person's and someone else's membership's, so both are always looked up. */
function found(tenant, id) {
  const result = (kind, reading, draw) =>
    h("div", { class: "found", role: "group", "aria-label": kind }, h("strong", {}, kind),
      reading.error?.status === 404 ? quiet(`No ${kind.toLowerCase()} has this id.`) : panel(reading, draw));
  const person = (door) =>
    door.memberships.length || door.blocked
      ? [shortId(id, personPath(tenant, id)), " ", doorAnswer(door)]
      : quiet("No membership covers a person with this id.");
  const membership = (m) => [
    shortId(id, membershipPath(tenant, id)), " ", badge(m.standing.status),
    " held by the person ", shortId(m.member_id, personPath(tenant, m.member_id)),
  ];
  return h("div", { class: "results" },
    result("Person", read(`${personPath(tenant, id)}/standing`, { every: 3 }), person),
    result("Membership", read(membershipPath(tenant, id), { every: 3 }), membership));
}
