import { existsSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { dataFile } from "../base/data-dir.js";
import { messageOf, SetupError } from "../base/errors.js";
import { parseFields } from "../base/json.js";
import { commonSettings } from "../base/settings/common.js";
import { readEnvironment } from "../base/settings/environment.js";
import { type JobHandle, toJobHandle } from "../client/job-handle.js";

const FILE_NAME = /^[0-9a-f]{64}\.json$/;

/** What `ask` keeps of a job, so that other commands can come back to it. */
export interface AskedJob extends JobHandle {
  /** The action or kind that was asked for. */
  action: string;
  relays: string[];
}

/** Writes a job to `asked/ID.json` in DATA_DIR. Only its owner can read the file, since it may hold the job's key. */
export function saveAskedJob(job: AskedJob): void {
  const path = dataFile(folder(), `${job.request.id}.json`);
  try {
    writeFileSync(`${path}.new`, JSON.stringify(job), { mode: 0o600, flush: true });
    renameSync(`${path}.new`, path);
  } catch (error) {
    throw new SetupError(`Cannot write ${path}: ${messageOf(error)}. Check DATA_DIR.`);
  }
}

/** Returns the job whose id is or starts with this text. Throws a SetupError unless there is exactly one. */
export function findAskedJob(id: string): AskedJob {
  const prefix = id.trim().toLowerCase();
  const [name, ...others] = prefix ? fileNames().filter((one) => one.startsWith(prefix)) : [];
  if (name && others.length === 0) return read(name);
  if (name) throw new SetupError(`Several jobs have an id that starts with ${prefix}. Give more of it.`);
  throw new SetupError(
    `No job with that id is recorded in ${folder()}. Run this in the folder where you ran \`ask\`, or with its DATA_DIR.`,
  );
}

/** Returns the latest jobs, newest first. */
export function recentAskedJobs(count: number): AskedJob[] {
  const files = fileNames().map((name) => ({ name, time: statSync(join(folder(), name)).mtimeMs }));
  return files
    .sort((a, b) => b.time - a.time)
    .slice(0, count)
    .map(({ name }) => read(name));
}

function folder(): string {
  return join(commonSettings(readEnvironment()).dataDir, "asked");
}

function fileNames(): string[] {
  return existsSync(folder()) ? readdirSync(folder()).filter((name) => FILE_NAME.test(name)) : [];
}

function read(name: string): AskedJob {
  const path = join(folder(), name);
  try {
    const { action, relays, ...handle } = parseFields(readFileSync(path, "utf8"));
    return { ...toJobHandle(handle), action: String(action), relays: Array.isArray(relays) ? relays : [] };
  } catch (cause) {
    throw new SetupError(`${path} cannot be read as a job's record. Restore it, or delete it.`, { cause });
  }
}
