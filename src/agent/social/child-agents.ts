import { randomBytes } from "node:crypto";
import { z } from "zod";
import { JobError, SetupError } from "../../base/errors.js";
import type { AgentRuntime } from "../agent-runtime.js";
import * as field from "../core/fields.js";
import { receivedMessages } from "./inbox.js";

const NEW_CHILD = z.strictObject({
  id: z.string().trim().min(1).max(200),
  name: z.string().trim().min(1).max(200),
  pubkey: field.pubkey,
});

export interface ChildAgent extends z.output<typeof NEW_CHILD> {
  status: "registered" | "wallet_verified";
  /** The child proves its key by sending this to the parent, as a direct message. */
  challenge: string;
}

/** The agents that this one directs. Only the program adds them: no action does. */
export class ChildAgents {
  readonly #runtime: AgentRuntime;

  constructor(runtime: AgentRuntime) {
    this.#runtime = runtime;
  }

  /** A child that is added again keeps its proof, unless its key is another. */
  async add(given: z.input<typeof NEW_CHILD>): Promise<ChildAgent> {
    const { data, error } = NEW_CHILD.safeParse(given);
    if (error) throw new SetupError(`The child cannot be added. ${field.describeIssues(error)}`);
    const known = await this.#runtime.store.values.get<ChildAgent>(keyOf(data.id));
    if (known?.pubkey === data.pubkey) return this.#save({ ...known, ...data });
    return this.#save({ ...data, status: "registered", challenge: `child-proof-${randomBytes(16).toString("hex")}` });
  }

  async remove(id: string): Promise<void> {
    await this.#runtime.store.values.take(keyOf(id));
  }

  /** The child, if it has proved its key. Throws otherwise. */
  async verified(id: string): Promise<ChildAgent> {
    const child = await this.#runtime.store.values.get<ChildAgent>(keyOf(id));
    if (!child) throw new JobError(`No child ${JSON.stringify(id)} is registered.`);
    if (child.status === "wallet_verified") return child;
    const messages = await receivedMessages(this.#runtime);
    if (!messages.some(({ pubkey, content }) => pubkey === child.pubkey && content.includes(child.challenge))) {
      throw new JobError(`${child.name} has not proved its key. It must send its challenge as a direct message.`);
    }
    // It may have been removed, or given another key, while the relays were asked.
    const now = await this.#runtime.store.values.get<ChildAgent>(keyOf(id));
    return now?.challenge === child.challenge ? this.#save({ ...now, status: "wallet_verified" }) : this.verified(id);
  }

  async #save(child: ChildAgent): Promise<ChildAgent> {
    await this.#runtime.store.values.set(keyOf(child.id), child);
    return child;
  }
}

function keyOf(id: string): string {
  return `child:${JSON.stringify(id.trim())}`;
}
