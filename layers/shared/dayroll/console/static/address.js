// A view's state is all in the address, as in #/workspaces/gym?status=grace&rows=30.

import { path, withQuery } from "./api.js";

export function address() {
  const [route, query] = location.hash.slice(1).split(/\?(.*)/s);
  return { route, query: Object.fromEntries(new URLSearchParams(query)) };
}

/** Changes this view's state without adding a step to the browser's history. */
export function setQuery(changes) {
  const { route, query } = address();
  history.replaceState(history.state, "", `#${withQuery(route || "/", { ...query, ...changes })}`);
  dispatchEvent(new Event("querychange"));
}

// Each of these is both a view's route and the API's path for what it shows.
export const workspacePath = (tenant) => path`/workspaces/${tenant}`;
export const dayPath = (tenant, date) => path`/workspaces/${tenant}/days/${date}`;
export const membershipPath = (tenant, id) => path`/workspaces/${tenant}/memberships/${id}`;
export const personPath = (tenant, id) => path`/workspaces/${tenant}/members/${id}`;
