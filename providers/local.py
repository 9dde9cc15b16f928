"""Run a model in this process, through mistral.rs."""

import atexit
import json
import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import anyio

from orchestrator.engine.calls.provider import Endpoint, ProviderError, Reply, Request, Stop, Tokens

from .local_files import CURE, check_memory, extra, find_model, read_json

T = TypeVar("T")

SAMPLING = {"temperature": 0.3, "top_k": 40, "repetition_penalty": 1.1}
# Between JSON tokens, a model could otherwise write blanks until it reaches the output cap.
NO_WHITESPACE = {"x-guidance": {"whitespace_flexible": False}}
POLL_SECONDS = 0.02
EXIT_SECONDS = 2
# Room left for the chat template's own tokens, which the library cannot count before a call.
TEMPLATE_TOKENS = 16
TURN_TOKENS = 8
STOPS: dict[str, Stop] = {"stop": "complete", "length": "truncated"}

# A runner serves one thread at a time, and one call already uses every core.
_turn = threading.Lock()
_models: dict[str, "_Model"] = {}


class LocalProvider:
    """Runs `request.model`, a Hugging Face id or a folder. Models stay loaded for the process.

    mistral.rs cannot be seeded on a CPU, so `request.seed` has no effect.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    async def load(self, model: str) -> None:
        if model not in _models:
            await _in_turn(lambda _: _loaded(model))

    async def complete(self, request: Request) -> Reply:
        # Release the seats that wait for the prompt cache now: local calls run one at a time anyway.
        request.started()
        return await _in_turn(lambda abandoned: _loaded(request.model).reply(request, abandoned))


async def _in_turn(work: Callable[[threading.Event], T]) -> T:
    """Run `work` once no other call is running. A daemon thread, unlike a pool's, lets Ctrl-C exit at once."""
    abandoned = threading.Event()
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            with _turn:
                if not abandoned.is_set():
                    results.append(work(abandoned))
        except BaseException as error:  # A Rust panic does not derive from Exception.
            errors.append(error)

    thread = threading.Thread(target=run, name="local-model", daemon=True)
    try:
        thread.start()
        # Poll, so that the thread never has to call back into an event loop that may have closed.
        while thread.is_alive():  # noqa: ASYNC110
            await anyio.sleep(POLL_SECONDS)
    finally:
        abandoned.set()
    if errors:
        if isinstance(errors[0], Exception):
            raise errors[0]
        raise ProviderError("rejected", f"mistral.rs failed: {_cause(errors[0])}") from errors[0]
    return results[0]


@atexit.register
def _wait_for_worker() -> None:
    """Wait for a cancelled call to stop. If the library returns while Python shuts down, the process aborts."""
    with suppress(KeyboardInterrupt):
        if _turn.acquire(timeout=EXIT_SECONDS):
            _turn.release()


def _loaded(model: str) -> "_Model":
    if model not in _models:
        # The library logs to standard output. It reads this once, on import.
        previous = os.environ.get("RUST_LOG")
        os.environ["RUST_LOG"] = "off"
        try:
            library = extra("mistralrs")
            folder = find_model(model)
            check_memory(model, folder)
            _models[model] = _Model(library, folder)
        finally:
            del os.environ["RUST_LOG"]
            if previous is not None:
                os.environ["RUST_LOG"] = previous
    return _models[model]


def _cause(error: BaseException) -> str:
    """The library's words, without its backtrace."""
    return " ".join(re.split(r"\n\s+0: |Stack backtrace:", str(error))[0].split()).rstrip(".")


def defuser(folder: Path) -> Callable[[str], str]:
    """A function that splits the model's control tokens with a zero-width space, so they stay text."""
    added = read_json(folder / "tokenizer.json").get("added_tokens", ())
    # Some control tokens, such as Qwen's <think>, are not marked special.
    tokens = [token["content"] for token in added if token.get("special") or token["content"][:1] in "<["]
    splits = [f"{re.escape(token[0])}(?={re.escape(token[1:])})" for token in tokens if len(token) > 1]
    return partial(re.compile("|".join(splits) or "(?!)").sub, "\\g<0>\u200b")


class _Model:
    def __init__(self, library: Any, folder: Path) -> None:
        self.library = library
        self.defuse = defuser(folder)
        try:
            # BF16 takes half the memory, but is four times slower on a CPU.
            which = library.Which.Plain(model_id=str(folder), dtype=library.ModelDType.F32)
            self.runner = library.Runner(which, max_seqs=1, prefix_cache_n=4, token_source="none")
        except (ValueError, RuntimeError) as error:
            raise ProviderError("no_model", f"Cannot load {folder}: {_cause(error)}. {CURE}") from error
        self.context: int = self.runner.max_sequence_length()

    def reply(self, request: Request, abandoned: threading.Event) -> Reply:
        turns = [("system", request.system), *((turn.role, turn.text) for turn in request.turns)]
        messages = [{"role": role, "content": self.defuse(text)} for role, text in turns if text]
        try:
            call = self.library.ChatCompletionRequest(
                model="default",
                messages=messages,
                max_tokens=min(request.max_output_tokens, self._room(request.model, messages)),
                grammar_type="json_schema",
                grammar=json.dumps({**request.schema, **NO_WHITESPACE}),
                enable_thinking=False,
                stream=True,
                **SAMPLING | ({} if request.temperature is None else {"temperature": request.temperature}),
            )
            return _collect(self.runner.send_chat_completion_request(call), abandoned)
        except (ValueError, RuntimeError) as error:
            if "sequence length is greater" in str(error):
                raise ProviderError("too_long", self._too_long(request.model)) from error
            raise ProviderError("rejected", f"mistral.rs: {_cause(error)}") from error

    def _room(self, model: str, messages: list[dict[str, str]]) -> int:
        """The tokens that the context leaves for the reply."""
        sizes = [len(self.runner.tokenize_text(message["content"], False, None)) for message in messages]
        room = self.context - TEMPLATE_TOKENS - sum(size + TURN_TOKENS for size in sizes)
        if room < 1:
            raise ProviderError("too_long", self._too_long(model))
        return room

    def _too_long(self, model: str) -> str:
        return (
            f"The prompt does not fit the {self.context:,} tokens that {model} can read. "
            "Shorten the evidence, or name a larger model."
        )


def _collect(chunks: Any, abandoned: threading.Event) -> Reply:
    text, reason, tokens = "", "no end", None
    for chunk in chunks:
        if abandoned.is_set():
            # The library stops generating once nobody holds the stream.
            break
        text += chunk.choices[0].delta.content or ""
        reason = chunk.choices[0].finish_reason or reason
        if chunk.usage:
            tokens = Tokens(input=chunk.usage.prompt_tokens, output=chunk.usage.completion_tokens)
    stop = STOPS.get(reason, "invalid")
    return Reply(text, stop, tokens, "" if stop == "complete" else reason)
