"""Claude on Amazon Bedrock and on Google's Vertex AI. The SDK's clients sign each request and renew tokens."""

import os
from collections.abc import Mapping
from typing import Any

import anthropic

from orchestrator.engine.calls.provider import Endpoint
from orchestrator.errors import InputError

from .anthropic import AnthropicProvider


class _CloudProvider(AnthropicProvider):
    signs_in = True
    required_headers: Mapping[str, str] = {}
    models = None  # type: ignore[assignment]


class BedrockProvider(_CloudProvider):
    default_url = "https://bedrock-runtime.us-east-1.amazonaws.com"

    def __init__(self, endpoint: Endpoint) -> None:
        try:
            import boto3
            from botocore.exceptions import BotoCoreError, ClientError
        except ImportError:
            raise InputError('Bedrock needs its extra: pip install ".[bedrock]"') from None
        try:
            self._region = endpoint.region or os.environ.get("AWS_REGION") or boto3.Session().region_name
        except BotoCoreError as error:
            raise InputError(f"provider {endpoint.name}: {error}") from None
        if not self._region:
            raise InputError(f"provider {endpoint.name}: set $AWS_REGION, or providers.{endpoint.name}.region.")
        # The SDK raises RuntimeError where it finds no credentials.
        self.sign_in_errors = (BotoCoreError, ClientError, RuntimeError)
        super().__init__(endpoint)

    def create_client(self, **options: Any) -> Any:
        # With any middleware, the client turns AWS's binary frames into server-sent events.
        return anthropic.AsyncAnthropicBedrock(
            aws_region=self._region, middleware=[_unchanged], open_telemetry=False, **options
        )


async def _unchanged(request: Any, call_next: Any) -> Any:
    return await call_next(request)


class VertexProvider(_CloudProvider):
    default_url = "https://aiplatform.googleapis.com/v1"

    def __init__(self, endpoint: Endpoint) -> None:
        try:
            from google.auth.exceptions import GoogleAuthError
        except ImportError:
            raise InputError('Vertex needs its extra: pip install ".[vertex]"') from None
        variables = map(os.environ.get, ("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT"))
        self._project = endpoint.project or next(filter(None, variables), None)
        if not self._project:
            name = endpoint.name
            raise InputError(f"provider {name}: set $GOOGLE_CLOUD_PROJECT, or providers.{name}.project.")
        self.sign_in_errors = (GoogleAuthError,)
        super().__init__(endpoint)

    def create_client(self, *, api_key: str | None = None, **options: Any) -> Any:
        region = self._endpoint.region or os.environ.get("CLOUD_ML_REGION") or "global"
        return anthropic.AsyncAnthropicVertex(
            project_id=self._project, region=region, access_token=api_key, open_telemetry=False, **options
        )
