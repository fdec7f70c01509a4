import * as messaging from "./messaging.js";
import * as projects from "./projects.js";
import * as social from "./social.js";

/** By type. Code and trusted keys can ask for any of them; a model has `chat`, and those that its agent declares. */
export const BUILT_IN_ACTIONS = { ...messaging, ...social, ...projects };
