import { AddressGuard } from "../base/address-guard.js";
import { repeat, SECOND, systemClock } from "../base/clock.js";
import { createLogger } from "../base/create-logger.js";
import { dataFile } from "../base/data-dir.js";
import { SetupError } from "../base/errors.js";
import { LIMITS, TIMING } from "../base/limits.js";
import { type Logger, silentLogger } from "../base/logger.js";
import { type Environment, readEnvironment, withDefaults } from "../base/settings/environment.js";
import { onShutdown } from "../base/shutdown.js";
import type { Filter } from "../nostr/event.js";
import type { Connector } from "../rpc/connector.js";
import type { NodeMeta, RunnerHost } from "./context/runner-host.js";
import type { NodeConfig } from "./node-config.js";
import { queryPoolEvents } from "./pool/query-events.js";
import type { SeenEvent } from "./pool/seen-event.js";
import { subscribeToPoolEvents } from "./pool/subscribe-events.js";
import type { AnyRunner } from "./runner/any-runner.js";
import { JobRunner } from "./runner/job-runner.js";
import { nodeSettings } from "./settings.js";

/**
 * The options of `node.start`.
 *
 * @example
 * ```ts
 * import type { OpenAgentsNode, StartOptions } from "openagents-node";
 *
 * declare const node: OpenAgentsNode;
 * const options: StartOptions = { env: { POOL_ADDRESS: "127.0.0.1", NODE_NAME: "Staging" } };
 * await node.start(options);
 * ```
 */
export interface StartOptions {
  /** The settings. The default is the process's environment, together with the `.env` file. */
  env?: Environment;
  /** Values for the settings that are not set. `{ POOL_ADDRESS: "embedded" }` keeps a node off the public pool. */
  defaults?: Environment;
  /** Where to log. The default is a logger at the level of `LOG_LEVEL`. */
  log?: Logger;
  /** Decides which addresses `ctx.fetch` may connect to. The default allows only public ones. */
  guard?: AddressGuard;
}

/** What a node has once it is connected, from the time that its runners' `init` is called. */
interface OpenState {
  connector: Connector;
  env: Environment;
  dataDir: string;
  memoryDir?: string;
}

/**
 * A process that offers runners to customers. It joins a pool, and runs the jobs that the pool offers it.
 *
 * @example
 * ```ts
 * import { defineRunner, NodeConfig, OpenAgentsNode } from "openagents-node";
 *
 * const node = new OpenAgentsNode(new NodeConfig({ meta: { name: "Clock", description: "Tells the time", version: "1" } }));
 * node.registerRunner(defineRunner({ name: "time", run: () => new Date().toISOString() }));
 * await node.start();
 * ```
 */
export class OpenAgentsNode implements RunnerHost {
  readonly #runners: JobRunner[] = [];
  readonly #stopping = new AbortController();
  readonly #graceOver = new AbortController();
  #meta: NodeMeta;
  #log = silentLogger;
  #drain = TIMING.grace;
  #opened?: OpenState;
  /** Resolves to a function that stops the node. */
  #started?: Promise<() => Promise<void>>;
  #stopped?: Promise<void>;

  constructor(config: NodeConfig) {
    this.#meta = config.meta;
  }

  /** Returns the node's name, description and version. After `start`, they include any overrides from the settings. */
  getMeta(): Readonly<NodeMeta> {
    return this.#meta;
  }

  /** Returns the node's logger, which is silent until `start`. */
  getLogger(): Logger {
    return this.#log;
  }

  /**
   * Yields the matching events on the pool's relays: stored ones first, then new ones until the node stops. Call it in
   * `init` or later.
   */
  subscribe(filters: Filter | readonly Filter[]): AsyncGenerator<SeenEvent> {
    return subscribeToPoolEvents(
      this.#requireOpen("subscribe").connector,
      [filters].flat(),
      systemClock,
      this.#stopping.signal,
    );
  }

