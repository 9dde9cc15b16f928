"""What each kind of failure means for a seat, and how it is put to the user."""

from dataclasses import dataclass

from .models import Model

RETRIED = frozenset({"transient", "busy", "rate_limit", "timeout"})
BANS_PROVIDER = frozenset({"credit", "auth"})
BANS = BANS_PROVIDER | {"no_model"}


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
    messages = {
        "credit": f"{model.provider} is out of credit ({detail}). Add credit, or raise the spend limit.",
        "auth": f"{model.provider} did not accept the key ({detail}). {key_advice}",
        "no_model": f"{model.name} is unknown or retired ({detail}). `council doctor` lists what is served.",
        "too_long": f"The prompt is too long for {model.name} ({detail}). Shorten it, or use a larger model. "
        "A folder of evidence can be given as --repo.",
        "cut": f"The server of {model.name} silently cut the prompt ({detail}). Raise its context length: "
        "OLLAMA_CONTEXT_LENGTH or num_ctx for Ollama, --ctx-size for llama.cpp, --max-model-len for vLLM.",
        "rejected": f"{model.name} rejected the request ({detail}).",
        "invalid": f"{model.name} gave no valid reply, even when asked to correct it ({detail}).",
        "prompt": f"{model.name} took the prompt for a request for its reasoning ({detail}). Reword whatever asks "
        "for thinking or steps, in the decision or in your prompts.",
        "timeout": f"{model.name} did not finish in time ({detail}). Raise retry.timeout if it thinks for long.",
    }
    return SeatFailure(fault, messages.get(fault, f"{model.name} could not be reached or kept failing ({detail})."))
