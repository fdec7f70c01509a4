import { pino } from "pino";
import { MINUTE, SECOND } from "../../../src/base/clock.js";
import type { Logger } from "../../../src/base/logger.js";
import { PlayBank, type PlayFaults, type WalletDialect } from "../../../src/testing/play-wallet/index.js";
import { FakeClock } from "../../support/fake-clock.js";
import { FaultyRelay } from "../../support/faulty-relay.js";
import { type Random, replaceEntropy } from "../random.js";
import { Claims } from "./claims.js";
import { Customer } from "./customer.js";
import { type Backup, Disk } from "./disk.js";
import { NodeHost, PoolHost } from "./hosts.js";
import { verify } from "./keys.js";
import { Rollbacks } from "./rollbacks.js";
import type { Run } from "./runner.js";

export interface Shape {
  pools: number;
  nodes: number;
  relays: number;
  /** Whether the pool's list has one more relay, which never answers and which no customer uses. */
  deadRelay?: boolean;
  /** Whether the last of `relays` is not in the pool's list, so that only a `relays` tag leads to it. */
  outsideRelay?: boolean;
  /** The longest that a message or a commit takes. */
  latency: number;
  /** The account of each node's wallet. By default none has one. */
  wallets?: (string | undefined)[];
  /** What the wallets speak. */
  dialect?: WalletDialect;
  /** How many jobs a day the service that is paid first gives away. */
  allowance?: number;
  /** Whether the nodes have a tool, which ContextVM calls go to. */
  tools?: boolean;
}

/** Real pools and nodes, with everything around them simulated. Only one may exist at a time. */
export class World {
  readonly clock = new FakeClock();
  readonly random: Random;
  readonly latency: () => number;
  readonly disk: Disk;
  readonly relays: FaultyRelay[];
  /** What the pool is configured with: `relays`, and perhaps a dead one. */
  readonly listedRelays: FaultyRelay[];
  readonly pools: PoolHost[];
  readonly nodes: NodeHost[];
  readonly customer: Customer;
  /** The routing fee of each payment from now on. */
  fee = 0;
  readonly bank = new PlayBank({ clock: this.clock, seed: "simulation", fee: () => this.fee });
  readonly walletFaults: PlayFaults = {};
  readonly dialect?: WalletDialect;
  readonly allowance: number;
  readonly tools: boolean;
  readonly claims = new Claims();
  readonly runs: Run[] = [];
  readonly poolLog: Logger;
  readonly poolLines: string[] = [];
  /** What has happened, for a person to read. */
  readonly trace: string[] = [];
  /** Whether a node has had a fault that may have made its jobs run again. */
  nodeLost = false;
  /** Whether a wallet has had a fault that may have left a run without its invoice. */
  walletLost = false;
  readonly rollbacks = new Rollbacks();
  /** Whether a node's clock has stepped. */
  nodeClockStepped = false;
  readonly #start = this.clock.now();
  readonly #restoreEntropy: () => void;

  constructor(
    random: Random,
    {
      pools,
      nodes,
      relays,
      deadRelay,
      outsideRelay,
      latency,
      wallets = [],
      dialect,
      allowance = 0,
      tools = false,
    }: Shape,
  ) {
    const { clock } = this;
    this.random = random;
    this.dialect = dialect;
    this.allowance = allowance;
    this.tools = tools;
    for (const account of new Set(["customer", ...wallets])) if (account) this.bank.deposit(account, 1_000_000);
    this.#restoreEntropy = replaceEntropy(random);
    this.latency = () => random.duration(latency);
    this.disk = new Disk(this);
    this.relays = Array.from({ length: relays }, (_, index) =>
      Object.assign(new FaultyRelay({ clock, verify }), { url: `ws://relay${index}.invalid` }),
    );
    const dead = Object.assign(new FaultyRelay({ clock }), { url: "ws://dead.invalid", faults: { handshake: "hang" } });
    const own = outsideRelay ? this.relays.slice(0, -1) : this.relays;
    this.listedRelays = deadRelay ? [...own, dead] : own;
    this.pools = Array.from({ length: pools }, (_, index) => new PoolHost(`pool${index}`, this));
    this.nodes = Array.from({ length: nodes }, (_, index) => new NodeHost(`node${index}`, this));
    for (const [index, node] of this.nodes.entries()) node.wallet = wallets[index];
    this.bank.onPayment(({ from, to, invoice }) =>
      this.note(`${from} pays ${to} ${invoice.msats}: ${invoice.description}`),
    );
    this.customer = new Customer(this.relays, this.bank, (line) => this.note(line));
    const write = (line: string) => {
      this.poolLines.push(line);
      this.note(line.trim());
    };
    this.poolLog = pino({ level: "debug", base: null, timestamp: false }, { write });
  }

  get hosts() {
    return [...this.pools, ...this.nodes];
  }

  relayAt(url: string) {
    return [...this.relays, ...this.listedRelays].find((relay) => relay.url === url) as FaultyRelay;
  }

  runsOf({ id }: { id: string }) {
    return this.runs.filter(({ job }) => job === id);
  }

  note(line: string) {
    this.trace.push(`${((this.clock.now() - this.#start) / SECOND).toFixed(3).padStart(9)} ${line}`);
  }

  /** Steps the wall clock of the pool's processes and of their database. */
  stepPoolClock(amount: number) {
    this.disk.skew += amount;
    for (const pool of this.pools) pool.stepClock(amount);
  }

  /** Kills the pool's processes, and puts the backup in place of their database. */
  restore(backup: Backup) {
    for (const pool of this.pools) pool.kill();
    return this.rollbacks.restore(this.disk, backup, [...this.customer.orders.keys()]);
  }

  /** Starts every host, and waits until the nodes have joined. */
  async start() {
    for (const host of this.hosts) host.start();
    await this.until(() => this.nodes.every(({ joined }) => joined));
  }

  /** Advances the clock until the condition holds, and returns the time that passed. */
  async until(condition: () => unknown, limit = 10 * MINUTE) {
    const start = this.clock.now();
    while (!condition()) {
      if (this.clock.now() - start > limit) throw new Error(`Never came true: ${condition}\n${this.trace.join("\n")}`);
      await this.clock.advance(100);
    }
    return this.clock.now() - start;
  }

  async end() {
    this.#restoreEntropy();
    await this.disk.close();
  }
}
