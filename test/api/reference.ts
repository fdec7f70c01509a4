import { commentOf, type Declared, type EntryPoint } from "./declarations.js";

const NOTICE = "<!-- Generated from the declarations by `npm run reference`. Edit the doc comments in the source. -->";

/** The pages of the API reference, by file name. What several entry points export is described under the first. */
export function referencePages(entryPoints: EntryPoint[], supporting: Declared[]) {
  const pages = new Map<string, string>();
  const described = new Map<unknown, string>();
  for (const { specifier, exports } of entryPoints) {
    const page = `${specifier.split("/").slice(1).join("-") || "node"}.md`;
    const links = exports.map(
      ({ name, nodes }) => `[\`${name}\`](${described.get(nodes[0]) ?? ""}#${name.toLowerCase()})`,
    );
    const own = exports.filter(({ nodes }) => !described.has(nodes[0]));
    for (const { nodes } of own) described.set(nodes[0], page);
    pages.set(page, pageOf(`\`${specifier}\``, links.join(", "), own));
  }
  const about = "These types appear in the signatures of exported ones. They cannot be imported by name.";
  pages.set("supporting-types.md", pageOf("Supporting types", about, supporting));

  const list = [...pages].map(([page, text]) => `- [${text.match(/^# (.+)/m)?.[1]}](${page})`).join("\n");
  return pages.set("README.md", pageOf("API reference", `There is a page for each entry point.\n\n${list}`, []));
}

function pageOf(title: string, introduction: string, declarations: Declared[]) {
  return `${[NOTICE, `# ${title}`, introduction, ...declarations.map(sectionOf)].join("\n\n")}\n`;
}

function sectionOf(declared: Declared) {
  const signature = declared.nodes
    .map((node) => node.getText().replace(/^(export )?(declare )?/, ""))
    .join("\n")
    .replace(/^ *#private;\n/gm, "")
    .replace(/import\("[^"]+"\)\./g, "")
    .replace(/^( {4})+/gm, (indent) => indent.slice(indent.length / 2));
  // Four backticks, since a member's comment may hold a block of its own.
  const block = `\`\`\`\`ts fragment\n${signature}\n\`\`\`\``;
  return [`## ${declared.name}`, commentOf(declared), block].filter(Boolean).join("\n\n");
}
