export type { AnyRunner } from "../node/runner/any-runner.js";
