import type { Logger } from "../../base/logger.js";
import type { JobWriter } from "./job-writer.js";

/** Logs each change to a job. Records contain none of a job's text, so an encrypted job cannot leak here. */
export function logJobs(writer: JobWriter, log: Logger): void {
  writer.on("changed", (job, { state, takenBy: node }) => {
    if (state.name !== "finished") log.debug({ job, node, state: state.name }, "A job has moved on.");
    else if (state.outcome === "result" || !node) log.debug({ job, node, state: state.outcome }, "A job has ended.");
    else log.info({ job, node, state: state.outcome }, "A job has ended with no result.");
  });
}
