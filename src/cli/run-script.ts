import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { createJiti, type JitiOptions } from "jiti";

const OPTIONS: JitiOptions = {
  // A file can name another source of JSX with a `@jsxImportSource` comment.
  jsx: { runtime: "automatic", importSource: "openagents-node/agent" },
  tsconfigPaths: true,
  // With a cache, `transform` below would not see every file.
  fsCache: false,
};
const RELATIVE_JS_IMPORT = /(?<=\b(?:from|import)\s*\(?\s*["'])(\.\.?\/[^"'\n]*)\.js(?=["'])/g;

/**
 * Runs a TypeScript or JavaScript file as this process's main script, with no build and no type check. `onCompile` is
 * called with the path of each file that needs compiling, before that can fail.
 */
export async function runScript(file: string, args: string[], onCompile?: (path: string) => void): Promise<void> {
  const path = resolve(file);
  process.argv = [process.execPath, path, ...args];
  const compiler = createJiti(path, OPTIONS);
  const loader = createJiti(path, {
    ...OPTIONS,
    transform({ source, filename = path, ...options }) {
      onCompile?.(filename);
      return { code: compiler.transform({ ...options, filename, source: withTsxImports(source, filename) }) };
    },
  });
  await loader.import(path);
}

/** TypeScript has a program import `agent.tsx` as "./agent.js", for which jiti would look only for `agent.ts`. */
function withTsxImports(source: string, filename: string): string {
  return source.replace(RELATIVE_JS_IMPORT, (written, stem) =>
    existsSync(resolve(dirname(filename), `${stem}.tsx`)) ? `${stem}.tsx` : written,
  );
}
