// Draws the view that the address names, whenever the address or its data changes.

import { address, workspacePath } from "./address.js";
import { drawnWithData, keepFresh, oldestOutdated } from "./data.js";
import { age } from "./dates.js";
import { day } from "./day.js";
import { closeDialog } from "./dialog.js";
import { h, morph } from "./dom.js";
import { membership } from "./membership.js";
import { overview } from "./overview.js";
import { person } from "./person.js";
import { heading, link } from "./widgets.js";
import { workspace } from "./workspace.js";

const VIEWS = [
  [/^\/workspaces\/([^/]+)\/memberships\/([^/]+)$/, membership],
  [/^\/workspaces\/([^/]+)\/members\/([^/]+)$/, person],
  [/^\/workspaces\/([^/]+)\/days\/(\d{4}-\d\d-\d\d)$/, day],
  [/^\/workspaces\/([^/]+)$/, workspace],
  [/^\/?$/, overview],
  [/^/, () => heading("There is no such page", link("/", "Go to Nights"))],
];

const [main, nav, outdated] = ["main", "nav", "#outdated"].map((name) => document.querySelector(name));
const scrolledTo = new Map(); // By the id of each entry in the browser's history.
let entry;

function content() {
  const { route, query } = address();
  const [pattern, view] = VIEWS.find(([candidate]) => candidate.test(route));
  try {
    const ids = pattern.exec(route).slice(1).map(decodeURIComponent);
    const [tenant, inner] = ids;
    document.title = [inner, tenant, "Dayroll"].filter(Boolean).join(" · ");
    morph(nav, [tenant && link(workspacePath(tenant), tenant), inner && h("span", {}, inner)]);
    return h("div", { "data-key": route }, view(query, ...ids));
  } catch (error) {
    if (!(error instanceof URIError)) reportError(error);
    return heading("This cannot be shown", error.message);
  }
}

function draw() {
  const focused = document.activeElement;
  morph(main, [drawnWithData(content)]);
  if (!focused.isConnected) main.focus({ preventScroll: true }); // Its action has removed a button.
  const oldest = oldestOutdated();
  outdated.hidden = !oldest;
  if (oldest) {
    morph(outdated, [`Not up to date: ${oldest.error?.message ?? "waiting for an answer"}. Read ${age(oldest.at)}.`]);
  }
}

function navigate() {
  closeDialog();
  if (entry) scrolledTo.set(entry, scrollY);
  if (!history.state) history.replaceState(crypto.randomUUID(), "");
  entry = history.state;
  draw();
  main.focus({ preventScroll: true });
  scrollTo(0, scrolledTo.get(entry) ?? 0);
}

history.scrollRestoration = "manual";
addEventListener("hashchange", navigate);
addEventListener("querychange", draw);
keepFresh(draw);
navigate();
