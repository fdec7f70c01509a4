import { hash } from "node:crypto";
import { sleep } from "../../../src/base/clock.js";
import { SetupError } from "../../../src/base/errors.js";
import { TIMING } from "../../../src/base/limits.js";
import { silentLogger } from "../../../src/base/logger.js";
import { NodeRefunds } from "../../../src/node/context/node-refunds.js";
import type { NodeServices } from "../../../src/node/context/node-services.js";
import { NodeWallet } from "../../../src/node/context/node-wallet.js";
import { OpenAgentsNode } from "../../../src/node/node.js";
import { NodeConfig } from "../../../src/node/node-config.js";
import { JobLineage } from "../../../src/node/pool/job-lineage.js";
import { LoopMonitor } from "../../../src/node/pool/loop-monitor.js";
import { NodeWorker } from "../../../src/node/worker/node-worker.js";
import { openAccess } from "../../../src/pool/allow-list/access.js";
import { openPool, type Pool } from "../../../src/pool/pool.js";
import type { KeepAlive } from "../../../src/rpc/stream.js";
import { connectorInMemory } from "../../../src/testing/in-memory.js";
import { MemoryAttempts } from "../../../src/wallet/attempts.js";
import { type CallEnd, callsFrom } from "./calls.js";
import { POOL, verify } from "./keys.js";
import { dialFrom, Link, type PoolEnd } from "./network.js";
import { Process } from "./process.js";
import { addressesAt } from "./refunds.js";
import { ScriptedRunner, SERVICES, TOOL } from "./runner.js";
import { RemoteWallet } from "./wallet.js";
import type { World } from "./world.js";

/** A machine on which a program is started, and started again. */
export abstract class Host {
  readonly name: string;
  /** With this set, the program is started again so many milliseconds after it ends. */
  restartDelay?: () => number;
  process?: Process;
  protected readonly world: World;
  #skew = 0;
  #stop?: () => Promise<void>;

  constructor(name: string, world: World) {
    this.name = name;
    this.world = world;
  }

  start() {
    if (this.process?.alive) return;
    const { clock } = this.world;
    const process = new Process(clock);
    this.world.note(`${this.name} starts`);
    this.process = process;
    process.skew = this.#skew;
    process.atExit(() => {
      this.world.note(`${this.name} is gone`);
      if (this.restartDelay) clock.after(this.restartDelay(), () => this.start());
    });
    this.#stop = this.launch(process);
  }

  /** Sets the machine's wall clock forward, or back by a negative amount. */
  stepClock(amount: number) {
    this.#skew += amount;
    if (this.process) this.process.skew = this.#skew;
  }

  kill() {
    this.process?.kill();
  }

  /** SIGTERM. */
  terminate() {
    const [process, stop] = [this.process, this.#stop];
    this.#stop = undefined;
    process?.run(() => void stop?.().then(() => process.kill()));
  }

  /** Starts the program, and returns a function that stops it gracefully. */
  protected abstract launch(process: Process): () => Promise<void>;
}

export class PoolHost extends Host {
  #pool?: Pool;

  get admin() {
    return (this.#pool as Pool).admin;
  }

  get refunds() {
    return (this.#pool as Pool).refunds;
  }

  /** The pool's end for a new stream, or `undefined` while the pool is not listening. */
  listener(node: string): PoolEnd | undefined {
    const [process, pool] = [this.process, this.#pool];
    return process?.alive && pool ? { process, accept: (sender) => pool.sessions.accept(node, sender) } : undefined;
  }

  keepAlive(node: string, message: KeepAlive) {
    const pool = this.#pool;
    this.process?.run(() => pool?.sessions.keepAlive(node, message).catch(() => {}));
  }

  callee(node: string): CallEnd | undefined {
    const [process, pool] = [this.process, this.#pool];
    if (!process?.alive || !pool) return undefined;
    return { process, connector: connectorInMemory(pool.connector, node) };
  }

  protected launch(process: Process) {
    const { world } = this;
    const dial = dialFrom(process, (url, listener) => world.relayAt(url).dial(url, listener), world);
    this.#pool = undefined;
    const opened = openPool({
      database: world.disk.open(process),
      identity: POOL,
      urls: world.listedRelays.map(({ url }) => url),
      dial,
      dialStranger: dial,
      lnurlFetch: addressesAt(world.bank),
      access: openAccess,
      clock: process,
      log: world.poolLog.child({ host: this.name }),
      verify,
    }).then(
      (pool) => {
        this.#pool = pool;
      },
      (error) => {
        if (!(error instanceof SetupError)) world.poolLog.error({ err: error }, "The pool could not start.");
        process.kill();
      },
    );
    return async () => {
      await opened;
      const pool = this.#pool;
      this.#pool = undefined;
      await pool?.close();
    };
  }
}

export class NodeHost extends Host {
  /** Nodes with the same key share a NODE_TOKEN. */
  key = hash("sha256", this.name);
  /** Every stream that it opens goes nowhere. */
  partitioned = false;
  /** The account of its wallet, from its next start on. */
  wallet?: string;
  link?: Link;
  joined = false;
  /** Stands for its file of refunds, and so outlives its processes. */
  readonly #journal = new MemoryAttempts();
  readonly warnings: string[] = [];

  protected launch(process: Process) {
    const { world } = this;
    const profile = { name: this.name, description: "", picture: "" };
    process.atExit(() => {
      this.joined = false;
      world.nodeLost = true;
    });
    const connector = callsFrom(
      process,
      () => (this.partitioned ? undefined : world.random.pick(world.pools).callee(this.key)),
      world,
    );
    const wallet = this.wallet && new RemoteWallet(this.wallet, process, world);
    const nodeWallet = wallet
      ? new NodeWallet({ wallet, node: this.key, connector, clock: process, log: silentLogger })
      : undefined;
    const refunds = wallet
      ? new NodeRefunds({ wallet, journal: this.#journal, clock: process, log: silentLogger })
      : undefined;
    const log = { ...silentLogger, warn: (line: unknown) => this.warnings.push(String(line)), child: () => log };
    const worker = new NodeWorker({
      node: Object.assign(new OpenAgentsNode(new NodeConfig({ meta: { ...profile, version: "1" } })), {
        getEnvironment: () => ({}),
      }),
      profile,
      runners: [...SERVICES, ...(world.tools ? [TOOL] : [])].map(
        (service) => new ScriptedRunner(service, this, process, world),
      ),
      connect: (receiver) => {
        this.link = new Link(process, receiver, world.random.pick(world.pools).listener(this.key), world, world.claims);
        if (this.partitioned) this.link.goHalfOpen();
        return this.link;
      },
      startKeepAlive: (name, memory) => {
        const send = async (message: KeepAlive) => {
          await sleep(process.thread, world.latency());
          if (!this.partitioned) world.random.pick(world.pools).keepAlive(this.key, message);
        };
        void new LoopMonitor(memory).watch(name, process.thread, send);
        return () => process.thread.kill();
      },
      // No script stores anything or fetches.
      services: { connector, nodeWallet, refunds, lineage: new JobLineage() } as NodeServices,
      defaultPrice: 0,
      clock: process,
      log,
      joined: () => {
        this.joined = true;
      },
      dropped: () => {
        this.joined = false;
      },
    });
    return () => {
      const graceOver = new AbortController();
      process.after(TIMING.grace, () => graceOver.abort());
      return worker.stop(graceOver.signal);
    };
  }
}
