// The diagnosis page: signing in, following the daemon's status, and asking the query that the address holds.

import { ask, askWhy, getStatus, useToken } from "./api.js";
import { element, find, notice, show, visible } from "./dom.js";
import { fillForm, fitForm, fromLink, readForm, toLink } from "./query.js";
import { clearResult, showAge, showPod, showResult } from "./result.js";
import { showNoStatus, showStatus } from "./status.js";

const REFRESH_MS = 2000;

const [form, signIn] = [find("explain", HTMLFormElement), find("sign-in", HTMLFormElement)];
const podForm = find("why", HTMLFormElement);
const tokenInput = find("token", HTMLInputElement);

/** Whether the daemon has `[yunikorn]`; not known until it has let the page in. @type {boolean | undefined} */
let hasQueues;
let hasToken = false;
/** Whether the last query got no reply, and so is asked again once the daemon is back. */
let isUnanswered = false;
// Replies may overtake each other, and only that to the last request counts.
let [refreshes, queries] = [0, 0];

async function explain() {
  const [turn, query] = [++queries, fromLink(location.hash)];
  const subject = query.pod || query.user;
  document.title = subject ? `${visible(subject)} · groupd` : "groupd";
  isUnanswered = false;
  if (!subject || hasQueues === undefined) return clearResult();
  clearResult("Asking…");
  const reply = query.pod ? await askWhy(query.pod) : await ask(query, hasQueues);
  if (turn !== queries) return;
  if ("answer" in reply) showResult(query, reply);
  else showPod(query, reply);
  // Only after this refresh, or a query that always fails would be asked without a pause.
  await refresh();
  const outcome = "answer" in reply ? reply.answer : reply;
  isUnanswered = turn === queries && "code" in outcome && outcome.code === "no_reply";
}

function followLink() {
  fillForm(fromLink(location.hash));
  find("filter", HTMLInputElement).value = new URLSearchParams(location.hash.slice(1)).get("filter") ?? "";
  explain();
}

async function refresh() {
  const turn = ++refreshes;
  const reply = await getStatus();
  if (turn !== refreshes) return;
  const isRefused = "code" in reply && [401, 403].includes(reply.status);
  // A daemon that does not answer has accepted no token.
  const isOut = isRefused || ("code" in reply && !signIn.hidden);
  signIn.hidden = !isOut;
  find("console", HTMLElement).hidden = isOut;
  if (!("code" in reply)) {
    const isFirst = hasQueues === undefined;
    hasQueues = Boolean(reply.yunikorn);
    showStatus(reply);
    fitForm(reply);
    if (isFirst || isUnanswered) explain();
  } else if (isRefused) {
    hasQueues = undefined;
    showNoStatus();
    show("refusal", hasToken ? notice("bad", `That token was refused: ${reply.detail}`) : reply.status === 403 && element("p", "faint", reply.detail));
    tokenInput.focus();
    return;
  } else {
    showNoStatus(reply.detail);
  }
  setTimeout(() => turn === refreshes && refresh(), REFRESH_MS);
}

for (const asking of [form, podForm]) {
  asking.addEventListener("input", showAge);
  asking.addEventListener("submit", (event) => {
    event.preventDefault();
    const link = toLink(readForm(asking === podForm));
    if (link !== location.hash) history.pushState(null, "", link);
    followLink();
  });
}

signIn.addEventListener("submit", async (event) => {
  event.preventDefault();
  const typed = tokenInput.value.trim();
  tokenInput.value = "";
  if (/[^ -~]/.test(typed)) {
    show("refusal", notice("bad", "The token holds a character that is not printable ASCII; copy it again."));
    return;
  }
  show("refusal", element("p", "faint", "Checking…"));
  useToken(typed);
  hasToken = true;
  await refresh();
  if (signIn.hidden) find("user", HTMLElement).focus();
});

addEventListener("popstate", followLink);
setInterval(showAge, 1000);
followLink();
refresh();
