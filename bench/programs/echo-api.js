import { createServer } from "node:http";
import { json } from "node:stream/consumers";

process.on("SIGTERM", () => process.exit());
const server = createServer(async (request, response) => response.end((await json(request)).text));
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}/`));
