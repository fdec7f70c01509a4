/**
 * A room is one conversation: a person's direct messages, a channel, a thread or a job. Its name is `<kind>:<id>`.
 * It is also the audience of what is said in it. This one is for work that names no room, and only the owner hears it.
 */
export const LOCAL_ROOM = "local";
/** What the agent says in this room goes to all its channels. */
export const ALL_CHANNELS = "channels";

/** The names of rooms. A thread is named for the event at its root. */
export const roomOf = {
  person: (pubkey: string): string => `dm:${pubkey}`,
  channel: (id: string): string => `channel:${id}`,
  thread: (rootId: string): string => `thread:${rootId}`,
  job: (id: string): string => `job:${id}`,
  /** Only the owner hears it. It has a history of its own, since the sender in `room` may steer the work in it. */
  aside: (room: string): string => `${LOCAL_ROOM}:${room}`,
};

/** The kind of a room, such as `dm` or `channel`. */
export function roomKindOf(room = ""): string {
  return room.replace(/:.*/s, "");
}
