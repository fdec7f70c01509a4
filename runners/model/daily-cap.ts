import { appendFileSync, mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";

/**
 * Counts one use for the current UTC day, and returns whether it is within the cap. The count is the length of an
 * append-only file, so it survives a restart, and processes that share the folder need no lock.
 */
export function takeFromDailyCap(folder: string, cap: number, now: number): boolean {
  const today = new Date(now).toISOString().slice(0, 10);
  const file = join(folder, today);
  const used = (): number => statSync(file, { throwIfNoEntry: false })?.size ?? 0;
  if (used() >= cap) return false;
  mkdirSync(folder, { recursive: true });
  for (const day of readdirSync(folder)) if (day < today) rmSync(join(folder, day), { force: true });
  appendFileSync(file, ".");
  return used() <= cap;
}
