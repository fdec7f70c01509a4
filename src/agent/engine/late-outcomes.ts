import { toText } from "../../base/json.js";
import type { CauseTracker } from "../core/cause-tracker.js";
import type { Rooms } from "../nostr/rooms.js";
import { type ActionLog, type LogEntry, outcomeOf } from "../store/action-log.js";
import { undisclosedReason } from "./action-executor.js";
import { hasFeedback, type ModelDriver } from "./model-driver.js";

/** The most characters of a result that are sent as they are. At four bytes each, they still fit a direct message. */
const MAX_RESULT = 7000;

export interface LateOutcomesDeps {
  actionLog: Pick<ActionLog, "list">;
  driver: Pick<ModelDriver, "addOutcome">;
  rooms: Pick<Rooms, "sayUntrusted">;
  causes: CauseTracker;
}

/** Brings the outcome of an action that waited for approval, or outlived its process, to the room that asked. */
export class LateOutcomes {
  readonly #deps: LateOutcomesDeps;

  constructor(deps: LateOutcomesDeps) {
    this.#deps = deps;
  }

  /**
   * Adds the outcome to the room's history, and has the model go on from it with `respond`. If the model then says
   * nothing or fails, a trusted requester is sent the result as it is.
   */
  async deliver(entry: LogEntry, respond?: () => Promise<unknown>): Promise<void> {
    const { driver, causes } = this.#deps;
    const outcome = outcomeOf(entry);
    if (!hasFeedback(outcome)) return;
    if (outcome.status === "failed" && !entry.cause.trusted) outcome.reason = undisclosedReason(entry.id);
    await causes.during(entry.cause, async () => {
      await driver.addOutcome(entry, outcome);
      await this.report([entry], respond);
    });
  }

  /** Like `deliver`, for outcomes that the current room's history has already. */
  async report(entries: LogEntry[], respond?: () => Promise<unknown>): Promise<void> {
    const { actionLog, rooms, causes } = this.#deps;
    const cause = causes.current;
    const lastChat = async (): Promise<string | undefined> =>
      (await actionLog.list({ type: "chat", status: "done" })).find((chat) => chat.cause.id === cause.id)?.id;
    const before = await lastChat();
    try {
      await respond?.();
    } finally {
      const unanswered = cause.trusted && (await lastChat()) === before ? entries : [];
      for (const { id, type, status, result } of unanswered) {
        if (status !== "done" || result === undefined) continue;
        const text = toText(result);
        const shown = text.length > MAX_RESULT ? `${text.slice(0, MAX_RESULT)}… The log has the rest, as ${id}.` : text;
        await rooms.sayUntrusted(`The result of ${type}: ${shown}`);
      }
    }
  }
}
