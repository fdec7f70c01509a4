// Loaded into a sandbox's node, which would otherwise outlive a sandbox that is killed and dial its pool for ever.
process.on("disconnect", () => process.exit(1));
process.channel?.unref();
