import { systemClock } from "../base/clock.js";
import { startRelay } from "../relay-server/server.js";
import { PlayBank, type PlayServiceOptions, PlayWalletService } from "./play-wallet/index.js";

/** What a play customer starts with, in millisats. */
export const PLAY_FUNDS = 100_000_000;

export type PlayMoneyOptions = Partial<Omit<PlayServiceOptions, "relay">>;

export interface PlayMoney {
  bank: PlayBank;
  /** The Nostr Wallet Connect URL of an account, which is opened if need be. */
  nwc(account: string): string;
  close(): Promise<void>;
}

/** A bank in which the account "customer" has funds. */
export function playBank(): PlayBank {
  const bank = new PlayBank({ clock: systemClock });
  bank.deposit("customer", PLAY_FUNDS);
  return bank;
}

/** A wallet service on a loopback relay of its own, as a real one has. */
export async function startPlayMoney(options: PlayMoneyOptions = {}): Promise<PlayMoney> {
  const { bank = playBank() } = options;
  const relay = await startRelay();
  const service = await PlayWalletService.start({ ...options, bank, relay: relay.url });
  return {
    bank,
    nwc: (account) => service.connect(account),
    close() {
      service.close();
      return relay.close();
    },
  };
}
