/**
 * A room is one conversation: a person's direct messages, a channel, a thread or a job. Its name is `<kind>:<id>`.
 * This one is for work that no signal caused. What the agent says in it goes to all its channels.
 */
export const LOCAL_ROOM = "local";

/** The names of rooms. A thread is named for the event at its root. */
export const roomOf = {
  person: (pubkey: string): string => `dm:${pubkey}`,
  channel: (id: string): string => `channel:${id}`,
  thread: (rootId: string): string => `thread:${rootId}`,
  job: (id: string): string => `job:${id}`,
};

/** The kind of a room, such as `dm` or `channel`. */
export function roomKindOf(room = ""): string {
  return room.replace(/:.*/s, "");
}
