import { AsyncLocalStorage } from "node:async_hooks";
import type { Cause } from "./action.js";
import { ALL_CHANNELS, LOCAL_ROOM, roomKindOf, roomOf } from "./room.js";

const UNKNOWN_CAUSE =
  "Its cause is not known. For the program's own work, use runtime.policy.because({ trusted: true }, work).";

/** Runs work under the cause of one run of a handler, from whatever async context it is called in. */
export type InHandler = <Result>(work: () => Result) => Result;

interface Scope {
  cause: Cause;
  /** Identifies the run of a handler that this async context began in. */
  run?: symbol;
  /** Set while the program's own code runs, which may be a queued task of another handler. */
  inProgram?: boolean;
}

/** Keeps track of the cause of the code that is running, across `await`s and timers. */
export class CauseTracker {
  readonly #storage = new AsyncLocalStorage<Scope>();
  #exposed = false;
  #holdsPrivateText = false;
  #hasServedStranger = false;

  /**
   * The current cause. Code outside any signal or job is normally the program's own. Once strangers can reach the
   * handlers, it may also be a handler that lost its cause in a queue or an emitter, so it is in doubt.
   */
  get current(): Cause {
    const scope = this.#storage.getStore();
    if (!scope) return { trusted: true, doubt: this.#exposed ? UNKNOWN_CAUSE : undefined };
    return scope.inProgram ? this.#detached(scope.cause, this.#hasServedStranger) : scope.cause;
  }

  /**
   * The room that is the current cause's audience. Work with neither a room nor a requester is heard in the channels
   * only while this process has read nothing private. After that it may carry private text, so only the owner hears it.
   */
  get room(): string {
    const { room, requester } = this.current;
    if (room !== undefined) return room;
    if (requester) return roomOf.person(requester);
    return this.#holdsPrivateText ? LOCAL_ROOM : ALL_CHANNELS;
  }

  /** Records that the program or its model can read private text from now on. */
  markPrivate(): void {
    this.#holdsPrivateText = true;
  }

  /** Records that strangers' messages can reach the program's handlers from now on. */
  markExposed(): void {
    this.#exposed = true;
    this.markPrivate();
  }

  /** Runs `work`, and everything that it starts, under this cause. */
  because<Result>(cause: Cause, work: () => Result): Result {
    return this.#storage.run({ ...this.#storage.getStore(), cause, inProgram: false }, work);
  }

  /**
   * Calls the program's own code: a handler or a model. That code may run a queue that handlers share, and nothing tells
   * its own calls from those of another handler's task. So it has the cause's audience only through an `InHandler`.
   */
  callProgram<Result>(code: () => Result): Result {
    const scope = this.#storage.getStore();
    return scope ? this.#storage.run({ ...scope, inProgram: true }, code) : code();
  }

  /**
   * Like `because`, but whatever is still running when `work` has settled is put in doubt and loses its audience. A task
   * queue starts its next task in the async context of the previous one, so that leftover work may be someone else's.
   * For the same reason, `work` is given a function that returns to this cause from another handler's context.
   */
  async during(given: Cause, work: (inHandler: InHandler) => unknown): Promise<unknown> {
    const [cause, run] = [{ ...given }, Symbol()];
    // Within its own context, a handler may have named another cause with `because`, and that one holds.
    const inHandler: InHandler = (task) => {
      const scope = this.#storage.getStore();
      return scope?.run === run ? this.because(scope.cause, task) : this.#storage.run({ cause, run }, task);
    };
    this.#hasServedStranger ||= !cause.trusted;
    try {
      return await inHandler(() => work(inHandler));
    } finally {
      Object.assign(cause, this.#detached(cause, true));
    }
  }

  /** The cause of work that began under `cause`, but may be someone else's. Only the owner hears it. */
  #detached(cause: Cause, inDoubt: boolean): Cause {
    const doubted = inDoubt ? { ...cause, doubt: UNKNOWN_CAUSE, earned: undefined } : cause;
    if (!this.#holdsPrivateText) return doubted;
    const room = cause.room ?? (cause.requester ? roomOf.person(cause.requester) : LOCAL_ROOM);
    return { ...doubted, room: roomKindOf(room) === LOCAL_ROOM ? room : roomOf.aside(room) };
  }
}
