"""A real MCP server with an event store, whose tool's stream ends before its result."""

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.streamable_http import EventMessage, EventStore

server, runs = MCPServer("test"), []
resumed = anyio.Event()


class Store(EventStore):
    def __init__(self):
        self.events = []

    async def store_event(self, stream_id, message):
        self.events.append((stream_id, message))
        return str(len(self.events))

    async def replay_events_after(self, last_event_id, send_callback):
        stream = self.events[int(last_event_id) - 1][0]
        for number, (owner, message) in enumerate(self.events, 1):
            if number > int(last_event_id) and owner == stream and message:
                await send_callback(EventMessage(message, str(number)))
        return stream


@server.tool()
async def count(ctx: Context) -> str:
    runs.append(True)
    await ctx.close_sse_stream()
    await resumed.wait()
    return f"runs: {len(runs)}"


@server.tool()
async def add(a: int, b: int, ctx: Context) -> int:
    await ctx.report_progress(1)
    return a + b


whole = server.streamable_http_app(event_store=Store(), retry_interval=100)


async def app(scope, receive, send):
    """Leaves out the end of the tool's response, so that the connection is cut."""

    async def cutting(message):
        if scope.get("method") == "GET" and message["type"] == "http.response.start":
            resumed.set()
        is_last = message["type"] == "http.response.body" and not message.get("more_body")
        if not (runs and is_last):
            await send(message)

    await whole(scope, receive, cutting)


plain = MCPServer("test")
plain.tool("count")(lambda: "runs: 1")
plain.tool()(add)
in_json = plain.streamable_http_app(json_response=True)
