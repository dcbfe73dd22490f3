// A result on the page: the order of its parts, its age, its filter, and copying it.

/** @import {Answer, PodVerdict, Prediction, Problem, Query, Replies} from "./api.js" */
import { INVISIBLE, element, find, name, notice, plainText, show, visible } from "./dom.js";
import { duration, time } from "./format.js";
import { chainPicture, chips, doubts, failed, groupVerdict, isCurrent, isKnown, partialVerdict, problemVerdict, warnings } from "./groups.js";
import { podDetails, podVerdict } from "./pod.js";
import { readForm, toLink } from "./query.js";
import { queueDetails, queueVerdict } from "./queues.js";

/** A trace with more groups than this gets a filter. */
const FEW_GROUPS = 12;
const PARTS = ["answer", "queues", "membership", "trace"];

const filter = find("filter", HTMLInputElement);
const part = (/** @type {string} */ id) => find(id, HTMLElement);

/** @type {{query: Query, at: number} | undefined} */
let shown;

/** Takes the result away. @param {string} [note] What stands in its place. */
export function clearResult(note) {
  shown = undefined;
  for (const id of PARTS) part(id).replaceChildren();
  for (const id of ["stamp", "filter-field", "copy-by-hand"]) part(id).hidden = true;
  show("answer", note && element("p", "faint", note));
  show("copied");
  showAge();
}

/** @param {Query} query */
function invisibleHints({ user, namespace, queue, groups }) {
  return [user, namespace, queue, ...groups].filter((text) => text.match(INVISIBLE)).map((text) =>
    notice("doubtful", name(text), " holds an invisible character, shown here by its code. If it was pasted, type it by hand."));
}

/** The prediction and the trace come from two lookups. @param {Prediction} prediction @param {Answer} answer */
function mismatch(prediction, answer) {
  const [before, after] = [new Set(prediction.groups), new Set(answer.groups)];
  const changed = [...before, ...after].filter((group) => before.has(group) !== after.has(group));
  return changed.length > 0 && notice("doubtful", "The queue was predicted with other groups than those below: they differ in ",
    name(changed[0]), changed.length > 1 && ` and ${changed.length - 1} more`, ". Press Explain to ask again.");
}

/** @param {Query} query @param {Replies} replies */
export function showResult(query, { answer, prediction }) {
  clearResult();
  shown = { query, at: Date.now() };
  const { trace } = answer;
  const hints = [...invisibleHints(query), ...query.groups.filter((group) => /, /.test(group)).map((group) =>
    notice("doubtful", name(group), " counts as one group. If it is several, give one a line."))];
  if ("code" in answer) {
    show("answer", ...problemVerdict(query.user, answer), ...hints);
  } else if (prediction && !("code" in prediction)) {
    // The queue of a user whose groups are not known is not the answer that was asked for.
    const lead = isKnown(answer) ? partialVerdict(answer) : groupVerdict(answer);
    const differs = mismatch(prediction, answer);
    const [queue, cautions] = [queueVerdict(prediction, isCurrent(answer) && isKnown(answer) && !differs), [differs, ...hints, ...doubts(answer)]];
    show("answer", ...(lead ? [lead, ...cautions, ...queue] : [...queue, ...cautions]));
    show("queues", ...queueDetails(prediction));
    show("membership", element("h3", "part", failed(answer).length > 0 ? "Groups, as far as they are known" : "Groups"), chips(answer));
  } else {
    const unpredicted = prediction && notice("bad", `The queue cannot be told: ${prediction.detail}`);
    show("answer", partialVerdict(answer), groupVerdict(answer, !prediction), unpredicted, chips(answer), ...hints, ...doubts(answer));
  }
  if (trace) show("trace", ...warnings(trace), chainPicture(trace));
  const groups = trace?.providers.reduce((sum, provider) => sum + provider.groups.length, 0) ?? 0;
  part("filter-field").hidden = groups <= FEW_GROUPS && !filter.value;
  part("stamp").hidden = false;
  applyFilter();
  showAge();
}

/** @param {Query} query @param {PodVerdict | Problem} reply */
export function showPod(query, reply) {
  clearResult();
  shown = { query, at: Date.now() };
  show("answer", ...podVerdict(query.pod, reply));
  if (!("code" in reply)) show("queues", ...podDetails(reply));
  part("stamp").hidden = false;
  showAge();
}

/** Says how old the result is, and whether the form still asks for it. */
export function showAge() {
  const hasChanged = shown !== undefined && toLink(readForm(Boolean(shown.query.pod))) !== toLink(shown.query);
  show("age", shown && `Answered ${time(shown.at)}, `, shown && `${duration((Date.now() - shown.at) / 1000)} ago`);
  show("changed", hasChanged && notice("doubtful", `The form has changed since this answer. Press ${shown?.query.pod ? "Why?" : "Explain"} to ask again.`));
}

function applyFilter() {
  const wanted = visible(filter.value.trim()).toLowerCase();
  let matches = 0;
  for (const row of part("result").querySelectorAll("li.of-group")) {
    if (!(row instanceof HTMLElement)) continue;
    const names = [...row.querySelectorAll(".name")];
    row.hidden = !(names.length > 0 ? names : [row]).some((text) => text.textContent.toLowerCase().includes(wanted));
    if (!row.hidden && row.matches(".outcomes > li")) matches++;
  }
  for (const folded of part("trace").querySelectorAll("details")) {
    folded.open = wanted !== "" && folded.querySelector("li:not([hidden])") !== null;
  }
  show("matches", wanted && `${matches || "None"} of the providers' groups ${matches === 1 ? "matches" : "match"}.`);
}

/** Browsers give the clipboard only to HTTPS and loopback. @param {string} text */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    show("copied", "Copied.");
  } catch {
    const box = Object.assign(find("copy-by-hand", HTMLTextAreaElement), { value: text, hidden: false });
    box.select();
    show("copied", "Copy the selected text.");
  }
}

filter.addEventListener("input", () => {
  applyFilter();
  if (shown) history.replaceState(null, "", toLink(shown.query, filter.value));
});

part("copy-link").addEventListener("click", () => copy(location.href));

part("copy-text").addEventListener("click", () => {
  if (!shown) return;
  const filtered = filter.value && `\nOnly groups with "${visible(filter.value)}" are listed.`;
  const text = PARTS.map((id) => plainText(part(id))).join("").replace(/ +$/gm, "").trim();
  copy(`${text}\n${filtered}\nAnswered ${time(shown.at)}\n${location.href}\n`);
});
