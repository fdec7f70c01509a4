import { unwrapEvent, wrapEvent } from "nostr-tools/nip17";
import { generateSecretKey, getPublicKey, type NostrEvent } from "nostr-tools/pure";
import { expect, onTestFinished } from "vitest";
import { AgentRuntime, AutonomousAgent, type RuntimeOptions, type SignalEvent } from "../../src/agent/index.js";
import { Identity } from "../../src/nostr/identity.js";
import { FaultyRelay } from "../support/faulty-relay.js";
import { recordingLog, scratchDir } from "../support/rig.js";

export const now = () => Math.floor(Date.now() / 1000);

/** Someone with an ordinary client. Their direct messages are made and read by nostr-tools. */
export class Person {
  readonly secretKey = generateSecretKey();
  readonly identity = new Identity(this.secretKey);
  readonly pubkey = getPublicKey(this.secretKey);
  readonly #relay: FaultyRelay;

  constructor(relay: FaultyRelay) {
    this.#relay = relay;
  }

  publish(kind: number, tags: string[][] = [], content = "", created_at = now(), relay = this.#relay) {
    const event = this.identity.sign({ kind, tags, content, created_at });
    relay.add(event);
    return event;
  }

  /** A comment (NIP-22) on an event at the root of its thread. */
  comment(root: NostrEvent, label?: string, more: string[][] = []) {
    const address = root.kind === 30617 && `30617:${root.pubkey}:${root.tags[0]?.[1]}`;
    const scope = [address ? ["A", address] : ["E", root.id], ["K", `${root.kind}`], ["P", root.pubkey]];
    const parent = [
      ["e", root.id],
      ["k", `${root.kind}`],
      ["p", root.pubkey],
    ];
    const labels = label
      ? [
          ["L", "openagents"],
          ["l", label, "openagents"],
        ]
      : [];
    return this.publish(1111, [...scope, ...parent, ...labels, ...more], `About ${label}`);
  }

  dm(publicKey: string, text: string) {
    const wrap = wrapEvent(this.secretKey, { publicKey }, text);
    this.#relay.add(wrap);
    return wrap;
  }

  inbox(relay = this.#relay) {
    return relay
      .stored({ kinds: [1059], "#p": [this.pubkey] })
      .map((wrap) => unwrapEvent(wrap, this.secretKey).content);
  }

  async received(pattern: RegExp) {
    await expect.poll(() => this.inbox(), { interval: 20 }).toContainEqual(expect.stringMatching(pattern));
    return this.inbox().flatMap((text) => pattern.exec(text) ?? []);
  }

  /** Approves or refuses the one action that waits. */
  async answerApproval(agent: string, verb: string) {
    const [, id] = await this.received(/"approve (\w+)"/);
    this.dm(agent, `${verb} ${id}`);
  }
}

export async function openRelay() {
  const relay = new FaultyRelay();
  await relay.listen();
  onTestFinished(() => relay.close());
  return relay;
}

export const until = <Value>(value: () => Value) => expect.poll(value, { interval: 10 });

/** A relay, an owner and a stranger. Each `open` gives a new runtime with the same key and the same files. */
export async function openScene() {
  const relay = await openRelay();
  const [self, owner, stranger] = [new Person(relay), new Person(relay), new Person(relay)];
  const DATA_DIR = scratchDir();
  const { log, lines } = recordingLog();

  async function open(options: RuntimeOptions = {}) {
    const privateKey = Buffer.from(self.secretKey).toString("hex");
    const base = { relays: [relay.url], privateKey, owner: owner.pubkey, log };
    const runtime = new AgentRuntime({ ...base, ...options, env: { DATA_DIR, ...options.env } });
    onTestFinished(() => runtime.disconnect());
    await runtime.connect();
    return runtime;
  }

  const published = (kind: number, at = relay) => at.stored({ kinds: [kind], authors: [self.pubkey] });
  return { relay, self, us: self.pubkey, owner, stranger, person: () => new Person(relay), open, published, lines };
}

export type Scene = Awaited<ReturnType<typeof openScene>>;

export function listen(runtime: AgentRuntime, responseCooldown?: number) {
  const signals: SignalEvent[] = [];
  new AutonomousAgent(runtime, { onSignal: (signal) => signals.push(signal), responseCooldown }).start();
  return signals;
}

/** Closes the runtime once it has handled all that it has stored. After `open`, that is all that was on the relay. */
export async function drain(runtime: AgentRuntime) {
  await until(() => runtime.store.queue.rooms()).toEqual([]);
  await runtime.disconnect();
}
