import { DAY, systemClock } from "../base/clock.js";
import type { SandboxAccount } from "../dashboard/play-routes.js";
import { startRelay } from "../relay-server/server.js";
import type { LnurlFetch } from "../wallet/lightning-address.js";
import {
  PlayAddresses,
  PlayBank,
  type PlayBankOptions,
  type PlayConnectionOptions,
  type PlayServiceOptions,
  PlayWalletService,
} from "./play-wallet/index.js";

/** What a play customer starts with, in millisats. */
export const PLAY_FUNDS = 100_000_000;

export type PlayMoneyOptions = Partial<Omit<PlayServiceOptions, "relay">> & Pick<PlayBankOptions, "fee">;

export interface PlayMoney {
  bank: PlayBank;
  /** The Nostr Wallet Connect URL of an account, which is opened if need be. */
  nwc(account: string, options?: PlayConnectionOptions): string;
  /** The Lightning address of an account, which is opened if need be. It is served on loopback, without TLS. */
  lightningAddress(account: string): string;
  /** A `fetch` that reaches the play Lightning addresses, and nothing else. */
  lnurlFetch: LnurlFetch;
  close(): Promise<void>;
}

/** A bank in which the account "customer" has funds. */
export function playBank(fee?: PlayBankOptions["fee"]): PlayBank {
  const bank = new PlayBank({ clock: systemClock, fee });
  bank.deposit("customer", PLAY_FUNDS);
  return bank;
}

/** The account "customer", as a sandbox's pages use it. */
export function playAccount(bank: PlayBank): SandboxAccount {
  return {
    pay: (bolt11) => bank.pay("customer", bolt11),
    invoice: (msats) => bank.issue("customer", { msats, description: "Refund", ttl: DAY }).bolt11,
  };
}

/** A wallet service on a loopback relay of its own, as a real one has. Zap receipts go to `zapRelay`. */
export async function startPlayMoney(options: PlayMoneyOptions = {}, zapRelay?: string): Promise<PlayMoney> {
  if (options.bank && options.fee)
    throw new RangeError("Give the play wallet a bank or a fee: a bank has its own fee.");
  const { bank = playBank(options.fee) } = options;
  const relay = await startRelay();
  const service = await PlayWalletService.start({ ...options, bank, relay: relay.url }).catch(async (error) => {
    await relay.close();
    throw error;
  });
  const addresses = await PlayAddresses.start({ bank, relay: zapRelay });
  return {
    bank,
    nwc: (account, connection) => service.connect(account, connection),
    lightningAddress: (account) => addresses.addressOf(account),
    lnurlFetch: addresses.fetch,
    async close() {
      service.close();
      await Promise.all([addresses.close(), relay.close()]);
    },
  };
}
