export { chatModel } from "./chat-model.js";
export { embedTexts } from "./embed-texts.js";
export type { ModelEndpoint } from "./endpoint.js";
