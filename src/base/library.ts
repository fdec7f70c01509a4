import { createRequire } from "node:module";
import type * as bundled from "./library.browser.js";

/**
 * A library, loaded when it is first needed. These take as long to load as all the rest of the package root. The
 * `browser` field of package.json has bundlers take library.browser.ts in place of this file.
 */
export const library: typeof bundled.library = createRequire(import.meta.url);
