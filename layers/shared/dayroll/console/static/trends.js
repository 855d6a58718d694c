// A workspace's charts: what its sweeps changed and will change, and its months.

import { dayPath, membershipPath, personPath, setQuery } from "./address.js";
import { barChart } from "./charts.js";
import { read } from "./data.js";
import { addDays, datesEnding, short } from "./dates.js";
import { h } from "./dom.js";
import { badge, count, errorText, listPanel, number, panel, quiet, rowsIn, section, shortId, table } from "./widgets.js";

const NIGHTS = 14;
const MONTHS = 12;
const MONTH = new Intl.DateTimeFormat("en-GB", { month: "short", timeZone: "UTC" });

const dayLabel = (date) => short(date).replace(" ", "\n");

export function sweeps(view) {
  const { query, tenant, base, sweep, follows } = view;
  const past = datesEnding(sweep.today, NIGHTS);
  const filter = { first: past[0], last: sweep.today, pipeline_stage: sweep.stages[0] };
  const batches = read(`${base}/batches`, { query: filter, rows: Infinity, follows });
  const forecast = read(`${base}/forecast`, { query: { nights: NIGHTS, limit: 1 }, follows });

  const changed = new Map();
  for (const { business_date, details_json } of batches.value?.items ?? []) {
    changed.set(business_date, (changed.get(business_date) ?? 0) + (JSON.parse(details_json).changed ?? 0));
  }
  const expected = new Map(forecast.value?.nights.map((night) => [night.business_date, night]));
  const coming = datesEnding(addDays(sweep.today, NIGHTS), NIGHTS + expected.has(sweep.today));
  const pastBar = (date) => ({
    value: changed.get(date), label: dayLabel(date), title: `Changed on ${date}`, href: `#${dayPath(tenant, date)}`,
  });
  const comingBar = (date) => ({
    value: expected.get(date)?.changes ?? 0,
    label: dayLabel(date),
    title: `Forecast for ${date}`,
    kind: expected.get(date)?.braked ? "coming braked" : "coming",
    pressed: `${query.night === date}`,
    onclick: () => setQuery({ night: query.night === date ? null : date, forecast: null }),
  });
  const most = Math.max(...changed.values(), ...[...expected.values()].map((night) => night.changes));
  const braked = [...expected.values()].filter((night) => night.braked).map((night) => night.business_date);

  return section("Changes by night", null,
    h("div", { class: "halves" },
      h("div", {}, quiet("Statuses that sweeps changed"), panel(batches, () => barChart("Past nights", past.map(pastBar), most))),
      h("div", {}, quiet("Forecast, if no one renews. Press a night for its list."),
        panel(forecast, ({ unreadable }) => [barChart("Forecast", coming.map(comingBar), most), unreadable.map(errorText)]))),
    braked.length > 0 && h("p", { class: "warning" }, `So many would lapse that the brake would hold on ${braked.join(", ")}.`),
    coming.includes(query.night) && nightsChanges(view, expected.get(query.night)));
}

function nightsChanges({ query, tenant, base, follows }, totals) {
  const list = read(`${base}/forecast`, { query: { nights: NIGHTS, on: query.night }, rows: rowsIn(query, "forecast"), follows });
  const row = (c) => [
    shortId(c.membership_id, membershipPath(tenant, c.membership_id)),
    shortId(c.member_id, personPath(tenant, c.member_id)),
    c.status === c.previous_status ? badge(c.status) : [badge(c.previous_status), " → ", badge(c.status)],
    c.events.join(", "),
  ];
  return h("div", { role: "group", "aria-label": "The night's changes" },
    h("h3", {}, `${query.night}: ${count(totals?.changes ?? 0, "change")}, ${count(totals?.terminations ?? 0, "termination")}`),
    listPanel(list, "forecast", (items) => table(["Membership", "Holder", "Status", "Events"], items.map(row))));
}

export function monthlyReport({ query, base, sweep, follows }) {
  const start = new Date(`${sweep.today.slice(0, 7)}-01`);
  start.setUTCMonth(start.getUTCMonth() + 1 - MONTHS);
  const range = { first: start.toISOString().slice(0, 7), last: sweep.today.slice(0, 7) };
  return section("Members by month", null, panel(read(`${base}/report`, { query: range, follows }), ({ items, unreadable }) => {
    const chosen = items.find((m) => m.month === query.month) ?? items.at(-1);
    const bar = (m) => ({
      value: m.entitled,
      label: `${MONTH.format(new Date(m.month))}\n${m.month.slice(0, 4)}`,
      title: `With rights at the end of ${m.month}`,
      kind: m.projected ? "coming" : "",
      pressed: `${m === chosen}`,
      onclick: () => setQuery({ month: m.month }),
    });
    const row = (name, f) => [name, ...[f.entitled, f.frozen, f.joined, f.left].map(number)];
    const plans = chosen.plans.length > 1 ? chosen.plans.map((plan) => row(plan.plan ?? "No plan", plan)) : [];
    return [
      barChart("Months", items.map(bar)),
      h("h3", {}, `At the end of ${chosen.month}${chosen.projected ? ", if no one renews" : ""}`),
      table(["Plan", "With rights", "Frozen", "Joined", "Left"], [row("All", chosen), ...plans]),
      unreadable.map(errorText),
    ];
  }));
}
