import { npubEncode } from "nostr-tools/nip19";
import { toText } from "../../base/json.js";
import type { CommonOptions } from "../command.js";
import { escapeLine, formatTable, formatTime } from "../format.js";
import { printResult } from "../output.js";
import { readState } from "./state.js";

export async function showStatus(options: CommonOptions): Promise<void> {
  const { log: _log, ...status } = await readState(0);
  const { pubkey, running, budget, spent, left, waiting } = status;
  const lines = [
    `The agent ${npubEncode(pubkey)} is ${running ? "running" : "stopped"}.`,
    `It has spent ${spent} of its ${budget} msats for the day, and has ${left} left.`,
    waiting.length > 0 ? "These wait for `approve` or `refuse`:" : "Nothing waits for approval.",
    // The arguments are shown whole, since the owner approves all of them.
    ...waiting.map(({ id, type, args, price }) =>
      escapeLine(`${id}  ${type} ${toText(args)}${price ? `, for up to ${price} msats` : ""}`),
    ),
  ];
  printResult(options, status, lines.join("\n"));
}

export async function showLog(options: CommonOptions & { limit: number }): Promise<void> {
  const { log } = await readState(options.limit);
  const rows = log.map(({ at, id, type, status, msats = 0, result, reason, args }) => [
    formatTime(at),
    id,
    type,
    status,
    String(msats),
    toText(reason ?? result ?? args),
  ]);
  const table = formatTable([["TIME", "ID", "ACTION", "STATUS", "MSATS", "DETAIL"], ...rows]);
  printResult(options, log, log.length > 0 ? table : "The agent has done nothing yet.");
}
