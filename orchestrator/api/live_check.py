"""One tiny structured call to a model, to learn whether the account and the server can do a real run."""

import anyio

from ..engine.calls import faults
from ..engine.calls.adapters import Adapters
from ..engine.calls.models import Model
from ..engine.calls.provider import LoadsModels, Message, ProviderError, Request
from ..engine.money.budget import Spend, worst_case
from ..engine.replies.parsing import InvalidReplyError, read_object
from ..errors import CouncilError

OUTPUT_CAP = 1024
PATIENCE = 180
_SCHEMA = {"type": "object", "properties": {"sum": {"type": "integer"}}, "required": ["sum"]}


def _request(model: Model) -> Request:
    return Request(
        model=model.id,
        role="check",
        system="Reply with one JSON object.",
        shared="",
        messages=(Message("user", 'Add 2 and 3. Reply as {"sum": N}.'),),
        schema=_SCHEMA | {"additionalProperties": False},
        max_output_tokens=min(OUTPUT_CAP, model.max_output_tokens),
        effort=model.effort,
        temperature=model.temperature,
        extra_body=model.extra_body,
    )


def most_spent(model: Model) -> Spend:
    worst = worst_case(model, _request(model))
    return Spend(model.cost(worst) or 0, worst.input + worst.output)


async def try_model(model: Model, adapters: Adapters) -> tuple[bool, str]:
    """Whether it gave the reply that was asked for, and what happened."""
    try:
        adapter = adapters.get(model.provider)
        if isinstance(adapter, LoadsModels):
            await adapter.load(model.id)
        with anyio.fail_after(PATIENCE):
            reply = await adapter.complete(_request(model))
        if reply.stop != "complete":
            return False, f"Its reply was {reply.stop} ({adapters.redact(reply.detail)})."
        if "sum" not in read_object(reply.text):
            raise InvalidReplyError("it lacks the field that was asked for")
    except CouncilError as error:
        return False, str(error)
    except TimeoutError:
        return False, f"It gave no reply within {PATIENCE} s."
    except InvalidReplyError as error:
        return False, f"Its reply cannot be used: {error}."
    except ProviderError as error:
        return False, faults.explain(error.fault, model, adapters.redact(str(error))).message
    cost = model.cost(reply.tokens) if reply.tokens and model.price else reply.cost_usd
    return True, f"It answered in the schema, for {'an unknown cost' if cost is None else f'${cost:.5f}'}."
