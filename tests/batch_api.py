"""Both providers' batch APIs, for the loopback server."""

import json
import time
from email import message_from_bytes

from tests.loopback import Call, Error, Raw, render


class BatchApi:
    """`on_submit()` runs once a batch is stored, and may return the answer. No batch ends while `held`.

    One of more than `most_queued` requests fails whole.
    """

    def __init__(self, respond):
        self.respond = respond
        self.on_submit = lambda: None
        self.held = False
        self.most_queued = None
        self.batches = {}
        self._files = {}

    @property
    def ids(self):
        return [item["custom_id"] for batch in self.batches.values() for item in batch["items"]]

    def __call__(self, method, path, headers, data):
        match method, path.removeprefix("/v1/").removeprefix("messages/").split("/"):
            case "POST", ["files"]:
                form = message_from_bytes(f"Content-Type: {headers['content-type']}\n\n".encode() + data)
                parts = {part.get_param("name", header="content-disposition"): part for part in form.get_payload()}
                assert parts["purpose"].get_payload() == "batch"
                self._files[name := f"file-{id(form)}-{len(self._files)}"] = parts["file"].get_payload(decode=True)
                return _json({"id": name})
            case "POST", ["batches"]:
                return self._submit(json.loads(data))
            case "GET", ["batches"]:
                return _json({"data": [self._state(name) for name in reversed(self.batches)], "has_more": False})
            case "GET", ["batches", name]:
                return _json(self._state(name))
            case "GET", ["batches" | "files", name, "results" | "content"]:
                return Raw("\n".join(map(json.dumps, reversed(self.batches[name]["lines"]))), "application/jsonl")
        return Error(404, "No such page.")

    def _submit(self, body):
        items = body.get("requests") or [json.loads(line) for line in self._files[body["input_file_id"]].splitlines()]
        assert "requests" in body or len({item["body"]["model"] for item in items}) == 1
        name = f"batch_{id(items)}"
        lines = None if self.most_queued and len(items) > self.most_queued else list(map(self._line, items))
        self.batches[name] = {"items": items, "lines": lines, "metadata": body.get("metadata")}
        return self.on_submit() or _json({"id": name})

    def _line(self, item):
        call = Call("anthropic" if "params" in item else "openai", "", {}, item.get("params") or item["body"], 0, 0)
        assert "stream" not in call.body
        raw = render(call, self.respond(call))
        body = json.loads(raw.body)
        if call.api == "openai":
            return {"custom_id": item["custom_id"], "response": {"status_code": raw.status, "body": body}}
        result = {"type": "succeeded", "message": body} if raw.status == 200 else {"type": "errored", "error": body}
        return {"custom_id": item["custom_id"], "result": result}

    def _state(self, name):
        batch = self.batches[name]
        state = {"id": name, "created_at": int(time.time()), "metadata": batch["metadata"], "output_file_id": name}
        state |= {"request_counts": {"processing": len(batch["items"])}}
        if batch["lines"] is None:
            return state | {
                "status": "failed",
                "errors": {"data": [{"code": "token_limit_exceeded", "message": "Full"}]},
            }
        return state | (
            {"status": "in_progress"} if self.held else {"status": "completed", "processing_status": "ended"}
        )


def _json(data):
    return Raw(json.dumps(data), "application/json")
