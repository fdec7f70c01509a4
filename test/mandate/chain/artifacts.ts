// Builds the contracts' artefacts. After changing a contract, run `npx tsx test/mandate/chain/artifacts.ts`.
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

const require = createRequire(import.meta.url);
const SETTINGS = {
  optimizer: { enabled: true },
  evmVersion: "cancun",
  metadata: { appendCBOR: false },
  outputSelection: { "*": { "*": ["abi", "evm.bytecode.object"] } },
};

export const BUILDS = [
  { folder: "src/mandate/chain/contracts", contracts: ["GovVault", "AgentPolicy", "SwapVenue"] },
  { folder: "examples/chain", contracts: ["PlayToken"] },
  { folder: "test/mandate/chain/hostile", contracts: ["FalseToken", "FalseVenue"] },
];

type Build = (typeof BUILDS)[number];

function inputOf({ folder, contracts }: Build) {
  const sources = contracts.map((name) => [`${name}.sol`, { content: readFileSync(`${folder}/${name}.sol`, "utf8") }]);
  return JSON.stringify({ language: "Solidity", sources: Object.fromEntries(sources), settings: SETTINGS });
}

/** Returns the text of a folder's `artifacts.ts`. */
export function compile(build: Build) {
  const library = (path: string) => ({ contents: readFileSync(require.resolve(path), "utf8") });
  const { contracts, errors = [] } = JSON.parse(require("solc").compile(inputOf(build), { import: library }));
  for (const { formattedMessage } of errors) console.error(formattedMessage);
  const exports = build.contracts.map((name) => {
    const { abi, evm } = contracts[`${name}.sol`][name];
    const entries = abi.map(
      (entry: object) =>
        `    ${JSON.stringify(entry, (key, value) => (key === "internalType" ? undefined : value))},\n`,
    );
    return `
// biome-ignore format: generated
export const ${name.replace(/\B[A-Z]/g, "_$&").toUpperCase()} = {
  abi: [\n${entries.join("")}  ],
  bytecode: "0x${evm.bytecode.object}" as \`0x\${string}\`,
} as const;
`;
  });
  return `// Generated from the Solidity in this folder.\n${exports.join("")}`;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const build of BUILDS) writeFileSync(`${build.folder}/artifacts.ts`, compile(build));
}
