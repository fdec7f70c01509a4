/** The part of a WebSocket that a relay connection uses. */
export interface RelaySocket {
  /** Called only once the socket is open. */
  send(text: string): void;
  /** Drops the connection, or the attempt to make it, without waiting for the other side. */
  close(): void;
  /** Stops reading. Messages that have been read already may still arrive. */
  pause?(): void;
  resume?(): void;
}

/** Receives a socket's events. It must not be called before the dial has returned. */
export interface SocketListener {
  open(): void;
  message(text: string): void;
  /** The connection has ended, or could not be made. The error's `code` is the close code, or that of its cause. */
  close(error?: Error): void;
}

/** Opens a WebSocket. It may throw for an address that is not allowed. */
export type Dial = (url: string, listener: SocketListener) => RelaySocket;
