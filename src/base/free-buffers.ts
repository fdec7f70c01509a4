/** A smaller buffer may share its memory with others, and is not worth the trouble. */
const LARGE_BYTES = 128 * 1024;

/**
 * Frees large buffers now, and any others that share their memory. They read as empty afterwards.
 * V8 lets tens of megabytes of dead buffers pile up before it collects them, which a large file in transit would do.
 */
export function freeBuffers(...buffers: Buffer[]): void {
  const large = new Set(buffers.filter(({ length }) => length >= LARGE_BYTES).map(({ buffer }) => buffer));
  if (large.size === 0) return;
  // What is transferred through a closed port is dropped.
  const { port1 } = new MessageChannel();
  port1.close();
  port1.postMessage(null, [...large] as ArrayBuffer[]);
}
