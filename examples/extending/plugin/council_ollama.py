"""A provider plug-in for Ollama's own API, which can set the context length that its OpenAI-style one cannot."""

import httpx2

from orchestrator import Endpoint, ProviderError, Reply, Request, Tokens


class OllamaNative:
    def __init__(self, endpoint: Endpoint) -> None:
        base_url = endpoint.base_url or "http://localhost:11434"
        self._client = httpx2.AsyncClient(base_url=base_url, timeout=None, trust_env=False)

    async def complete(self, request: Request) -> Reply:
        turns = [{"role": turn.role, "content": turn.text} for turn in request.turns]
        body = {
            "model": request.model,
            "messages": [{"role": "system", "content": request.system}, *turns],
            "format": request.schema,
            "options": {"num_ctx": 8192, "num_predict": request.max_output_tokens},
            "stream": False,
        }
        # Say what kind of fault it is. The engine retries, substitutes and journals.
        try:
            response = await self._client.post("/api/chat", json=body)
        except httpx2.TransportError as error:
            raise ProviderError("transient", f"Ollama cannot be reached: {error}") from None
        if response.status_code == 404:
            raise ProviderError("no_model", response.text)
        if not response.is_success:
            raise ProviderError("transient" if response.is_server_error else "rejected", response.text)
        answer = response.json()
        tokens = Tokens(input=answer["prompt_eval_count"], output=answer["eval_count"])
        return Reply(
            answer["message"]["content"], "complete" if answer["done_reason"] == "stop" else "truncated", tokens
        )

    async def aclose(self) -> None:
        await self._client.aclose()
