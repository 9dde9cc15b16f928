"""Azure OpenAI. A model's id is the name of its deployment."""

import re
from typing import Any

import anyio
import openai

from orchestrator.engine.calls.provider import Endpoint, ProviderError
from orchestrator.errors import InputError

from .openai import OpenAIProvider
from .wire import quote

API_VERSION = "2025-04-01-preview"
SCOPE = "https://cognitiveservices.azure.com/.default"


class AzureProvider(OpenAIProvider):
    default_url = "https://my-resource.openai.azure.com"
    signs_in = True
    # Azure lists the models that could be deployed, and not the deployments.
    models = None  # type: ignore[assignment]

    def __init__(self, endpoint: Endpoint) -> None:
        if not endpoint.base_url:
            raise InputError(f"provider {endpoint.name}: set $AZURE_OPENAI_ENDPOINT, such as {self.default_url}")
        self._token = None if endpoint.api_key else _entra_sign_in()
        super().__init__(endpoint)

    def create_client(self, *, base_url: object = None, **options: Any) -> Any:
        return openai.AsyncAzureOpenAI(
            azure_endpoint=re.sub(r"(/openai(/v1)?)?/*$", "", str(base_url), count=1),
            api_version=self._endpoint.query.get("api-version", API_VERSION),
            azure_ad_token_provider=self._token,
            **options,
        )


def _entra_sign_in() -> Any:
    """A function that gives a token, and renews it before it expires."""
    try:
        from azure.core.exceptions import AzureError
        from azure.identity import DefaultAzureCredential, get_bearer_token_provider
    except ImportError:
        raise InputError('Azure needs $AZURE_OPENAI_API_KEY, or the extra: pip install ".[azure]"') from None
    current, one_at_a_time = get_bearer_token_provider(DefaultAzureCredential(), SCOPE), anyio.Lock()

    async def token() -> Any:
        try:
            async with one_at_a_time:
                return await anyio.to_thread.run_sync(current, abandon_on_cancel=True)
        except AzureError as error:
            raise ProviderError("auth", f"signing in failed: {quote(str(error))}") from None

    return token
