import { randomUUID } from "node:crypto";
import { getEventHash } from "nostr-tools/pure";
import { type Clock, MINUTE, SECOND, sleep } from "../../../base/clock.js";
import { JobError } from "../../../base/errors.js";
import { parseJson } from "../../../base/json.js";
import { isHex32, toEvent } from "../../../nostr/event.js";
import type { Connector } from "../../../rpc/connector.js";
import type { PolledJob } from "./polling-state.js";

type Job = PolledJob["job"];
type Input = Job["input"][number];

/** How long an event, or the request of another job, may take to reach the pool. */
const ARRIVAL_TIMEOUT = MINUTE;
/** The wait ends this long before the job expires, so that its error can still be sent. */
const EXPIRY_MARGIN = 10 * SECOND;
const JOB_POLL = 10 * SECOND;
const PAUSE = 250;

export interface ResolveInputsDeps {
  connector: Connector;
  clock: Clock;
}

/** Returns whether an input is still the id of an event or a job. OpenAgents' pool leaves the id in `data`. */
export function isUnresolved({ type, data, ref }: Input): boolean {
  return (type === "event" || type === "job") && !(ref && data);
}

/**
 * Returns the job with its `event` and `job` inputs as our own pool gives them: the content in `data`, and the id in
 * `ref`. Throws a JobError, which the customer may read, if one cannot be had.
 */
export async function resolveInputs(job: Job, deps: ResolveInputsDeps, signal: AbortSignal): Promise<Job> {
  const input: Input[] = [];
  for (const one of job.input) {
    const ref = (one.ref || one.data || "").trim().toLowerCase();
    if (!isUnresolved(one)) input.push(one);
    else if (!isHex32(ref))
      throw new JobError(`An input of type ${one.type} must be an id of 64 hexadecimal characters.`);
    else
      input.push({
        ...one,
        ref,
        data: await (one.type === "event" ? fetchEvent : awaitResult)(ref, deps, signal, job),
      });
  }
  return { ...job, input };
}

async function fetchEvent(id: string, { connector, clock }: ResolveInputsDeps, signal: AbortSignal): Promise<string> {
  const groupId = randomUUID();
  const filters = [JSON.stringify({ ids: [id] })];
  const { subscriptionId } = await connector.subscribeToEvents({ groupId, filters }, { signal });
  try {
    for (const deadline = clock.monotonic() + ARRIVAL_TIMEOUT; clock.monotonic() < deadline; ) {
      const { events } = await connector.getEvents({ groupId, subscriptionId, limit: 16 }, { signal });
      // The id is the hash of the event, so no relay can put another in its place.
      const event = events.map((text) => toEvent(parseJson(text))).find((one) => one && getEventHash(one) === id);
      if (event) return JSON.stringify(event);
      await sleep(clock, PAUSE, signal);
    }
    throw new JobError(`The event ${id} was not found on this provider's relays.`);
  } finally {
    connector.unsubscribeFromEvents({ groupId, subscriptionId }, {}).catch(() => {});
  }
}

async function awaitResult(id: string, deps: ResolveInputsDeps, signal: AbortSignal, asker: Job): Promise<string> {
  const { connector, clock } = deps;
  const startedAt = clock.monotonic();
  const deadline = startedAt + asker.expiration - clock.now() - EXPIRY_MARGIN;
  do {
    // Foreign pools do not say which errors mean that the request has not arrived yet.
    const source = await connector.getJob({ jobId: id, wait: JOB_POLL }, { signal }).catch(() => undefined);
    signal.throwIfAborted();
    if (!source && clock.monotonic() - startedAt > ARRIVAL_TIMEOUT) break;
    // The pool shows any node the text of an encrypted job. It must reach no other customer.
    if (source?.encrypted && !(asker.encrypted && source.customerPublicKey === asker.customerPublicKey)) {
      throw new JobError(`The job ${id} is encrypted, and can feed only an encrypted job of the same customer.`);
    }
    const states = (source?.results ?? []).filter(
      ({ acceptedBy }) => !source?.provider || acceptedBy === source.provider,
    );
    const result = states.find(({ status, result }) => status === "SUCCESS" && result?.id)?.result;
    if (result) return result.content;
    if (states.length > 0 && states.every(({ status }) => status === "ERROR")) {
      throw new JobError(`The job ${id}, which is an input of this one, has failed.`);
    }
    await sleep(clock, PAUSE, signal);
  } while (clock.monotonic() < deadline);
  throw new JobError(`The result of the job ${id}, which is an input of this one, did not come in time.`);
}
