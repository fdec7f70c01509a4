import { setFlagsFromString } from "node:v8";

/**
 * Keeps the process's memory close to what it uses. By default V8 lets the old generation grow to four times its live
 * size, and the young generation to 32 MiB.
 */
export function limitHeapGrowth(): void {
  setFlagsFromString("--heap-growing-percent=30");
  setFlagsFromString("--semi-space-growth-factor=1");
}
