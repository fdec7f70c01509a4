// Loaded before a pool, which then finds no libsecp256k1, as after a plain `npm install` on most machines.
const { dlopen } = process;
process.dlopen = (module, file, ...flags) => {
  if (/koffi[^/]*\.node$/.test(file)) throw new Error("The benchmark hides koffi.");
  return dlopen(module, file, ...flags);
};
