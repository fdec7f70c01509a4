export { type DocumentLimits, DocumentRetrievalRunner } from "./document-retrieval/runner.js";
export { type FeedOptions, FeedRunner } from "./feed/runner.js";
export { KeywordsRunner } from "./keywords.js";
export { SearchRunner } from "./search/runner.js";
export { TextGenerationRunner } from "./text-generation/runner.js";
export { type ToolSelectorOptions, ToolSelectorRunner } from "./tool-selector/runner.js";
