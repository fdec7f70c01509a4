import type { SignalRule, Subject } from "../signal.js";
import { interests } from "./interests.js";
import { messaging } from "./messaging.js";
import { projects } from "./projects.js";
import { social } from "./social.js";

/** A labelled comment is a reply too, and a repository that lists the agent may also interest it: order counts. */
export const SUBJECTS: readonly Subject[] = [projects, messaging, social, interests];
export const RULES: readonly SignalRule[] = SUBJECTS.flatMap(({ rules }) => rules);
