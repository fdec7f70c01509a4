import { hash } from "node:crypto";
import type { Clock } from "../../base/clock.js";
import { type Limits, TIMING, tooLarge } from "../../base/limits.js";
import { Mutex } from "../../base/mutex.js";
import { RateLimiter } from "../../base/rate-limiter.js";
import type { NodeProfile } from "../../nip90/announcement.js";
import type { ConnectorHandlers } from "../../rpc/connector.js";
import { RpcError } from "../../rpc/rpc-error.js";
import type { Store } from "../../store/store.js";
import type { ActionTemplate } from "../../template/template.js";
import { readAction } from "../nodes/hello.js";
import type { NodeAnnouncer } from "../nodes/node-announcer.js";

const DONE = { success: true, refreshInterval: TIMING.reannounce };

export interface AnnouncementHandlerDeps {
  store: Store;
  announcer: NodeAnnouncer;
  limits: Limits;
  clock: Clock;
}

/** The calls with which a polling node announces its profile and its actions, in any order. */
export function announcementHandlers(
  deps: AnnouncementHandlerDeps,
): Pick<ConnectorHandlers, "announceNode" | "announceEventTemplate"> {
  const { store, announcer, limits, clock } = deps;
  const calls = new RateLimiter(clock, limits.announcementsPerNodeMinute);
  const mutex = new Mutex();

  /** Every call republishes all that the node has announced in the last hour, so the total size must be limited. */
  async function announceIfItFits(
    node: string,
    profile: NodeProfile | undefined,
    given: ActionTemplate[],
  ): Promise<void> {
    const [earlier, known] = await store.read(
      async ({ nodes }) => [await nodes.profileOf(node), await nodes.actionsOf(node)] as const,
    );
    const bytes = Buffer.byteLength(JSON.stringify([profile ?? earlier, ...byId([...known, ...given]).values()]));
    if (bytes > limits.announcementBytes) {
      const fault = tooLarge("node's announcement", bytes, limits.announcementBytes);
      throw new RpcError("RESOURCE_EXHAUSTED", `${fault} A template counts until an hour after it was last announced.`);
    }
    await announcer.announce(node, profile, byId(given));
  }

  async function announce(
    node: string,
    profile: NodeProfile | undefined,
    actions: ActionTemplate[],
  ): Promise<typeof DONE> {
    if (!calls.spend(node)) {
      throw new RpcError(
        "RESOURCE_EXHAUSTED",
        `A node may announce ${limits.announcementsPerNodeMinute} times a minute.`,
      );
    }
    // One at a time, or concurrent calls could each pass the size check.
    await mutex.run(() => announceIfItFits(node, profile, actions));
    return DONE;
  }

  return {
    announceNode: ({ name, description, iconUrl }, { node }) =>
      announce(node, { name, description, picture: iconUrl }, []),
    announceEventTemplate: async (request, { node }) => announce(node, undefined, [readAction(request)]),
  };
}

/** Keys actions by name and template, because the OpenAgents SDKs give all unnamed runners the same name. */
function byId(actions: ActionTemplate[]): Map<string, ActionTemplate> {
  return new Map(
    actions.map((action) => [hash("sha256", JSON.stringify([action.meta.name, action.template])), action]),
  );
}
