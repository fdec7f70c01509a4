import { SetupError } from "../base/errors.js";

/** Stands in for file-attempts.ts in a browser bundle, by the `browser` field of package.json. */
export const FileAttempts = class {
  constructor() {
    throw new SetupError("A browser has no files. Give `attempts` an `Attempts` of your own, or leave it out.");
  }
};