  /** Yields all the matching events that the pool's relays have stored, newest first. Call it in `init` or later. */
  query(filter: Filter): AsyncGenerator<SeenEvent> {
    return queryPoolEvents(this.#requireOpen("query").connector, filter, systemClock, this.#stopping.signal);
  }

  /** Returns the settings that the node was started with. Call it in `init` or later. */
  getEnvironment(): Environment {
    return this.#requireOpen("getEnvironment").env;
  }

  /**
   * Returns the path of a file or folder in `DATA_DIR`, for data that a runner keeps across restarts. Call it in `init`
   * or later.
   */
  getDataPath(name: string): string {
    return dataFile(this.#requireOpen("getDataPath").dataDir, name);
  }

  /** @internal */
  getMemoryDir(): string | undefined {
    return this.#requireOpen("getMemoryDir").memoryDir;
  }

  /** Adds a runner, before `start`. If its configuration is invalid, throws a `SetupError` that says how to fix it. */
  registerRunner(given: AnyRunner): void {
    const runner = given as JobRunner;
    const { name } = runner.getResolvedConfig().config.meta;
    if (this.#started) throw new SetupError(`Register the runner "${name}" before the node starts.`);
    if (this.#runners.some((other) => other.getMeta().name === name)) {
      throw new SetupError(`This node has a runner named "${name}" already. Give each a meta.name of its own.`);
    }
    if (this.#runners.length === LIMITS.runnersPerNode) {
      throw new SetupError(`A node may have ${LIMITS.runnersPerNode} runners. Put "${name}" on another.`);
    }
    this.#runners.push(runner);
  }

  /**
   * Starts the node, and resolves once it has joined its pool or has been stopped. It runs until `stop()`, SIGINT or
   * SIGTERM.
   */
  async start(options: StartOptions = {}): Promise<void> {
    if (this.#started || this.#stopped) throw new SetupError("A node starts once. Make a new one to start again.");
    if (this.#runners.length === 0) throw new SetupError("The node has no runner. Call registerRunner before start.");
    await new Promise<void>((resolve, reject) => {
      this.#stopping.signal.addEventListener("abort", () => resolve());
      this.#started = this.#open(options, resolve, reject);
      this.#started.catch(reject);
    });
  }

  /**
   * Stops taking jobs, gives the running ones `grace` milliseconds to finish, and returns the rest to the pool. The
   * default is `NODE_DRAIN_SECONDS`.
   */
  async stop(grace = this.#drain): Promise<void> {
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
    const { log: given, guard = new AddressGuard() } = options;
    const env = withDefaults(options.env ?? readEnvironment(), options.defaults);
    const settings = nodeSettings(env);
    const { name = this.#meta.name, description = this.#meta.description, version = this.#meta.version } = settings;
    this.#drain = settings.drain;
    this.#meta = { ...this.#meta, name, description, version };
    const log = given ?? (await createLogger(settings.logLevel));
    this.#log = log;

    // These are loaded only now, which keeps importing the package quick.
    const [{ openPoolConnection }, { startWorker }] = await Promise.all([
      import("./pool/connection.js"),
      import("./start-worker.js"),
    ]);
    const connection = await openPoolConnection(settings, env, log, given);
    this.#opened = { connector: connection.connector, env, dataDir: settings.dataDir, memoryDir: settings.memoryDir };
    const runners = this.#runners;
    let hasJoined = false;
    const incompatible = (error: Error): void => {
      failed(error);
      void this.stop(0);
    };
    void connection.failed?.then((error) => {
      // A pool that stops for a reason of its own has logged that.
      if (!(error instanceof SetupError))
        log.error({ err: error }, "The embedded pool has crashed, so the node stops.");
      if (hasJoined) process.exitCode = 1;
      incompatible(error);
    });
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
        stopping: this.#stopping.signal,
        joined() {
          hasJoined = true;
          joined();
        },
        incompatible,
      });
      for (const runner of runners) this.#loop(runner, SECOND / settings.loopsPerSecond);
      const removeSignalHandlers = onShutdown((again) => this.stop(again ? 0 : this.#drain));
      return async () => {
        await stopWorker(this.#graceOver.signal);
        await connection.close();
        removeSignalHandlers();
      };
    } catch (error) {
      failed(error as Error);
      this.#stopping.abort();
      await connection.close();
      throw error;
    }
  }

  #requireOpen(method: string): OpenState {
    if (this.#opened) return this.#opened;
    throw new SetupError(`The node has no pool yet. Call ${method} in a runner's init, or after start.`);
  }

  #loop(runner: JobRunner, pause: number): void {
    // Skip a runner that does not override `loop`, so that an idle node does not wake ten times a second.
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
