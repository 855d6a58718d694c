// Calls to the API, with the token from the link that opened this tab.

const fromLink = new URLSearchParams(location.search).get("token");
if (fromLink) {
  localStorage.setItem("token", fromLink);
  history.replaceState(null, "", `/${location.hash}`);
}

/** A template tag for paths, in which every value is one segment. */
export function path(parts, ...values) {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

async function call(method, target, body) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("token")}` };
  const reply = await fetch(target, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The console's server has stopped. Start it again and open its new link.");
  });
  const answer = await reply.json();
  if (!reply.ok) throw new Error(answer.error?.message ?? answer.message);
  return answer;
}

export function get(target, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return call("GET", `${target}?${new URLSearchParams(given)}`);
}

export function post(target, body) {
  return call("POST", target, body);
}

/** The items of every page, with the messages for unreadable records as `.unreadable`. */
export async function getAll(target, query = {}) {
  const items = Object.assign([], { unreadable: [] });
  let cursor = null;
  do {
    const page = await get(target, { ...query, limit: 1000, cursor });
    items.push(...page.items);
    items.unreadable.push(...page.unreadable);
    cursor = page.cursor;
  } while (cursor);
  return items;
}
