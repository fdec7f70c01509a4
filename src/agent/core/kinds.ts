// The kinds of Nostr event that an agent reads and writes.
export { FOLLOWS, LABEL } from "../../nip90/kinds.js";

export const NOTE = 1;
export const REACTION = 7;
export const CHAT = 9;
export const SEAL = 13;
export const DIRECT_MESSAGE = 14;
export const WRAP = 1059;
export const COMMENT = 1111;
export const PATCH = 1617;
export const PULL_REQUEST = 1618;
export const ISSUE = 1621;
export const OPEN = 1630;
export const RESOLVED = 1631;
/** The status events of NIP-34: open, resolved, closed and draft. */
export const STATUSES = [OPEN, RESOLVED, 1632, 1633];
export const EDIT_GROUP = 9002;
export const CREATE_GROUP = 9007;
export const JOIN_GROUP = 9021;
export const INBOX_RELAYS = 10050;
export const CLASSIFIED = 30402;
export const REPOSITORY = 30617;
export const REPOSITORY_STATE = 30618;
export const GROUP = 39000;
export const STARTER_PACK = 39089;
