import { finalizeEvent, generateSecretKey, getPublicKey, type NostrEvent } from "nostr-tools/pure";
import { onTestFinished } from "vitest";
import { Client, type ClientOptions, type Job } from "../../src/client/index.js";
import { defineRunner } from "../../src/index.js";
import type { FaultyRelay } from "../support/faulty-relay.js";

export function makeClient(options: ClientOptions) {
  const client = new Client(options);
  onTestFinished(() => client.close());
  return client;
}

export function shout() {
  return defineRunner({
    name: "Shout",
    sockets: { in: { text: { type: "string", required: true }, times: { type: "integer", default: 1 } } },
    concurrency: 64,
    run: ({ input }) => input.text.toUpperCase().repeat(input.times),
  });
}

export async function statusesOf(job: Job) {
  const statuses: string[] = [];
  for await (const { status } of job.feedback()) statuses.push(status);
  return statuses;
}

/** A provider whose replies a test sends by hand. */
export class Stranger {
  readonly secretKey = generateSecretKey();
  readonly pubkey = getPublicKey(this.secretKey);
  readonly #relay: FaultyRelay;

  constructor(relay: FaultyRelay) {
    this.#relay = relay;
  }

  publish(kind: number, tags: string[][], content = "") {
    const event = finalizeEvent({ kind, tags, content, created_at: Math.floor(Date.now() / 1000) }, this.secretKey);
    this.#relay.add(event);
    return event;
  }

  announce(...actions: object[]) {
    this.publish(
      31990,
      [
        ["d", "node"],
        ["k", "5050"],
      ],
      JSON.stringify({ name: "Stranger", actions }),
    );
  }

  reply({ id, pubkey }: NostrEvent, kind: number, content: string, tags: string[][] = []) {
    return this.publish(kind, [["e", id], ["p", pubkey], ...tags], content);
  }
}
