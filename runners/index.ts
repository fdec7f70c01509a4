export { KeywordsRunner } from "./keywords.js";
