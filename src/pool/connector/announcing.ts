import { hash } from "node:crypto";
import { TIMING } from "../../base/limits.js";
import type { Handlers } from "../../rpc/connector.js";
import type { Announcer } from "../announcer.js";
import { readAction } from "../hello.js";

export interface AnnouncingParts {
  announcer: Announcer;
}

/** The calls by which a polling node says what it offers. They may come in any order. */
export function announcingHandlers({
  announcer,
}: AnnouncingParts): Pick<Handlers, "announceNode" | "announceEventTemplate"> {
  const done = { success: true, refreshInterval: TIMING.reannounce };
  return {
    async announceNode({ name, description, iconUrl }, { node }) {
      await announcer.announce(node, { name, description, picture: iconUrl }, new Map());
      return done;
    },
    async announceEventTemplate(request, { node }) {
      const action = readAction(request);
      // Existing SDKs give all unnamed runners the same name.
      const id = hash("sha256", JSON.stringify([action.meta.name, action.template]));
      await announcer.announce(node, undefined, new Map([[id, action]]));
      return done;
    },
  };
}
