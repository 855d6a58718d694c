// Every schedule by its recent nights, with trouble first.

import { getAll, path, post } from "./api.js";
import { addDays, short } from "./dates.js";
import { button, count, errorText, h, heading, link, notify, quiet, show } from "./dom.js";
import { cell, legend, trouble } from "./nights.js";

const NIGHTS = 14;
const ROWS_AT_ONCE = 100;

export async function overview(page) {
  const [top, grid] = [h("div"), h("div")];
  const search = h("input", {
    type: "search", placeholder: "Find a workspace or job", "aria-label": "Find a workspace or job",
    oninput: () => draw(),
  });
  let schedules = [];
  let shown = ROWS_AT_ONCE;

  function draw() {
    const wanted = search.value.trim().toLowerCase();
    const found = schedules.filter((s) => `${s.tenant_id} ${s.job}`.toLowerCase().includes(wanted));
    const none = schedules.length
      ? quiet("No workspace or job matches.")
      : quiet("No workspaces yet. Add one with ", h("code", {}, "dayroll workspaces add"), ".");
    show(grid,
      found.length ? nightsTable(found.slice(0, shown)) : none,
      found.length > shown &&
        button(`Show more (${found.length - shown} left)`, () => draw((shown += 5 * ROWS_AT_ONCE))));
  }

  async function resumeAll() {
    notify(`Resumed ${count((await post("/schedules/resume")).count, "schedule")}.`);
    await refresh();
  }

  const refresh = await page.watch(readSchedules, 30, ([all, unreadable]) => {
    schedules = all.filter((s) => s.tenant_id !== "_system" || !s.ok).sort((a, b) => a.ok - b.ok);
    const failing = schedules.filter((s) => !s.ok).length + unreadable.length;
    const workspaces = new Set(schedules.map((s) => s.tenant_id));
    workspaces.delete("_system");
    const verdict = failing
      ? h("strong", { class: "alarm" }, `${count(failing, "schedule")} in trouble`)
      : "none behind";
    show(top, heading("Nights", [count(workspaces.size, "workspace"), " · ", verdict],
      schedules.some((s) => s.paused?.automatic) && button("Resume all auto-paused", resumeAll)),
      unreadable.map(errorText));
    draw();
  });
  return [top, h("section", {}, h("div", { class: "tools" }, search, legend()), grid)];
}

async function readSchedules() {
  const all = await getAll("/schedules");
  return [all, all.unreadable];
}

function nightsTable(schedules) {
  const ends = schedules.map((s) => s.nights.at(-1)?.business_date).filter(Boolean).sort();
  const dates = ends.length ? [...Array(NIGHTS).keys()].map((n) => addDays(ends.at(-1), n + 1 - NIGHTS)) : [];
  const age = (place) => (place < NIGHTS - 5 ? "cell old" : "cell");

  function row(s) {
    const nights = new Map(s.nights.map((night) => [night.business_date, night]));
    return h("tr", { class: s.ok ? null : "troubled" },
      h("th", { scope: "row" },
        link(path`/workspaces/${s.tenant_id}`, s.tenant_id), " ", h("small", {}, s.job)),
      dates.map((date, n) => h("td", { class: age(n) }, nights.has(date) && cell(s.tenant_id, nights.get(date)))),
      h("td", { class: "note" }, trouble(s) || (!s.nights.length && `First night: ${short(s.next_date)}`)));
  }

  return h("div", { class: "scroll" },
    h("table", { class: "grid" },
      h("thead", {}, h("tr", {},
        h("th", { scope: "col" }, "Workspace"),
        dates.map((date, n) => h("th", { scope: "col", class: age(n) }, short(date).replace(" ", "\n"))),
        h("th", { scope: "col", class: "note" }, "Note"))),
      h("tbody", {}, schedules.map(row))));
}
