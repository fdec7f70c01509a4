import type { Limits } from "../base/limits.js";
import { isHex32 } from "../nostr/event.js";
import { eventJson, fitsInBytes } from "../nostr/event-json.js";
import { isReference } from "./job.js";
import type { ParsedRequest } from "./request.js";

/**
 * Returns the error message for a request that is unreadable, malformed or over a limit, or undefined if it is valid.
 */
export function checkRequest({ event, job, unreadable }: ParsedRequest, limits: Limits): string | undefined {
  if (unreadable) {
    return "The request is marked as encrypted, but its content is not a JSON list of tags encrypted to this provider with NIP-04 or NIP-44.";
  }
  const bytes = fitsInBytes(event, limits.requestBytes) ? 0 : Buffer.byteLength(eventJson(event));
  const measures = [
    [bytes, limits.requestBytes, "bytes"],
    [Math.max(event.tags.length, job.param.length), limits.tagsPerRequest, "tags"],
    [job.input.length, limits.inputsPerJob, "inputs"],
    [job.relays.length, limits.relaysPerRequest, "relays"],
  ] as const;
  for (const [count, limit, unit] of measures) {
    if (count > limit) return `The request has ${count} ${unit}; this provider takes ${limit} at most.`;
  }
  const broken = job.input.find((input) => isReference(input) && !isHex32(input.ref));
  return broken && `An input of type "${broken.type}" must be an event id: 64 hexadecimal characters.`;
}
