import { join, relative } from "node:path";
import { Node, Project, SyntaxKind, type Symbol as TsSymbol } from "ts-morph";
import manifest from "../../package.json" with { type: "json" };
import { ROOT } from "../support/processes.js";

/** A class, function, constant or type of the package that a user can reach. */
export interface Declared {
  name: string;
  /** Its statements in the built declarations. An overloaded function has several. */
  nodes: Node[];
  /** The built file that declares it, from the package's root. */
  file: string;
}

export interface EntryPoint {
  /** What a user imports, such as `openagents-node/client`. */
  specifier: string;
  exports: Declared[];
}

/**
 * Reads the built declarations. `supporting` has the types that no entry point exports, but that an exported
 * declaration refers to, directly or through another: users depend on those too.
 */
export function readPublicApi() {
  const project = new Project({ skipFileDependencyResolution: true, compilerOptions: { module: 199, types: [] } });
  const targets = new Map(
    Object.entries(manifest.exports)
      .filter(([, built]) => built.endsWith(".js"))
      .reverse()
      .map(([subpath, built]) => [built.replace(/\.js$/, ".d.ts"), manifest.name + subpath.slice(1)]),
  );
  const files = [...targets].reverse().map(([path, specifier]) => ({
    specifier,
    file: project.addSourceFileAtPath(join(ROOT, path)),
  }));
  project.resolveSourceFileDependencies();

  const entryPoints: EntryPoint[] = files.map(({ specifier, file }) => ({
    specifier,
    exports: file
      .getExportSymbols()
      .map((symbol) => declared(symbol, symbol.getName()))
      .sort(byName),
  }));

  const reached = new Map(entryPoints.flatMap(({ exports }) => exports.map((one) => [one.nodes[0], one])));
  const supporting: Declared[] = [];
  for (const { nodes } of reached.values()) {
    for (const identifier of nodes.flatMap((node) => node.getDescendantsOfKind(SyntaxKind.Identifier))) {
      const symbol = identifier.getSymbol();
      const found = symbol && declared(symbol);
      const [first] = found?.nodes ?? [];
      if (!found?.file.startsWith("dist/") || !Node.isSourceFile(first?.getParent()) || reached.has(first)) continue;
      reached.set(first, found);
      supporting.push(found);
    }
  }
  return { entryPoints, supporting: supporting.sort(byName) };
}

function declared(symbol: TsSymbol, name?: string): Declared {
  const target = symbol.getAliasedSymbol() ?? symbol;
  const nodes = target
    .getDeclarations()
    .map((node) => (Node.isVariableDeclaration(node) ? node.getVariableStatementOrThrow() : node));
  const path = nodes[0]?.getSourceFile().getFilePath();
  return { name: name ?? target.getName(), nodes, file: path ? relative(ROOT, path) : "" };
}

function byName(one: Declared, other: Declared) {
  return one.name.localeCompare(other.name, "en");
}

/** The text of a declaration's doc comment, with its `@example` as Markdown. */
export function commentOf({ nodes }: Declared) {
  return nodes
    .flatMap((node) => (Node.isJSDocable(node) ? node.getJsDocs() : []))
    .map((comment) => comment.getInnerText().replace(/^@example[ \t]*\n?/gm, "\n"))
    .join("\n\n")
    .replace(/\n{3,}/g, "\n\n")
    .trim();
}
