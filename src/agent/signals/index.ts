import type { SignalGroup, SignalRule } from "../engine/signal-rule.js";
import { INTEREST_SIGNALS } from "./interests.js";
import { MESSAGING_SIGNALS } from "./messaging.js";
import { PROJECT_SIGNALS } from "./projects.js";
import { SOCIAL_SIGNALS } from "./social.js";

/**
 * The order matters, because an event raises only the first signal that matches. For example, a labelled comment is
 * also a reply, and a repository that lists the agent as a maintainer may also match its interests.
 */
export const SIGNAL_GROUPS: readonly SignalGroup[] = [
  PROJECT_SIGNALS,
  MESSAGING_SIGNALS,
  SOCIAL_SIGNALS,
  INTEREST_SIGNALS,
];
export const SIGNAL_RULES: readonly SignalRule[] = SIGNAL_GROUPS.flatMap(({ rules }) => rules);
