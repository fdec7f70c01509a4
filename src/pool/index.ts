export { type RunningPool, type StartPoolOptions, startPool } from "./start.js";
