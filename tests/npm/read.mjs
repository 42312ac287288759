// Each line of input names a client and a URL on loopback. The answer is one line with what that
// client made of the reply there: {text, calls: [[name, arguments]], error, ...}.
import { createInterface } from "node:readline";
import * as pages from "./pages.mjs";
import * as providers from "./providers.mjs";

const clients = { ...providers, ...pages };
globalThis.AI_SDK_LOG_WARNINGS = false;

for await (const line of createInterface({ input: process.stdin })) {
  const { client, ...request } = JSON.parse(line);
  const seen = { text: "", calls: [], error: null };
  try {
    await clients[client](request, seen);
  } catch (failure) {
    seen.error = failure.message ?? JSON.stringify(failure);
  }
  process.stdout.write(`${JSON.stringify(seen)}\n`);
}
