"""Mock model APIs. Each asks the agent to run one shell command, then says DONE once it has seen the result."""

import base64
import hashlib
import json
from collections.abc import Iterator
from typing import Any

from world.net import Request

DONE = "The file is edited."


def send_events(request: Request, events: list[dict[str, Any]]) -> None:
    def lines() -> Iterator[str]:
        for event in events:
            yield (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"

    request.stream(lines(), headers={"Content-Type": "text/event-stream"})


class Model:
    def __init__(self, key: str, command: str) -> None:
        self.key, self.command = key, command

    def __call__(self, request: Request) -> None:
        given = [request.headers.get(name) for name in ("Authorization", "X-Api-Key", "X-Goog-Api-Key")]
        if self.key not in given and f"Bearer {self.key}" not in given:
            request.reply({"error": {"type": "authentication_error", "message": "wrong key"}}, 401)
        elif request.headers.get("Upgrade"):
            self.upgrade(request)
        elif request.method == "POST":
            self.answer(request, request.json())
        else:
            request.reply({"error": {"message": "not found"}}, 404)

    def upgrade(self, request: Request) -> None:
        request.reply(status=426)

    def answer(self, request: Request, asked: dict[str, Any]) -> None:
        raise NotImplementedError


class Anthropic(Model):
    def answer(self, request: Request, asked: dict[str, Any]) -> None:
        if request.path.endswith("/count_tokens"):
            return request.reply({"input_tokens": 1})
        has_shell = any(tool.get("name") == "Bash" for tool in asked.get("tools", []))
        if has_shell and '"tool_result"' not in json.dumps(asked["messages"]):
            block, stop = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}, "tool_use"
            delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": self.command})}
        else:
            block, stop = {"type": "text", "text": ""}, "end_turn"
            delta = {"type": "text_delta", "text": DONE if has_shell else "{}"}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{stop}", "type": "message", "role": "assistant", "model": asked["model"], "content": []}
        events = [
            {"type": "message_start", "message": {**message, "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
            {"type": "message_stop"},
        ]
        send_events(request, events)


class OpenAI(Model):
    def answer(self, request: Request, asked: dict[str, Any]) -> None:
        send_events(request, self.events(asked))

    def events(self, asked: dict[str, Any]) -> list[dict[str, Any]]:
        if any(item.get("type", "").endswith("_call_output") for item in asked["input"]):
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": DONE}]}
        else:
            arguments = json.dumps({"cmd": self.command, "yield_time_ms": 30000})
            item = {"type": "function_call", "call_id": "call_1", "name": "exec_command", "arguments": arguments}
        usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
        return [
            {"type": "response.created", "response": {"id": "resp_1"}},
            *([{"type": "response.output_item.done", "item": item}] if asked.get("generate", True) else []),
            {"type": "response.completed", "response": {"id": "resp_1", "usage": usage}},
        ]


class OpenAIOverWebSocket(OpenAI):
    """What Codex tries first. It takes whole text frames, and ends at any other."""

    def upgrade(self, request: Request) -> None:
        proof = hashlib.sha1(f"{request.headers['Sec-WebSocket-Key']}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode())
        accept = base64.b64encode(proof.digest())
        request.socket.sendall(
            b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: %s\r\n\r\n" % accept
        )
        while request.reader.read(1) == b"\x81":
            size = request.reader.read(1)[0] & 127
            size = int.from_bytes(request.reader.read({126: 2, 127: 8}[size]), "big") if size > 125 else size
            key = request.reader.read(4)
            asked = json.loads(bytes(byte ^ key[at % 4] for at, byte in enumerate(request.reader.read(size))))
            for event in self.events(asked):
                text = json.dumps(event).ljust(126).encode()
                request.socket.sendall(b"\x81\x7e" + len(text).to_bytes(2, "big") + text)


class Google(Model):
    def answer(self, request: Request, asked: dict[str, Any]) -> None:
        streaming = request.path.endswith(":streamGenerateContent")
        if not streaming:  # the question of which model suits the prompt
            part = {"text": json.dumps({"complexity_reasoning": "simple", "complexity_score": 1})}
        elif '"functionResponse"' in json.dumps(asked["contents"]):
            part = {"text": DONE}
        else:
            part = {"functionCall": {"name": "run_shell_command", "args": {"command": self.command}}}
        reply = {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
        send_events(request, [reply]) if streaming else request.reply(reply)
