"""What each kind of failure means for a seat, and how it is put to the user."""

import re
from dataclasses import dataclass

from .models import Model

RETRIED = frozenset({"transient", "busy", "rate_limit", "timeout"})
BANS_PROVIDER = frozenset({"credit", "auth"})
UNUSABLE = frozenset({"no_model", "no_access"})
BANS = BANS_PROVIDER | UNUSABLE | {"setup"}

_SIGN_IN = {
    "azure": "Run `az login`, or set $AZURE_OPENAI_API_KEY.",
    "bedrock": "Sign in to AWS, such as with `aws sso login`, or set $AWS_BEARER_TOKEN_BEDROCK.",
    "vertex": "Run `gcloud auth application-default login`.",
    "command": "Start the program yourself once, and sign in.",
}
# By a word in a refusal, the setting that cures it.
_CURES = {
    r"stream_options|include_usage": "Set providers.{provider}.stream_usage = false.",
    r"json_schema|response_format|output_config": 'Set providers.{provider}.structured_output = "none".',
    r"\btemperature\b": "Remove temperature from its config.",
    r"max_completion_tokens'? instead": 'Set providers.{provider}.output_cap_field = "max_completion_tokens".',
    r"workspace[-_ ]id": 'Set providers.{provider}.headers = {{anthropic-workspace-id = "..."}}.',
}


@dataclass(frozen=True, slots=True)
class SeatFailure:
    """Why a model gave a seat no valid reply."""

    fault: str
    """A provider's `Fault`, or `invalid`, `prompt`, `cut` or `budget`."""
    message: str


def explain(fault: str, model: Model, detail: str) -> SeatFailure:
    detail = detail.rstrip(". ")
    variable = model.via.api_key_env
    key_advice = f"Put a valid key in ${variable}." if variable else f"Set providers.{model.provider}.api_key_env."
    cures = (cure.format(provider=model.provider) for sign, cure in _CURES.items() if re.search(sign, detail))
    messages = {
        "credit": f"{model.provider} is out of credit ({detail}). Add credit, or raise the spend limit.",
        "auth": f"{model.provider} did not accept the key ({detail}). {_SIGN_IN.get(model.via.api, key_advice)}",
        "no_model": f"{model.name} is unknown or retired ({detail}). `council doctor` lists what is served.",
        "no_access": f"This account may not use {model.name} ({detail}). Ask for access, or name other models with -m.",
        "setup": f"{model.name} puts its answer in the reasoning field, and leaves the reply empty ({detail}). "
        f'Set providers.{model.provider}.structured_output = "none", or turn its reasoning off.',
        "too_long": f"The prompt is too long for {model.name} ({detail}). Shorten it, or use a larger model. "
        "A folder of evidence can be given as --repo.",
        "cut": f"The server of {model.name} silently cut the prompt ({detail}). Raise its context length: "
        "OLLAMA_CONTEXT_LENGTH or num_ctx for Ollama, --ctx-size for llama.cpp, --max-model-len for vLLM.",
        "rejected": f"{model.name} rejected the request ({detail}). {next(cures, '')}".rstrip(),
        "invalid": f"{model.name} gave no valid reply, even when asked to correct it ({detail}).",
        "prompt": f"{model.name} took the prompt for a request for its reasoning ({detail}). Reword whatever asks "
        "for thinking or steps, in the decision or in your prompts.",
        "timeout": f"{model.name} did not finish in time ({detail}). Raise retry.timeout if it thinks for long.",
    }
    return SeatFailure(fault, messages.get(fault, f"{model.name} could not be reached or kept failing ({detail})."))
