// Building elements, and bringing those on screen into line with them.
// Text only ever becomes a text node, so nothing that users wrote can act.

const HANDLERS = ["onclick", "oninput", "onsubmit"];

/** A child that is absent leaves an empty text node, so that its siblings keep their places. */
const asNodes = (children) =>
  children.flat(Infinity).map((child) => (child instanceof Node ? child : new Text(child || child === 0 ? child : "")));

export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if (value != null && value !== false) setAttribute(element, name, value);
  }
  element.append(...asNodes(children));
  return element;
}

/** The page's content security policy allows a style only through `style`. */
function setAttribute(element, name, value) {
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

const keyOf = (node) => node?.dataset?.key;

/**
 * Gives `parent` these children by changing the nodes that it has, which keeps the focus, the
 * caret and any selected text. An element with a `data-key` is only ever changed into one with
 * the same key, so a focused button never comes to act on another record.
 */
export function morph(parent, children) {
  const wanted = asNodes(children);
  const wantedKeys = new Set(wanted.map(keyOf));
  for (const old of [...parent.children]) if (keyOf(old) && !wantedKeys.has(keyOf(old))) old.remove();
  wanted.forEach((next, place) => {
    const old = parent.childNodes[place];
    if (!old) parent.append(next);
    else if (keyOf(old) !== keyOf(next)) old.before(next);
    else if (old.nodeName !== next.nodeName) old.replaceWith(next);
    else if (old instanceof Element) morphElement(old, next);
    else if (old.data !== next.data) old.data = next.data;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function morphElement(old, next) {
  for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of next.attributes) if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  for (const name of HANDLERS) old[name] = next[name];
  if (old instanceof HTMLInputElement && old.value !== next.value) old.value = next.value;
  morph(old, [...next.childNodes]);
}
