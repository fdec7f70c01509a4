const start = performance.now();
await import("openagents-node");
console.log(`Imported in ${performance.now() - start}`);
