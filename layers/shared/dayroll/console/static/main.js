// Picks the view that the address names, and keeps it fresh while it is on screen.

import { path } from "./api.js";
import { day } from "./day.js";
import { h, heading, link, notify, show } from "./dom.js";
import { membership } from "./membership.js";
import { overview } from "./overview.js";
import { workspace } from "./workspace.js";

const VIEWS = [
  [/^\/workspaces\/([^/]+)\/memberships\/([^/]+)$/, membership],
  [/^\/workspaces\/([^/]+)\/days\/([^/]+)$/, day],
  [/^\/workspaces\/([^/]+)$/, workspace],
  [/^/, overview],
];

let current;

class Page {
  /** Draws now, and again whenever a reading differs. Resolves to a function that reads at once. */
  async watch(read, seconds, draw) {
    let last;
    const refresh = async () => {
      const reading = await read();
      if (last === JSON.stringify(reading)) return;
      await draw(reading);
      last = JSON.stringify(reading);
    };
    const again = async () => {
      if (current !== this) return;
      if (!document.hidden) await refresh().catch((error) => notify(error.message, "bad"));
      setTimeout(again, seconds * 1000);
    };
    await refresh();
    setTimeout(again, seconds * 1000);
    return refresh;
  }
}

async function navigate() {
  const page = (current = new Page());
  const main = document.querySelector("main");
  const [pattern, view] = VIEWS.find(([candidate]) => candidate.test(location.hash.slice(1)));
  main.setAttribute("aria-busy", "true");
  let content;
  try {
    const ids = pattern.exec(location.hash.slice(1)).slice(1).map(decodeURIComponent);
    const [tenant, inner] = ids;
    document.title = [inner, tenant, "Dayroll"].filter(Boolean).join(" · ");
    show(document.querySelector("nav"), tenant && link(path`/workspaces/${tenant}`, tenant), inner && h("span", {}, inner));
    content = await view(page, ...ids);
  } catch (error) {
    content = heading("This cannot be shown", error.message);
  }
  if (current !== page) return;
  show(main, content);
  main.removeAttribute("aria-busy");
  scrollTo(0, 0);
}

addEventListener("hashchange", navigate);
navigate();
