// A prediction: the queue, the charged group, the limits, the other queues and the placement rules.

/** @import {Limit, OpenQueue, PlacementStep, Prediction} from "./api.js" */
import { badge, element, faint, list, mark, name, notice, verdict } from "./dom.js";
import { quantity } from "./format.js";

/** @param {string | null | undefined} group */
function charged(group) {
  if (!group) return ["no group"];
  return [group === "*" ? "the shared pool of group " : "group ", name(group)];
}

/** @param {Limit} limit */
function holder({ holder, name: who, queue }) {
  return element("span", "", `${holder} `, name(who), ...(holder === "queue" ? [] : [" in ", name(queue)]));
}

/** Whether it is full of something that nearly every pod takes, unlike a GPU. @param {Limit} limit */
const holdsUsualPods = (limit) => limit.full?.some((full) => ["applications", "pods", "vcore", "memory"].includes(full));

/** @param {Limit} limit */
function fullNotice(limit) {
  const held = limit.full?.map((full) =>
    full === "applications" ? "the pods of new applications" : full === "pods" ? "new pods" : `new pods that ask for ${full}`);
  return notice(holdsUsualPods(limit) ? "bad" : "doubtful", "The limit of ", holder(limit), ` is full: ${limit.full?.join(" and ")}. `,
    `So ${held?.join(" and ")} stay Pending until some of its work ends, or the limit is raised.`);
}

/** Whether a caveat tells of a fault or of a gap in the query, and not of what groupd never sees. @param {string} caveat */
const isFault = (caveat) => /^(the current use of the limits is not known|this is by the last good configuration|no namespace was given):/.test(caveat);

/** The answer in a few lines. @param {Prediction} prediction @param {boolean} hasSureGroups */
export function queueVerdict(prediction, hasSureGroups) {
  const faults = prediction.caveats.filter(isFault).map((fault) => notice("doubtful", `${fault[0].toUpperCase()}${fault.slice(1)}`));
  const isSure = hasSureGroups && faults.length === 0;
  const { user, lands_in: queue, because, warning } = prediction;
  const pod = ["A pod of ", name(user)];
  if (queue === undefined) {
    return [verdict("doubtful", "Cannot predict where a pod of ", name(user), " lands"), notice("doubtful", prediction.cannot_predict), ...faults];
  }
  if (queue === null) return [verdict(isSure ? "bad" : "doubtful", ...pod, " is rejected"), ...faults, notice("bad", warning ?? because)];
  const full = prediction.limits.filter((limit) => limit.full?.length);
  const waits = full.some(holdsUsualPods);
  const tone = waits ? "bad" : warning || !isSure ? "doubtful" : "good";
  return [
    verdict(tone, ...pod, " lands in ", name(queue), waits && ", and has to wait"),
    ...faults,
    element("p", "faint", because),
    element("p", "charged", "It is charged to ", ...charged(prediction.charged_group)),
    element("p", "faint", prediction.charged_because),
    ...full.map(fullNotice),
    warning && notice("doubtful", warning),
  ];
}

/** A row for each resource. @param {Limit} limit */
function limitRows(limit) {
  const { max, used, full } = limit;
  /** @param {string} resource @param {number} most @param {number} [now] */
  const row = (resource, most, now) => {
    const isFull = full?.includes(resource);
    const amount = `${now === undefined ? "at most" : `${quantity(resource, now)} of`} ${quantity(resource, most)}`;
    const share = { max: 1, low: 0.8, high: 0.999, optimum: 0, value: most ? (now ?? 0) / most : 0, ariaLabel: resource };
    return element("li", isFull ? "removed" : "",
      holder(limit),
      element("span", "", faint(`${resource} `), amount, isFull && " ", isFull && badge("bad", "full")),
      now !== undefined && Object.assign(element("meter", ""), share),
    );
  };
  return [
    ...(max.applications > 0 ? [row("applications", max.applications, used?.applications)] : []),
    ...Object.entries(max.resources).map(([resource, most]) => row(resource, most, used?.resources[resource])),
  ];
}

/** @param {OpenQueue} open */
function openRow({ queue, because, charged_group: group }) {
  return element("li", "", name(queue), faint(`${because}; charged to `, ...charged(group)));
}

/** @param {PlacementStep} step */
function placementRow({ rule, value, outcome }) {
  const isPlaced = outcome === "placed";
  const sign = isPlaced ? mark("✓", "placed") : outcome.startsWith("cannot predict") ? mark("?", "unknown") : mark("✗", "not placed");
  return element("li", isPlaced ? "kept" : "", sign, element("span", "", rule, value && " ", value && name(value)), faint(outcome));
}

/** What lies behind the verdict. @param {Prediction} prediction */
export function queueDetails({ lands_in: queue, limits, queues, placement, caveats }) {
  const others = queues.filter((open) => open.queue !== queue);
  return [
    queue && element("h3", "part", "Limits"),
    queue && (limits.length > 0 ? list("rows limits", limits.flatMap(limitRows)) : element("p", "faint", "No limit applies.")),
    element("h3", "part", queue ? "Other queues open to them" : "Queues open to them"),
    others.length > 0 ? list("rows open", others.map(openRow)) : element("p", "faint", "None of the configured queues."),
    placement.length > 0 && element("h3", "part", "Placement rules"),
    placement.length > 0 && list("rows marked placement", placement.map(placementRow)),
    ...caveats.filter((caveat) => !isFault(caveat)).map((caveat) => element("p", "faint note", `Note: ${caveat}.`)),
  ];
}
