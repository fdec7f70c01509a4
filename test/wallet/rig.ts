import { onTestFinished } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { silentLogger } from "../../src/base/logger.js";
import { dialTrusted } from "../../src/relay-client/dial.js";
import { startRelay } from "../../src/relay-server/server.js";
import {
  PlayBank,
  type PlayFaults,
  type PlayServiceOptions,
  PlayWalletService,
} from "../../src/testing/play-wallet/index.js";
import { parseNwc } from "../../src/wallet/nwc-url.js";
import { NwcWallet } from "../../src/wallet/nwc-wallet.js";

export const ORDER = { msats: 21_000, description: "Ein Lied ♪", ttl: 600_000 };
export const LINK = { dial: dialTrusted, clock: systemClock, log: silentLogger };

export function closing<Part extends { close(): unknown }>(part: Part) {
  onTestFinished(async () => void (await part.close()));
  return part;
}

/** A bank whose account "customer" has money, served over the built-in relay. */
export async function served(options: Partial<PlayServiceOptions> = {}) {
  const relay = closing(await startRelay());
  const bank = new PlayBank({ clock: systemClock, fee: () => 7 });
  bank.deposit("customer", 100_000);
  const faults: PlayFaults = {};
  const service = closing(await PlayWalletService.start({ bank, relay: relay.url, faults, ...options }));
  const open = (account: string, link = LINK) => closing(new NwcWallet(parseNwc(service.connect(account)), link));
  return { relay, bank, faults, service, open };
}
