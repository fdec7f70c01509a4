/** Texts that a shell, an option parser, a template or JSON would act on. */
export const AWKWARD = [
  "a; echo second",
  "$(echo run) `echo run` $HOME",
  "'single' \"double\" \\",
  "two\nlines\r\nX-Injected: 1",
  "* ~ > out | cat &",
  '","admin":true,"x":"',
  "{{text}} {{out:x}} %s",
  " 日本語 🎉 ",
];

export const BYTES = Uint8Array.from([0, 255, 128, 10, 1]);
