import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { systemClock } from "../../src/base/clock.js";
import { Identity } from "../../src/nostr/identity.js";
import { type Schnorr, verifyEvent } from "../../src/nostr/schnorr.js";
import { type PlayFaults, PlayWalletService, type WalletDialect } from "../../src/testing/play-wallet/index.js";
import { startPostgres } from "../support/databases.js";
import { FaultyRelay, strfryLimits } from "../support/faulty-relay.js";
import { COMMAND, freePort, Programs, ROOT } from "../support/processes.js";
import { backUp } from "./backups.js";
import { History } from "./history.js";
import { QuickExpiryBank } from "./pricing.js";
import { Service } from "./service.js";

const NODES = 3;
const COMMON_SETTINGS = { LOG_LEVEL: "debug", NODE_OPTIONS: `--import=${join(ROOT, "test/chaos/skewed-clock.js")}` };
const RELAYS = 2;
/** What the seller starts with, in millisats. It pays the routing fees of refunds from this. */
export const FLOAT = 10 ** 9;

export type Cluster = Awaited<ReturnType<typeof startCluster>>;

/** Starts pools and nodes as separate processes, and relays and a wallet in this one, all on loopback. */
export async function startCluster(
  options: { pools: number; postgres: boolean; wallet?: WalletDialect },
  schnorr: Schnorr,
) {
  const postgres = options.postgres ? await startPostgres() : undefined;
  const programs = new Programs();
  const history = new History();
  const times = <Item>(length: number, make: (index: number) => Item) =>
    Array.from({ length }, (_, index) => make(index));
  const startRelay = () => new FaultyRelay({ verify: (event) => verifyEvent(event, schnorr) }).listen();
  const relays = await Promise.all(times(RELAYS, startRelay));
  const strictRelay = relays[0] as FaultyRelay;
  strictRelay.faults = strfryLimits();
  // It is in the pools' list, and never answers.
  const deadRelay = await startRelay();
  deadRelay.faults.handshake = "hang";
  const wallet = {
    bank: new QuickExpiryBank({ clock: systemClock, fee: () => 1000 }),
    relay: await startRelay(),
    faults: {} as PlayFaults,
  };
  const walletService = await PlayWalletService.start({ ...wallet, relay: wallet.relay.url, dialect: options.wallet });
  const NWC = walletService.connect("shop");
  wallet.bank.deposit("customer", 10 ** 12);
  wallet.bank.deposit("shop", FLOAT);
  const firstDir = programs.dir();
  const secretKey = randomBytes(32);
  const ports = await Promise.all(times(options.pools, () => freePort()));
  const filePort = await freePort();
  const filesUrl = `http://127.0.0.1:${filePort}`;

  const pools = ports.map((port, index) => {
    const settings = {
      NOSTR_RELAYS: [...relays, deadRelay].map(({ url }) => url).join(),
      POOL_NOSTR_SECRET_KEY: secretKey.toString("hex"),
      POOL_GRPC_BINDING_PORT: String(port),
      POOL_FILES_PORT: String(index === 0 ? filePort : 0),
      POOL_FILES_URL: filesUrl,
      // More than the strict relay takes, so that some results stay in their events and are refused.
      POOL_MAX_EVENT_BYTES: "200000",
      DATA_DIR: index === 0 ? firstDir : programs.dir(),
      ...(postgres && { DATABASE_URL: postgres.url }),
    };
    return new Service({
      name: `pool${index}`,
      spawn: (cwd) => programs.spawn(COMMAND, ["pool"], { ...settings, ...COMMON_SETTINGS }, cwd),
      readiness: "The pool is ready.",
      cwd: programs.dir(),
      history,
    });
  });
  const nodes = times(NODES, (index) => {
    const settings = { POOL_ADDRESS: ports.map((port) => `127.0.0.1:${port}`).join(), DATA_DIR: programs.dir(), NWC };
    return new Service({
      name: `node${index}`,
      spawn: (cwd) => programs.spawn("test/chaos/node.ts", [], { ...settings, ...COMMON_SETTINGS }, cwd),
      readiness: "Joined the pool",
      cwd: programs.dir(),
      history,
    });
  });

  async function close() {
    for (const service of [...pools, ...nodes]) service.retire();
    await programs.close();
    walletService.close();
    await Promise.all([postgres?.stop(), ...[...relays, deadRelay, wallet.relay].map((relay) => relay.close())]);
  }

  return {
    pubkey: new Identity(secretKey).pubkey,
    relays,
    strictRelay,
    filesUrl,
    pools,
    nodes,
    postgres,
    history,
    close,
    backUp: () => backUp(programs, firstDir, secretKey.toString("hex"), postgres?.url),
    wallet: { ...wallet, secret: String(new URL(NWC).searchParams.get("secret")) },
    /** Pays the debts that wait for the operator. */
    refund: () => programs.command(["refund"], { DATA_DIR: firstDir, NWC }),
    /** Returns the ledger as the operator exports it, or an empty text while the pool is down. */
    earnings: async () => (await programs.command(["earnings", "--csv"], { DATA_DIR: firstDir })).stdout,
  };
}
