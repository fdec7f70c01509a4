import type { Tool } from "@modelcontextprotocol/server";
import { toSeconds } from "../base/clock.js";
import { TIMING } from "../base/limits.js";
import type { OfferedTool } from "../mcp/tools.js";
import type { NodeProfile } from "../nip90/announcement.js";
import { RELAY_LIST } from "../nip90/service.js";
import type { EventTemplate, Tag } from "../nostr/event.js";
import { SUPPORT_TAGS, toSats } from "./messages.js";

const SERVER_ANNOUNCEMENT = 11_316;
const TOOLS_ANNOUNCEMENT = 11_317;
/** The versions of MCP that have all the content that we send, newest first. */
const PROTOCOL_VERSIONS: readonly unknown[] = ["2025-11-25", "2025-06-18"];

/** What a server says of itself, in its announcements and when it is asked. */
export interface ServerDescription {
  profile: NodeProfile;
  tools: Tool[];
  /** The `cap` tags with the tools' fixed prices (CEP-8). */
  prices: Tag[];
}

export function describeServer(profile: NodeProfile, offered: readonly OfferedTool[]): ServerDescription {
  const prices = offered.flatMap(({ tool, action: { price } }) =>
    typeof price === "number" && price > 0 ? [["cap", `tool:${tool.name}`, `${toSats(price)}`, "sats"]] : [],
  );
  return { profile, tools: offered.map(({ tool }) => tool), prices };
}

/** Returns the result of `initialize`, in the version that the client asks for if we have it. */
export function initializeResult({ profile }: ServerDescription, version?: unknown): object {
  return {
    protocolVersion: PROTOCOL_VERSIONS.includes(version) ? version : PROTOCOL_VERSIONS[0],
    capabilities: { tools: {} },
    serverInfo: { name: profile.name, version: "1" },
  };
}

export function profileTags({ profile: { name, description: about, picture } }: ServerDescription): Tag[] {
  return Object.entries({ name, about, picture }).filter(([, value]) => value);
}

/** Builds the announcements of the server and its tools (CEP-6), and of its relays (CEP-17). */
export function serverAnnouncements(
  server: ServerDescription,
  relays: readonly string[],
  now: number,
): EventTemplate[] {
  const { tools, prices } = server;
  const event = (kind: number, tags: Tag[], content = ""): EventTemplate => ({
    kind,
    created_at: toSeconds(now),
    tags: [...tags, ["expiration", `${toSeconds(now + TIMING.absence)}`]],
    content,
  });
  const relayTags = relays.map((url) => ["r", url]);
  const serverTags = [...profileTags(server), ...SUPPORT_TAGS, ...prices];
  return [
    event(RELAY_LIST, relayTags),
    event(SERVER_ANNOUNCEMENT, serverTags, JSON.stringify(initializeResult(server))),
    event(TOOLS_ANNOUNCEMENT, prices, JSON.stringify({ tools })),
  ];
}
