import { generateSecretKey } from "nostr-tools/pure";
import { DirectChat } from "../agent/nostr/direct-chat.js";
import { SECOND } from "../base/clock.js";

/** Someone with a new key, who exchanges direct messages with the agent under test. */
export interface AgentPeer {
  /** The peer's public key, in hex. Give it to the agent as `owner` to make the peer its owner. */
  pubkey: string;
  /** Sends a direct message to a public key in hex. */
  send(to: string, text: string): Promise<void>;
  /** Takes the oldest unread message that matches. Rejects if none comes within `timeout` ms, by default 30 s. */
  receive(pattern?: RegExp, timeout?: number): Promise<string>;
  /** Closes its connection. */
  close(): void;
}

/**
 * Connects a peer to the relay that an agent uses.
 *
 * @example
 * ```ts
 * import { startPeer } from "openagents-node/testing";
 *
 * declare const agentKey: string;
 * const peer = await startPeer("ws://127.0.0.1:7777");
 * await peer.send(agentKey, "Hello");
 * console.log(await peer.receive());
 * peer.close();
 * ```
 */
export async function startPeer(relay: string): Promise<AgentPeer> {
  const chat = await DirectChat.open(generateSecretKey(), [relay]);
  return {
    pubkey: chat.pubkey,
    send: (to, text) => chat.send(to, text),
    async receive(pattern = /^/, timeout = 30 * SECOND) {
      const text = await chat.receive(({ content }) => content.search(pattern) >= 0, timeout);
      if (text === undefined) throw new Error(`No message that matches ${pattern} came within ${timeout} ms.`);
      return text;
    },
    close: () => chat.close(),
  };
}
