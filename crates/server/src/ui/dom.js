// Building the page. Whatever the daemon sends enters it as text nodes, through `element`, and never as markup.

/** @typedef {Node | string | false | null | undefined} Child */

/** Characters that cannot be seen, pass for a space, or reorder their neighbours. */
export const INVISIBLE = /(?! )[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;

/** `text` with each of those written as the commands write it. @param {string} text */
export const visible = (text) => text.replace(INVISIBLE, (found) => `\\u{${found.codePointAt(0)?.toString(16)}}`);

/** A message that keeps its line breaks. It must not quote the query. @param {string} text */
export const multiline = (text) => new Text(text.split("\n").map(visible).join("\n"));

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function find(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return found;
}

/**
 * A child that is left out leaves an empty text, so that the others keep their places from one refresh to the next.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Child[]} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children) made.append(child instanceof Node ? child : visible(child || ""));
  return made;
}

/** A user's, group's or provider's name, which cannot reorder the text around it. @param {string} text */
export const name = (text) => element("bdi", "name", text);
/** @param {string} tone @param {string} text */
export const badge = (tone, text) => element("span", `badge ${tone}`, text);
/** @param {string} tone @param {Child[]} parts */
export const notice = (tone, ...parts) => element("p", `notice ${tone}`, ...parts);
/** @param {Child[]} parts */
export const faint = (...parts) => element("span", "faint", ...parts);
/** The first line of a result. @param {string} tone @param {Child[]} parts */
export const verdict = (tone, ...parts) => element("p", `verdict ${tone}`, ...parts);
/** @param {string} sign @param {string} meaning */
export const mark = (sign, meaning) => Object.assign(element("span", "mark", sign), { role: "img", ariaLabel: meaning });

/** A list that scrolls if it is long. @param {string} className @param {Node[]} items */
export function list(className, items) {
  const made = element("ul", `${className} scrolls`);
  for (const item of items) made.append(item);
  return made;
}

/**
 * Makes the children of `target` like those of `draft`, and touches only what differs. A selection then outlives a
 * refresh, and a screen reader does not repeat an alert. A selected figure stands still.
 * @param {Node} target
 * @param {Node} draft
 */
function patch(target, draft) {
  const [olds, news] = [[...target.childNodes], [...draft.childNodes]];
  for (const old of olds.slice(news.length)) old.remove();
  news.forEach((fresh, index) => {
    const old = olds[index];
    if (!old) {
      target.appendChild(fresh);
    } else if (old instanceof Text && fresh instanceof Text) {
      const words = (/** @type {Text} */ text) => text.data.replace(/[\d.,]+/g, "0");
      const isHeld = getSelection()?.type === "Range" && getSelection()?.containsNode(old, true) && words(old) === words(fresh);
      if (old.data !== fresh.data && !isHeld) old.data = fresh.data;
    } else if (old instanceof Element && fresh instanceof Element && old.tagName === fresh.tagName) {
      for (const key of old.getAttributeNames()) if (!fresh.hasAttribute(key)) old.removeAttribute(key);
      for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      patch(old, fresh);
    } else {
      old.replaceWith(fresh);
    }
  });
}

/** Sets the content of an element. @param {string} id @param {Child[]} children */
export function show(id, ...children) {
  patch(find(id, HTMLElement), element("div", "", ...children));
}

/** What `node` shows, as plain text with a line for each paragraph or row. @param {Node} node @returns {string} */
export function plainText(node) {
  if (!(node instanceof HTMLElement)) return node.textContent ?? "";
  if (node.hidden || node.matches("details:not([open]) > ul")) return "";
  const parts = [...node.childNodes].map(plainText).filter(Boolean);
  if (node.matches(".chips")) return `\n${parts.map((part) => part.trim()).join(", ")}`;
  const text = parts.join(node.matches(".rules") ? ", " : /flex|grid/.test(getComputedStyle(node).display) ? " " : "");
  if (node.matches("h3")) return `\n\n${text}`;
  return node.matches("p, h4, li:not(.node), summary") ? `\n${text}` : text;
}
