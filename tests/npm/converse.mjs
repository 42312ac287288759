// A chat page without a browser. Each line of input is a step: [name, ...arguments]. The answer is
// one line with the page's messages, its error, and how often a tool of the page has been run.
import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";
import * as ai6 from "ai";
import * as ai7 from "ai7";

const load = async (url, id) => (await fetch(`${url}/${id}`)).json();
let page, pending, toolRuns = 0;

async function useChat(ai, url, id) {
  const state = {
    status: "ready",
    messages: await load(url, id),
    pushMessage: (message) => (state.messages = [...state.messages, structuredClone(message)]),
    popMessage: () => (state.messages = state.messages.slice(0, -1)),
    replaceMessage: (at, message) => (state.messages = state.messages.with(at, structuredClone(message))),
    snapshot: structuredClone,
  };
  const onToolCall = ({ toolCall }) => void (toolRuns += toolCall.toolName === "locate");
  const transport = new ai.DefaultChatTransport({ api: url });
  const chat = new (class extends ai.AbstractChat {})({ id, state, transport, onToolCall });
  const lastCall = () => chat.messages.at(-1).parts.findLast(ai.isToolUIPart);
  const thenSend = async (step) => (await step, chat.sendMessage());
  return {
    seen: () => ({ messages: chat.messages, error: chat.error?.message }),
    resume: () => chat.resumeStream(),
    send: (text) => chat.sendMessage({ text }),
    edit: (text) => chat.sendMessage({ text, messageId: chat.messages.findLast((m) => m.role === "user").id }),
    regenerate: () => chat.regenerate(),
    approve: (approved) => thenSend(chat.addToolApprovalResponse({ id: lastCall().approval.id, approved })),
    answer: (output) => thenSend(chat.addToolOutput({ tool: "locate", toolCallId: lastCall().toolCallId, output })),
  };
}

async function agUi(url, id) {
  const agent = new HttpAgent({ url, threadId: id, initialMessages: await load(url, id) });
  let error;
  const onRunErrorEvent = ({ event }) => void (error = event.message);
  const run = (input = {}) => agent.runAgent(input, { onRunErrorEvent });
  const add = (message) => (agent.addMessage({ id: crypto.randomUUID(), ...message }), run());
  const lastCall = () => agent.messages.flatMap((message) => message.toolCalls ?? []).at(-1);
  const again = (change) => {
    const at = agent.messages.findLastIndex((message) => message.role === "user");
    agent.setMessages([...agent.messages.slice(0, at), { ...agent.messages[at], ...change }]);
    return run();
  };
  return {
    seen: () => ({ messages: agent.messages, error }),
    resume: () => {},
    send: (content) => add({ role: "user", content }),
    edit: (content) => again({ content }),
    regenerate: () => again({}),
    approve: (approved) => run({ resume: [{ interruptId: lastCall().id, status: "resolved", payload: { approved } }] }),
    answer: (content) => add({ role: "tool", toolCallId: lastCall().id, content }),
  };
}

const steps = {
  open: async (client, url, id) => {
    page = await (client === "ag-ui" ? agUi(url, id) : useChat({ ai6, ai7 }[client], url, id));
  },
  begin: (name, ...rest) => void (pending = page[name](...rest)),
  finish: () => pending,
  shows: async (text) => {
    while (!JSON.stringify(page.seen()).includes(text)) await new Promise((go) => setTimeout(go, 5));
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...rest] = JSON.parse(line);
  await (steps[name] ?? page[name])(...rest);
  process.stdout.write(`${JSON.stringify({ ...page.seen(), toolRuns })}\n`);
}
