import { AddressGuard } from "../base/address-guard.js";
import { repeat, SECOND, systemClock } from "../base/clock.js";
import { dataFile } from "../base/data-dir.js";
import { SetupError } from "../base/errors.js";
import { LIMITS, TIMING } from "../base/limits.js";
import { createLogger, type Logger, silentLogger } from "../base/logger.js";
import { type Environment, readEnvironment } from "../base/settings/environment.js";
import { onShutdown } from "../base/shutdown.js";
import type { Filter, NostrEvent } from "../nostr/event.js";
import type { Connector } from "../rpc/connector.js";
import type { Sockets } from "../template/sockets.js";
import type { NodeConfig, NodeMeta } from "./node-config.js";
import { queryPoolEvents } from "./pool/query-events.js";
import { subscribeToPoolEvents } from "./pool/subscribe-events.js";
import { JobRunner } from "./runner/job-runner.js";
import { nodeSettings } from "./settings.js";

export interface StartOptions {
  /** The settings. By default, the environment's and those in `.env`. */
  env?: Environment;
  log?: Logger;
  /** Decides which addresses `ctx.fetch` may dial. By default, public ones. */
  guard?: AddressGuard;
}

/** What a node has from the time that its runners' `init` is called. */
interface Opened {
  connector: Connector;
  env: Environment;
  dataDir: string;
}

/** A process's runners, and its place in a pool. */
export class OpenAgentsNode {
  readonly #runners: JobRunner[] = [];
  readonly #stopping = new AbortController();
  readonly #graceOver = new AbortController();
  #meta: NodeMeta;
  #log = silentLogger;
  #opened?: Opened;
  /** Gives what ends the node's work. */
  #started?: Promise<() => Promise<void>>;
  #stopped?: Promise<void>;

  constructor(config: NodeConfig) {
    this.#meta = config.meta;
  }

  getMeta(): Readonly<NodeMeta> {
    return this.#meta;
  }

  getLogger(): Logger {
    return this.#log;
  }

  /** The events on the pool's relays that pass a filter, stored ones first. Call it in `init` or later. It ends with the node. */
  subscribe(filters: Filter | readonly Filter[]): AsyncGenerator<NostrEvent> {
    return subscribeToPoolEvents(
      this.#onceOpened("subscribe").connector,
      [filters].flat(),
      systemClock,
      this.#stopping.signal,
    );
  }

  /** All the stored events on the pool's relays that pass a filter, newest first. Call it in `init` or later. */
  query(filter: Filter): AsyncGenerator<NostrEvent> {
    return queryPoolEvents(this.#onceOpened("query").connector, filter, systemClock, this.#stopping.signal);
  }

  /** The settings that the node was started with. Call it in `init` or later. */
  getEnvironment(): Environment {
    return this.#onceOpened("getEnvironment").env;
  }

  /** The path of a file or folder in DATA_DIR, for what a runner keeps across restarts. Call it in `init` or later. */
  getDataPath(name: string): string {
    return dataFile(this.#onceOpened("getDataPath").dataDir, name);
  }

  /** Throws a SetupError, which says how to mend it, if the runner could not work. */
  registerRunner<S extends Sockets>(runner: JobRunner<S>): void {
    const { name } = runner.getResolvedConfig().config.meta;
    if (this.#started) throw new SetupError(`Register the runner "${name}" before the node starts.`);
    if (this.#runners.some((other) => other.getMeta().name === name)) {
      throw new SetupError(`This node has a runner named "${name}" already. Give each a meta.name of its own.`);
    }
    if (this.#runners.length === LIMITS.runnersPerNode) {
      throw new SetupError(`A node may have ${LIMITS.runnersPerNode} runners. Put "${name}" on another.`);
    }
    this.#runners.push(runner as unknown as JobRunner);
  }

  /** Resolves once the node has joined its pool, or is stopped. It then runs until `stop()`, SIGINT or SIGTERM. */
  async start(options: StartOptions = {}): Promise<void> {
    if (this.#started || this.#stopped) throw new SetupError("A node starts once. Make a new one to start again.");
    if (this.#runners.length === 0) throw new SetupError("The node has no runner. Call registerRunner before start.");
    await new Promise<void>((resolve, reject) => {
      this.#stopping.signal.addEventListener("abort", () => resolve());
      this.#started = this.#open(options, resolve, reject);
      this.#started.catch(reject);
    });
  }

  /** Takes no more jobs, gives the running ones `grace` milliseconds to finish, and hands back the rest. */
  async stop(grace = TIMING.grace): Promise<void> {
    const cancel = systemClock.after(grace, () => this.#graceOver.abort());
    this.#stopping.abort();
    this.#stopped ??=
      this.#started?.then(
        (close) => close(),
        () => {},
      ) ?? Promise.resolve();
    await this.#stopped.finally(cancel);
  }

  async #open(options: StartOptions, joined: () => void, failed: (error: Error) => void): Promise<() => Promise<void>> {
    const { env = readEnvironment(), log: given, guard = new AddressGuard() } = options;
    const settings = nodeSettings(env);
    const { name = this.#meta.name, description = this.#meta.description, version = this.#meta.version } = settings;
    this.#meta = { ...this.#meta, name, description, version };
    const log = given ?? (await createLogger(settings.logLevel));
    this.#log = log;

    // These are loaded only now, which keeps importing the package quick.
    const [{ openPoolConnection }, { startWorker }] = await Promise.all([
      import("./pool/connection.js"),
      import("./start-worker.js"),
    ]);
    const connection = await openPoolConnection(settings, env, log);
    this.#opened = { connector: connection.connector, env, dataDir: settings.dataDir };
    const runners = this.#runners;
    const incompatible = (error: Error): void => {
      failed(error);
      void this.stop(0);
    };
    try {
      for (const runner of runners) await runner.init(this);
      if (this.#stopping.signal.aborted) return () => connection.close();
      const stopWorker = await startWorker({
        node: this,
        runners,
        settings,
        connection,
        guard,
        log,
        joined,
        incompatible,
      });
      for (const runner of runners) this.#loop(runner, SECOND / settings.loopsPerSecond);
      const ignoreSignals = onShutdown((again) => this.stop(again ? 0 : TIMING.grace));
      return async () => {
        await stopWorker(this.#graceOver.signal);
        await connection.close();
        ignoreSignals();
      };
    } catch (error) {
      failed(error as Error);
      this.#stopping.abort();
      await connection.close();
      throw error;
    }
  }

  #onceOpened(method: string): Opened {
    if (this.#opened) return this.#opened;
    throw new SetupError(`The node has no pool yet. Call ${method} in a runner's init, or after start.`);
  }

  #loop(runner: JobRunner, pause: number): void {
    // An idle node has no reason to wake ten times a second.
    if (runner.loop === JobRunner.prototype.loop) return;
    void repeat(systemClock, pause, this.#stopping.signal, async () => {
      try {
        await runner.loop(this);
      } catch (error) {
        this.#log.error({ err: error, runner: runner.getMeta().name }, "loop threw.");
      }
    });
  }
}
