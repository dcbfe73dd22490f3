// The query, as the form and as a link. A link holds it after the `#`, which reaches no server's log.

/** @import {Query, Status} from "./api.js" */
import { element, find, show, visible } from "./dom.js";

const input = (/** @type {string} */ id) => find(id, HTMLInputElement);
const groups = find("groups", HTMLTextAreaElement);
const chains = find("chain", HTMLSelectElement);

/** @param {string} fragment @returns {Query} */
export function fromLink(fragment) {
  const parts = new URLSearchParams(fragment.replace(/^#/, ""));
  const part = (/** @type {string} */ key) => parts.get(key) ?? "";
  return { pod: part("pod"), user: part("user"), namespace: part("namespace"), queue: part("queue"), groups: parts.getAll("group"), chain: part("chain") };
}

/** @param {Query} query @param {string} [filter] */
export function toLink({ pod, user, namespace, queue, groups, chain }, filter = "") {
  if (pod) return `#${new URLSearchParams({ pod })}`;
  const parts = [["user", user], ["namespace", namespace], ["queue", queue], ...groups.map((group) => ["group", group])];
  return `#${new URLSearchParams([...parts, ["chain", chain], ["filter", filter]].filter(([, value]) => value))}`;
}

/** Other white space stays: the name that is asked about may really hold it. @param {string} text */
const trim = (text) => text.replace(/^[ \t\r\n]+|[ \t\r\n]+$/g, "");

/** @param {boolean} isOfPod @returns {Query} */
export function readForm(isOfPod) {
  const [user, namespace, queue] = ["user", "namespace", "queue"].map((id) => trim(input(id).value));
  const lines = groups.value.split("\n").map(trim);
  return { pod: isOfPod ? trim(input("pod").value) : "", user, namespace, queue, groups: lines.filter(Boolean), chain: chains.value };
}

/** @param {Query} query */
export function fillForm(query) {
  for (const id of /** @type {const} */ (["pod", "user", "namespace", "queue"])) input(id).value = query[id];
  // It selects the chain, with or without queues.
  if (query.namespace) find("namespace-field", HTMLElement).hidden = false;
  groups.value = query.groups.join("\n");
  choose(query.chain);
}

/** A chain that the daemon does not have stays chosen, and is refused by name. @param {string} chain */
function choose(chain) {
  if (![...chains.options].some((option) => option.value === chain)) chains.add(new Option(visible(chain), chain));
  chains.value = chain;
}

let offered = "";

/** Offers the fields and chains that this daemon has. @param {Status} status */
export function fitForm(status) {
  const hasQueues = Boolean(status.yunikorn);
  const names = status.chains.map(({ name }) => name).filter((name) => hasQueues || name !== "default");
  const [hasPods, samples] = [Boolean(status.yunikorn?.explains_pods), status.yunikorn?.sample_pods ?? []];
  const offer = JSON.stringify([hasQueues, hasPods, names]);
  if (offer === offered) return;
  offered = offer;
  for (const id of ["namespace", "queue"]) find(`${id}-field`, HTMLElement).hidden = !hasQueues && !input(id).value;
  find("why", HTMLElement).hidden = !hasPods;
  const links = samples.map((pod) => Object.assign(element("a", "", pod), { href: `#${new URLSearchParams({ pod })}` }));
  show("samples", ...(links.length > 0 ? [element("span", "", "Sample pods:"), ...links] : []));
  const ofUser = hasQueues ? "Where does a user's pod land?" : "Which groups is a user in?";
  find("explain-title", HTMLElement).textContent = hasPods ? "Which pod, or which user?" : ofUser;
  const chosen = chains.value;
  chains.replaceChildren(new Option(hasQueues ? "automatic" : "default", ""), ...names.map((name) => new Option(visible(name), name)));
  choose(chosen);
}
