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

const TIMEOUT = 40000;

/** Rejects with an Error that has the API's message, and its `status` if there was a reply. */
export async function call(method, target, body) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("token")}` };
  const request = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(TIMEOUT) };
  const reply = await fetch(target, request).catch(() => {
    throw new Error("the console's server does not answer; if it has stopped, start it and open its new link");
  });
  const answer = await reply.json();
  if (reply.ok) return answer;
  const isFailedRead = method === "GET" && answer.error?.code === "unavailable";
  const message = isFailedRead ? "AWS is throttling or failing" : (answer.error?.message ?? answer.message);
  throw Object.assign(new Error(message), { status: reply.status });
}

export function withQuery(target, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `${target}?${new URLSearchParams(given)}` : target;
}

/** Follows cursors until there are `rows` items. `more` says that the list goes on. */
export async function getRows(target, query, rows) {
  const list = { items: [], unreadable: [] };
  let cursor = null;
  do {
    const limit = Math.min(1000, rows + 1 - list.items.length);
    const page = await call("GET", withQuery(target, { ...query, limit, cursor }));
    list.items.push(...page.items);
    list.unreadable.push(...page.unreadable);
    cursor = page.cursor;
  } while (cursor && list.items.length <= rows);
  return { ...list, items: list.items.slice(0, rows), more: list.items.length > rows };
}
