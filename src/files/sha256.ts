import { createHash } from "node:crypto";
import type * as bundled from "./sha256.browser.js";

/** Starts a SHA-256 hash. The `browser` field of package.json makes bundlers use sha256.browser.ts instead. */
export const createSha256: typeof bundled.createSha256 = () => createHash("sha256");
