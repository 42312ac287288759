"""The providers' own SDKs, reading bytes from memory. For the benchmarks and the tests."""

import anthropic
import httpx2
import openai
from google import genai

MESSAGES = [{"role": "user", "content": "Hi"}]


def serving(chunks):
    """An HTTP client that answers every request with these chunks."""

    def answer(request):
        headers = {"content-type": "text/event-stream"}
        return httpx2.Response(200, headers=headers, content=iter(chunks))

    return httpx2.Client(transport=httpx2.MockTransport(answer))


def openai_client(chunks):
    return openai.OpenAI(api_key="none", http_client=serving(chunks))


def anthropic_client(chunks):
    return anthropic.Anthropic(api_key="none", http_client=serving(chunks))


def gemini_client(chunks):
    return genai.Client(api_key="none", http_options={"httpx_client": serving(chunks)})
