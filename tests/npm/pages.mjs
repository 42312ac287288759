// The clients of a chat page. `calls` are those that the page may run, also after a failure.
import { HttpAgent } from "@ag-ui/client";
import { DefaultChatTransport, isToolUIPart, readUIMessageStream } from "ai";

const textOf = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export async function use_chat({ url }, seen) {
  const request = { chatId: "chat", trigger: "submit-message", messages: [] };
  const stream = await new DefaultChatTransport({ api: url }).sendMessages(request);
  const onError = (failure) => (seen.error = failure.message);
  let parts = [];
  for await (const message of readUIMessageStream({ stream, onError })) parts = message.parts;
  const joined = (type) => parts.map((part) => (part.type === type ? part.text : "")).join("");
  const tools = parts.filter(isToolUIPart);
  Object.assign(seen, {
    text: joined("text"),
    reasoning: joined("reasoning"),
    calls: tools
      .filter((tool) => tool.state === "input-available")
      .map((tool) => [tool.type.replace("tool-", ""), textOf(tool.input)]),
    results: tools.flatMap((tool) => tool.errorText ?? textOf(tool.output) ?? []),
    is_whole: parts.every((part) => !part.state?.includes("streaming")),
    turn: parts,
  });
}

export async function ag_ui({ url }, seen) {
  const agent = new HttpAgent({ url });
  seen.is_whole = false;
  const subscriber = {
    onRunFinishedEvent: () => void (seen.is_whole = true),
    onRunErrorEvent: ({ event }) => void Object.assign(seen, { error: event.message, is_whole: true }),
  };
  await agent.runAgent({}, subscriber).catch((failure) => (seen.error ??= failure.message));
  const of = (role) => agent.messages.filter((message) => message.role === role);
  const answered = new Set(of("tool").map((message) => message.toolCallId));
  Object.assign(seen, {
    text: of("assistant").map((message) => message.content ?? "").join(""),
    reasoning: of("reasoning").map((message) => message.content).join(""),
    calls: of("assistant")
      .flatMap((message) => message.toolCalls ?? [])
      .filter((call) => !answered.has(call.id))
      .map((call) => [call.function.name, call.function.arguments]),
    results: of("tool").map((message) => message.content),
    turn: agent.messages,
  });
}
