import { type JobRecord, statusOf, type TimelineEntry } from "../../store/tables/job-record.js";
import type { JobCommand } from "./commands.js";

/** A longer timeline loses its middle. */
const MAX_MARKS = 40;
const NAME_LENGTH = 64;

/** The record that a step has made, with a mark of the step if it moved the job or its money. */
export function withTimelineEntry(before: JobRecord, record: JobRecord, command: JobCommand, now: number): JobRecord {
  const status = statusOf(record);
  if (status === statusOf(before) && record.account === before.account) return record;
  const mark: TimelineEntry = [
    now - record.receivedAt,
    command.type === "tick" ? tickOf(before, record) : command.type,
    status,
  ];
  if ("claim" in command) mark.push(command.claim.runner.slice(0, NAME_LENGTH), command.claim.node.slice(0, 8));
  const marks = [...record.marks, mark];
  if (marks.length <= MAX_MARKS) return { ...record, marks };
  return { ...record, marks: marks.toSpliced(MAX_MARKS / 2, 1), omitted: (record.omitted ?? 0) + 1 };
}

function tickOf(before: JobRecord, { deaths }: JobRecord): JobCommand["type"] {
  return deaths > before.deaths ? "lapse" : "tick";
}
