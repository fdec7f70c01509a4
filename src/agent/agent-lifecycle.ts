import type { Cancel } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import { onShutdown } from "../base/shutdown.js";
import type { SignalConsumer } from "./engine/signal-loop.js";
import type { AgentServices } from "./services.js";

/** Opens a runtime's services once and closes them once, and gives a clear error to whoever uses them too early or late. */
export class AgentLifecycle {
  readonly #open: () => Promise<AgentServices>;
  #services?: AgentServices;
  #connected?: Promise<void>;
  #disconnected?: Promise<void>;
  #ignoreShutdown?: Cancel;

  constructor(open: () => Promise<AgentServices>) {
    this.#open = open;
  }

  get services(): AgentServices {
    if (!this.#services) throw new SetupError("The runtime is not connected. Call `await runtime.connect()` first.");
    return this.#services;
  }

  get isOpen(): boolean {
    return this.#services?.closing.aborted === false;
  }

  connect(): Promise<void> {
    if (this.#disconnected) return Promise.reject(new SetupError("This runtime was disconnected. Make a new one."));
    this.#connected ??= this.#start();
    return this.#connected;
  }

  disconnect(): Promise<void> {
    this.#disconnected ??= this.#close();
    return this.#disconnected;
  }

  /** Passes signals to a consumer. From then on SIGINT and SIGTERM disconnect, and a second one does not wait for that. */
  startConsumer(consumer: SignalConsumer): void {
    this.services.loop.start(consumer);
    this.#ignoreShutdown ??= onShutdown(async (again) => (again ? undefined : this.disconnect()));
  }

  /** Stops passing signals to a consumer. This may be called at any time, connected or not. */
  stopConsumer(consumer: SignalConsumer): void {
    this.#services?.loop.stop(consumer);
  }

  async #start(): Promise<void> {
    this.#services = await this.#open();
    await this.#services.start();
  }

  async #close(): Promise<void> {
    await this.#connected?.catch(() => {});
    await this.#services?.close();
    this.#services = undefined;
    this.#ignoreShutdown?.();
  }
}
