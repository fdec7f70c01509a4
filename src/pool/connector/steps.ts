import { buffer } from "node:stream/consumers";
import { cipherOf, noCipher } from "../../base/at-rest-cipher.js";
import { HOUR } from "../../base/clock.js";
import { isEncrypted } from "../../nip90/request.js";
import { isHex32 } from "../../nostr/event.js";
import type { Identity } from "../../nostr/identity.js";
import type { ConnectorHandlers } from "../../rpc/connector.js";
import { RpcError } from "../../rpc/rpc-error.js";
import type { Store } from "../../store/store.js";
import { currentClaim } from "../../store/tables/job-record.js";
import type { Bucket } from "../storage/blob-store.js";
import type { NodeStorage } from "../storage/node-storage.js";

/** How long a step outlives the job's expiry, which moves when a later run claims the job. */
const STEP_MARGIN = HOUR;

export interface StepHandlerDeps {
  store: Store;
  storage: NodeStorage;
  identity: Identity;
}

/** The calls behind `ctx.step`. Each job has a bucket, and each step counts against the node that saved it. */
export function stepHandlers({
  store,
  storage,
  identity,
}: StepHandlerDeps): Pick<ConnectorHandlers, `${"find" | "save"}Step`> {
  async function stepsOf(id: string, token: string, node: string): Promise<{ bucket: Bucket; expiresAt: number }> {
    const job = isHex32(id) ? await store.read((tables) => tables.jobs.find(id)) : undefined;
    const claim = job && currentClaim(job.record);
    if (!job || claim?.token !== token || claim.node !== node) {
      throw new RpcError("FAILED_PRECONDITION", "This node does not have the job's current claim.");
    }
    const cipher = isEncrypted(job.event) ? cipherOf(identity.derive(`steps of ${id}`)) : noCipher;
    return { bucket: { id: `steps ${id}`, owner: node, cipher }, expiresAt: job.record.expiresAt + STEP_MARGIN };
  }

  return {
    async findStep({ job, token, name }, { node }) {
      const found = await storage.blobs.find((await stepsOf(job, token, node)).bucket, name);
      return { value: found && (await buffer(found.chunks)) };
    },

    async saveStep({ job, token, name, value }, { node, signal }) {
      const { bucket, expiresAt } = await stepsOf(job, token, node);
      await storage.blobs.put(bucket, { key: name, label: "", expiresAt, source: [value], signal });
      return {};
    },
  };
}
