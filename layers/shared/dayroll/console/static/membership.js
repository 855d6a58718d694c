// One membership: its standing, timeline and history.

import { get, path } from "./api.js";
import { timeline } from "./charts.js";
import { instant } from "./dates.js";
import { badge, h, heading, paged, pairs, quiet, section, table } from "./dom.js";

export async function membership(page, tenant, id) {
  const base = path`/workspaces/${tenant}/memberships/${id}`;
  const [record, history] = await Promise.all([get(base), paged(`${base}/history`, {}, changes)]);
  const { standing, cancellation } = record;
  const terms = record.terms.map((t) => [
    t.term_id, t.starts_on, t.ends_on ?? "lifetime", t.grace_days ?? "the workspace's",
    pairs({ rejoin: t.rejoin, cut_after: t.cut_after }),
  ]);
  return [
    heading(id, pairs({ member: record.member_id, plan: record.plan, cancelled_after: cancellation?.last_day })),
    section("Standing",
      h("p", {}, badge(standing.status), " ",
        h("strong", {}, standing.entitled ? "Has rights" : "Has no rights"), ` on ${standing.on}: ${standing.reason}.`),
      record.terms.length > 0 && timeline(record)),
    section("Terms",
      table(["Term", "Starts", "Ends", "Grace days", ""], terms, "No terms."),
      record.removed_terms.length > 0 && quiet(`Removed: ${record.removed_terms.join(", ")}`)),
    section("History", history),
  ];
}

function changes(items) {
  const lines = (texts) => texts.map((text) => h("div", {}, text));
  const row = (c) => [
    instant(c.at),
    [c.action.replaceAll("_", " "), h("div", {}, h("small", {}, pairs(c.details)))],
    c.actor,
    badge(c.status),
    lines(c.detections.map((d) => `${d.kind.replace("_detected", "")} on ${d.effective_on}`)),
    lines(c.events.map((event) => event.type)),
  ];
  return table(["When", "What", "By", "Status", "Detected", "Published"], items.map(row), "No history.");
}
