// Preloaded into a sandbox's node, to end it if the sandbox is killed. It would otherwise keep dialling the pool for
// ever.
process.on("disconnect", () => process.exit(1));
process.channel?.unref();
