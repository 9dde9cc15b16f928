"""The bodies are written after providers' documented and reported errors; none is a recording."""

import json
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from orchestrator.providers.faults import MAX_RETRY_AFTER, body_error, retry_after, status_error


def error(message, **fields):
    return {"error": {"message": message, **fields}}


CASES = {
    "credit": [
        (429, error("Limit", details={"error_code": "enforced_spend_limit_reached"})),
        (429, error("Limit", details={"error_code": "contract_spend_limit_reached"})),
        (400, error("You have reached your specified API usage limits.")),
        (400, error("Your credit balance is too low")),
        (402, error("Insufficient Balance")),
        (429, error("Quota", type="insufficient_quota")),
        (429, error("Suspended", type="exceeded_current_quota_error")),
        (403, error("Key limit exceeded", code=403)),
        *(
            (429, error("No money", code=code))
            for code in [
                "credit_balance_exhausted",
                "organization_spend_limit_exceeded",
                "project_spend_limit_exceeded",
                "api_key_spend_limit_exceeded",
                "organization_usage_limit_exceeded",
                "billing_not_active",
            ]
        ),
    ],
    "rate_limit": [
        (429, error("Ramp", details={"error_code": "ramp_limit_exceeded"})),
        (429, error("Schemas", details={"error_code": "schema_compilation_rate_limit_exceeded"})),
        (429, [error("You exceeded your current quota, please check your plan and billing details.")]),
        (429, error("Rate limit reached for model `m`. Upgrade in settings/billing")),
    ],
    "auth": [
        (401, error("Incorrect API key provided")),
        (400, error("Disabled", type="invalid_request_error", details={"error_code": "organization_on_hold"})),
        (400, [error("API key not valid. Please pass a valid API key.", status="INVALID_ARGUMENT")]),
    ],
    "no_model": [
        (404, error("model: claude-0", type="not_found_error")),
        (403, error("No access", code="model_not_found")),
        (400, error("Model Not Exist")),
        (400, error("x/y is not a valid model ID")),
        (400, error("Gone", code="model_decommissioned")),
        (404, [error("models/gemini-0 is not found for API version v1beta")]),
        (404, {"error": "model 'm' not found"}),
        (404, {"object": "error", "message": "The model `m` does not exist."}),
    ],
    "too_long": [
        (400, error("prompt is too long: 9 tokens > 8 maximum")),
        (400, error("Too much", code="context_length_exceeded")),
        (400, error("This model's maximum context length is 8 tokens")),
        (400, error("Invalid request: Your request exceeded model token limit: 8")),
        (400, [error("The input token count (9) exceeds the maximum number of tokens allowed (8).")]),
        (400, error("the request exceeds the available context size")),
        (400, error("Provider returned error", metadata={"raw": "prompt is too long"})),
        (413, error("Large")),
    ],
    "no_access": [(403, error("Not allowed")), (429, error("Quota exceeded for metric: requests, limit: 0"))],
    "busy": [(503, error("Loading model")), (429, error("Full", type="engine_overloaded_error"))],
    "transient": [(408, error("Late")), (409, error("Conflict")), (500, error("Oops"))],
    "rejected": [
        (400, error("Invalid schema for response_format")),
        (404, {"detail": "Not Found"}),
        (404, error("Invalid URL (GET /v2/models)")),
        (403, error("Your input was flagged")),
    ],
}


@pytest.mark.parametrize(("fault", "status", "body"), [(name, *case) for name in CASES for case in CASES[name]])
def test_errors_are_told_apart_in_the_providers_words(fault, status, body):
    found = status_error(status, json.dumps(body).encode(), {})
    outer = body[0] if isinstance(body, list) else body
    inner = outer.get("error", outer)
    assert found.fault == fault
    assert (inner if isinstance(inner, str) else inner.get("message") or inner["detail"]) in str(found)


def test_a_reply_that_failed_the_servers_json_check_is_retried_and_may_be_billed():
    body = error("Failed to generate JSON", type="invalid_request_error", code="json_validate_failed")
    for found in (status_error(400, json.dumps(body).encode(), {}), body_error(body)):
        assert (found.fault, found.maybe_billed) == ("transient", True)


def test_a_model_with_no_route_for_the_schema_is_not_called_unknown():
    body = error("No endpoints found that can handle the requested parameters.", code=404)
    found = status_error(404, json.dumps(body).encode(), {})
    assert found.fault == "rejected"
    assert "structured_output" in str(found)


def test_overload_in_a_stream_slows_the_calls():
    assert body_error(error("Full", code="server_overloaded")).fault == "busy"


def test_out_of_money_is_never_retried():
    body = json.dumps(error("Quota", type="insufficient_quota")).encode()
    assert status_error(429, body, {"x-should-retry": "true"}).fault == "credit"


@pytest.mark.parametrize(("code", "fault"), [(402, "credit"), (429, "rate_limit"), (1234, "transient")])
def test_a_numeric_code_in_a_200_stands_for_the_status(code, fault):
    assert body_error(error("Failed", code=code)).fault == fault


def test_a_long_message_is_printable_and_not_cut_inside_a_key():
    found = body_error(error("\x1b[2J" + "word " * 117 + "sk-" + "k" * 60))
    assert str(found).endswith("word …")
    assert str(found).isprintable()


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "1500", "retry-after": "9"}, 1.5),
        ({"retry-after-ms": "soon", "retry-after": "0.5"}, 0.5),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "-3"}, 0),
        ({"retry-after": "1e9"}, MAX_RETRY_AFTER),
        ({"retry-after": "nan"}, None),
        ({}, None),
    ],
)
def test_retry_after(headers, seconds):
    assert retry_after(headers) == seconds


def test_retry_after_as_a_date():
    moment = format_datetime(datetime.now(UTC) + timedelta(seconds=1000), usegmt=True)
    assert retry_after({"retry-after": moment}) == pytest.approx(1000, abs=100)
