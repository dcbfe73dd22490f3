// The daemon's documents, and asking for them.

/**
 * @typedef {{rule: string, pattern?: string, result: string | null}} Step
 * @typedef {{raw: string, provider_steps: Step[], chain_steps: Step[], result: string | null}} GroupTrace
 * @typedef {{name: string, type: string, required: boolean, asked?: string, user_steps: Step[], outcome: string,
 *   detail?: string, cache?: string, age_seconds?: number, last_good_at?: string, took_ms: number,
 *   groups: GroupTrace[]}} ProviderTrace
 * @typedef {{chain: string, mode: string, user?: string, user_steps: Step[], providers: ProviderTrace[],
 *   default_groups: boolean, warnings: string[]}} Trace
 * @typedef {{user: string, groups: string[], found: boolean, stale: boolean, partial: boolean, trace?: Trace}} Answer
 * @typedef {{status: number, code: string, detail: string, trace?: Trace}} Problem
 *
 * @typedef {{applications: number, resources: Record<string, number>}} Use
 * @typedef {{queue: string, holder: string, name: string, max: Use, used?: Use, full?: string[]}} Limit
 * @typedef {{queue: string, because: string, charged_group: string | null}} OpenQueue
 * @typedef {{rule: string, value?: string, outcome: string}} PlacementStep
 * @typedef {{user: string, groups: string[], lands_in?: string | null, charged_group?: string | null, cannot_predict?: string,
 *   because?: string, charged_because?: string, warning?: string, placement: PlacementStep[], limits: Limit[],
 *   queues: OpenQueue[], caveats: string[]}} Prediction
 *
 * @typedef {{queue: string, holder: string, name: string, resource: string, used: number, max: number,
 *   held_by: {user: string, used: number}[]}} Blocker
 * @typedef {{user?: string, groups: string[], application?: string, asked_queue?: string, queue?: string,
 *   charged_group?: string, asks: Record<string, number>, state: string, blocked_by: Blocker[], headline: string,
 *   summary: string, notes: string[]}} PodVerdict
 *
 * @typedef {{hits: number, misses: number, stale: number, backend_calls: number}} CacheUse
 * @typedef {{name: string, type: string, healthy: boolean, unchecked?: boolean, unhealthy_since?: string,
 *   last_good_at?: string, summary?: string, problem?: string, found: number, absent: number, skipped: number,
 *   errors: number, cache?: CacheUse}} Provider
 * @typedef {{version: string, uptime_seconds: number, ready: boolean,
 *   config: {loaded_at: string, problem?: string, restart_needed: string[]},
 *   snapshot?: {saved_at?: string, problem?: string}, files: {key: string, problem?: string}[],
 *   chains: {name: string}[], providers: Provider[],
 *   yunikorn?: {problem?: string, explains_pods: boolean, sample_pods?: string[]},
 *   cache: {entries: number, negative_entries: number, bytes: number, max_bytes: number}}} Status
 *
 * @typedef {{pod: string, user: string, namespace: string, queue: string, groups: string[], chain: string}} Query
 * @typedef {{answer: Answer | Problem, prediction?: Prediction | Problem}} Replies
 */

const STATUS_SECONDS = 3;
/** A lookup may wait for a directory. Meanwhile the status tells whether the daemon is there. */
const LOOKUP_SECONDS = 60;

/** It is never stored. */
let token = "";

/** @param {string} typed */
export function useToken(typed) {
  token = typed;
}

/**
 * The daemon's document or problem, and the chain that it names. A daemon that does not answer is a problem too.
 * @param {string} path
 * @param {number} seconds
 * @param {object} [body]
 * @returns {Promise<{document: any, chain?: string}>}
 */
async function call(path, seconds, body) {
  const signal = AbortSignal.timeout(seconds * 1000);
  try {
    const response = await fetch(path, {
      method: body ? "POST" : "GET",
      headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) },
      body: body && JSON.stringify(body),
      cache: "no-store",
      signal,
    });
    const document = await response.json();
    if (!response.ok && !document.code) throw new Error(`status ${response.status}`);
    return { document, chain: decodeURIComponent(response.headers.get("groupd-chain") ?? "") };
  } catch (error) {
    const how = signal.aborted ? `within ${seconds} s` : `(${error})`;
    return { document: { status: 0, code: "no_reply", detail: `The daemon does not answer ${how}.` } };
  }
}

/** @returns {Promise<Status | Problem>} */
export const getStatus = async () => (await call("/v1/status", STATUS_SECONDS)).document;

/** @param {string} pod @returns {Promise<PodVerdict | Problem>} */
export async function askWhy(pod) {
  // A step of dots would lead to another route.
  const names = pod.match(/^([^/.][^/]*)\/([^/.][^/]*)$/)?.slice(1).map(encodeURIComponent);
  if (!names) return { status: 400, code: "bad_request", detail: "Name the pod as NAMESPACE/POD" };
  return (await call(`/v1/namespaces/${names[0]}/pods/${names[1]}/why`, LOOKUP_SECONDS)).document;
}

/**
 * The prediction comes first: the namespace may select the chain, and the trace must be of that one.
 * @param {Query} query
 * @param {boolean} hasQueues
 * @returns {Promise<Replies>}
 */
export async function ask({ user, namespace, queue, groups, chain }, hasQueues) {
  const pod = new URLSearchParams({ namespace, queue, chain });
  for (const group of groups) pod.append("group", group);
  const queues = hasQueues ? await call(`/v1/users/${encodeURIComponent(user)}/queues?${pod}`, LOOKUP_SECONDS) : undefined;
  if (queues?.document.code === "no_reply") return { answer: queues.document };
  const lookup = await call("/v1/resolve", LOOKUP_SECONDS, {
    user,
    groups: groups.length > 0 ? groups : undefined,
    namespace: namespace || undefined,
    chain: chain || queues?.chain || undefined,
    explain: true,
  });
  return { answer: lookup.document, prediction: queues?.document };
}
