import { resolve } from "node:path";
import { LOG_LEVELS, type LogLevel } from "../logger.js";
import { type Environment, setting } from "./environment.js";
import { oneOf, text } from "./formats.js";

export interface CommonSettings {
  dataDir: string;
  logLevel: LogLevel;
}

export function commonSettings(env: Environment): CommonSettings {
  return {
    dataDir: resolve(setting(env, "DATA_DIR", text) ?? "data"),
    logLevel: setting(env, "LOG_LEVEL", oneOf(LOG_LEVELS)) ?? "info",
  };
}
