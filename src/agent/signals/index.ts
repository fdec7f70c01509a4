import type { SignalGroup, SignalRule } from "../core/signal.js";
import { INTEREST_SIGNALS } from "./interests.js";
import { MESSAGING_SIGNALS } from "./messaging.js";
import { PROJECT_SIGNALS } from "./projects.js";
import { SOCIAL_SIGNALS } from "./social.js";

/** A labelled comment is a reply too, and a repository that lists the agent may also interest it: order counts. */
export const SIGNAL_GROUPS: readonly SignalGroup[] = [
  PROJECT_SIGNALS,
  MESSAGING_SIGNALS,
  SOCIAL_SIGNALS,
  INTEREST_SIGNALS,
];
export const SIGNAL_RULES: readonly SignalRule[] = SIGNAL_GROUPS.flatMap(({ rules }) => rules);
