import { randomBytes } from "node:crypto";
import { z } from "zod";
import { JobError, SetupError } from "../../base/errors.js";
import * as field from "../core/fields.js";
import type { AgentContext } from "../engine/action-api.js";
import { type InboxDeps, receivedMessages } from "./inbox.js";

const PREFIX = "child:";

const NEW_CHILD = z.strictObject({
  id: z.string().trim().min(1).max(200),
  name: z.string().trim().min(1).max(200),
  pubkey: field.pubkey,
});

/** An agent that this one directs. */
export interface ChildAgent {
  /** The id that the program gave it, which `message_child` takes. */
  id: string;
  /** What it is called in results and errors. */
  name: string;
  /** Its Nostr key, in hex. */
  pubkey: string;
  /** It is `wallet_verified` once it has proved that it holds its key. */
  status: "registered" | "wallet_verified";
  /** The child proves its key by sending this to the parent, as a direct message. */
  challenge: string;
}

type ChildDeps = Pick<AgentContext, "store"> & InboxDeps;

/**
 * The agents that this one directs, as `social.children`. Only the program can add one: no action does, so a model
 * cannot.
 *
 * @example
 * ```ts
 * import type { SocialTools } from "openagents-node/agent";
 *
 * declare const social: SocialTools;
 *
 * const { challenge } = await social.children.add({ id: "c1", name: "Worker", pubkey: "npub1…" });
 * console.log(`The child must send this back as a direct message: ${challenge}`);
 * ```
 */
export class ChildAgents {
  readonly #deps: ChildDeps;

  /** @internal */
  constructor(deps: ChildDeps) {
    this.#deps = deps;
  }

  /** Adds a child. One that is added again stays verified, unless its key has changed. */
  async add(given: Pick<ChildAgent, "id" | "name" | "pubkey">): Promise<ChildAgent> {
    const { data, error } = NEW_CHILD.safeParse(given);
    if (error) throw new SetupError(`The child cannot be added. ${field.describeIssues(error)}`);
    const known = await this.#deps.store.values.get<ChildAgent>(keyOf(data.id));
    if (known?.pubkey === data.pubkey) return this.#save({ ...known, ...data });
    return this.#save({ ...data, status: "registered", challenge: `child-proof-${randomBytes(16).toString("hex")}` });
  }

  /** Returns all children. One whose proof has arrived is `wallet_verified`. */
  async list(): Promise<ChildAgent[]> {
    const { values } = this.#deps.store;
    const unproved = (await values.under<ChildAgent>(PREFIX)).filter(({ status }) => status === "registered");
    if (unproved.length > 0) await this.#checkProofs(unproved);
    return values.under<ChildAgent>(PREFIX);
  }

  /** Returns one child, as `list` does, or nothing if none has this id. */
  async get(id: string): Promise<ChildAgent | undefined> {
    const { values } = this.#deps.store;
    const child = await values.get<ChildAgent>(keyOf(id));
    if (child?.status === "registered") await this.#checkProofs([child]);
    return values.get<ChildAgent>(keyOf(id));
  }

  /** Forgets a child. */
  async remove(id: string): Promise<void> {
    await this.#deps.store.values.take(keyOf(id));
  }

  /**
   * Returns the child if it has proved its key, and throws otherwise.
   * @internal
   */
  async verified(id: string): Promise<ChildAgent> {
    const child = await this.get(id);
    if (!child) throw new JobError(`No child ${JSON.stringify(id)} is registered.`);
    if (child.status === "wallet_verified") return child;
    throw new JobError(`${child.name} has not proved its key. It must send its challenge as a direct message.`);
  }

  async #checkProofs(children: ChildAgent[]): Promise<void> {
    const messages = await receivedMessages(this.#deps);
    for (const { id } of children) {
      // It may have been removed, or given another key, while the relays were asked.
      const child = await this.#deps.store.values.get<ChildAgent>(keyOf(id));
      if (
        child &&
        messages.some(({ pubkey, content }) => pubkey === child.pubkey && content.includes(child.challenge))
      ) {
        await this.#save({ ...child, status: "wallet_verified" });
      }
    }
  }

  async #save(child: ChildAgent): Promise<ChildAgent> {
    await this.#deps.store.values.set(keyOf(child.id), child);
    return child;
  }
}

function keyOf(id: string): string {
  return `${PREFIX}${JSON.stringify(id.trim())}`;
}
