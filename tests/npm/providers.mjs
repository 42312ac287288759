// The providers' SDKs and Vercel's, each used as its own README shows.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import { jsonSchema, streamText } from "ai";
import OpenAI from "openai";

const at = (url) => ({ baseURL: url, apiKey: "none", maxRetries: 0 });
const question = { model: "m", messages: [{ role: "user", content: "Hi" }] };

export async function openai_chat({ url }, seen) {
  const message = await new OpenAI(at(url)).chat.completions.stream(question).finalMessage();
  seen.text = (message.content ?? "") + (message.refusal ?? "");
  for (const { function: call } of message.tool_calls ?? []) {
    seen.calls.push([call.name, call.arguments]);
  }
}

export async function openai_responses({ url }, seen) {
  const stream = new OpenAI(at(url)).responses.stream({ model: "m", input: "Hi" });
  const response = await stream.finalResponse();
  if (response.error) throw response.error;
  const messages = response.output.filter(({ type }) => type === "message");
  seen.text = messages.flatMap((m) => m.content.map((part) => part.text ?? part.refusal)).join("");
  const calls = response.output.filter(({ type }) => type === "function_call");
  seen.calls = calls.map((call) => [call.name, call.arguments]);
}

export async function anthropic({ url }, seen) {
  const stream = new Anthropic(at(url)).messages.stream({ ...question, max_tokens: 1 });
  const blocks = (await stream.finalMessage()).content;
  seen.text = blocks.map((block) => block.text ?? "").join("");
  const calls = blocks.filter(({ type }) => type === "tool_use");
  seen.calls = calls.map((call) => [call.name, JSON.stringify(call.input)]);
}

export async function genai({ url }, seen) {
  const { models } = new GoogleGenAI({ apiKey: "none", httpOptions: { baseUrl: url } });
  let reason;
  for await (const chunk of await models.generateContentStream({ model: "m", contents: "Hi" })) {
    seen.text += chunk.text ?? "";
    seen.calls.push(...(chunk.functionCalls ?? []).map((c) => [c.name, JSON.stringify(c.args)]));
    reason = chunk.candidates?.[0].finishReason;
  }
  if (!reason) throw new Error("no finish reason"); // it passes over an error that is in SSE
}

function through(modelAt) {
  return async ({ url, tools = [] }, seen) => {
    const anyInput = { inputSchema: jsonSchema({ type: "object" }) };
    const { fullStream } = streamText({
      model: modelAt(at(url)),
      tools: Object.fromEntries(tools.map((name) => [name, anyInput])),
      messages: question.messages,
      maxRetries: 0,
      onError: () => {},
    });
    for await (const step of fullStream) {
      switch (step.type) {
        case "text-delta":
          seen.text += step.text;
          break;
        case "tool-call":
          if (step.providerExecuted || step.invalid) break;
          seen.calls.push([step.toolName, JSON.stringify(step.input)]);
          break;
        case "error":
          throw step.error;
        case "finish":
          if (step.finishReason === "error") throw new Error("finished with an error");
      }
    }
  };
}

export const vercel_chat = through((options) => createOpenAI(options).chat("m"));
export const vercel_compatible = through((options) =>
  createOpenAICompatible({ ...options, name: "ours" }).chatModel("m"),
);
export const vercel_responses = through((options) => createOpenAI(options).responses("m"));
export const vercel_anthropic = through((options) => createAnthropic(options).messages("m"));
export const vercel_google = through((options) => createGoogleGenerativeAI(options).chat("m"));
