import * as nip04 from "nostr-tools/nip04";
import * as nip44 from "nostr-tools/nip44";
import { finalizeEvent, getPublicKey, verifyEvent } from "nostr-tools/pure";
import { systemClock } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import { streamOf } from "../files/bytes.js";
import { isLoopbackHost } from "../files/link.js";
import type { Platform } from "./platform.js";

export const platform: Platform = {
  // For a delay of 0 the system's clock would call `setImmediate`, which browsers lack.
  clock: { ...systemClock, after: (delay, task) => systemClock.after(Math.max(1, delay), task) },
  dial(url, listener) {
    const socket = new WebSocket(url);
    socket.onopen = () => listener.open();
    socket.onmessage = ({ data }) => listener.message(String(data));
    socket.onclose = ({ code }) =>
      listener.close(Object.assign(new Error(`the connection closed with code ${code}`), { code }));
    return { send: (text) => socket.send(text), close: () => socket.close() };
  },
  fetch: (url, init) => fetch(url, init),
  // A page cannot see what a name resolves to, so it refuses the hosts that are not public names.
  fileFetch: (allowLoopback) => async (input, init) => {
    const { hostname } = new URL(String(input));
    const loopback = isLoopbackHost(hostname);
    const named = /\.[a-z]/.test(hostname) && !/\.(localhost|local|internal)\.?$/.test(hostname);
    if (loopback ? !allowLoopback : !named) throw new Error(`${hostname} is not a public name`);
    return fetch(input, init);
  },
  // Browsers stream a request only over HTTP/2, if at all.
  requestBody: (bytes) => new Response(streamOf(bytes)).blob(),
  verify: verifyEvent,
  nwcWallet() {
    throw new SetupError("In a browser, `wallet` cannot be a URL. Give `new WebLnWallet(window.webln)`.");
  },
  signer: (secretKey) => ({
    getPublicKey: async () => getPublicKey(secretKey),
    signEvent: async (event) => finalizeEvent({ ...event }, secretKey),
    nip04: {
      encrypt: async (peer, text) => nip04.encrypt(secretKey, peer, text),
      decrypt: async (peer, ciphertext) => nip04.decrypt(secretKey, peer, ciphertext),
    },
    nip44: {
      encrypt: async (peer, text) => nip44.encrypt(text, nip44.getConversationKey(secretKey, peer)),
      decrypt: async (peer, ciphertext) => nip44.decrypt(ciphertext, nip44.getConversationKey(secretKey, peer)),
    },
  }),
};
