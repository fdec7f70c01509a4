import { createRequire } from "node:module";
import type * as bundled from "./library.browser.js";

/**
 * Loads a library when it is first needed, since these few take as long to load as all the rest of the package root.
 * The `browser` field of package.json makes bundlers use library.browser.ts in place of this file.
 */
export const library: typeof bundled.library = createRequire(import.meta.url);
