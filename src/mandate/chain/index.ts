export { deploy } from "./deploy.js";
export { executeSwap, resultOf, waitForApproval } from "./phases.js";
export { GovVault } from "./vault.js";
export { buyMarketData } from "./x402.js";
