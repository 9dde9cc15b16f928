"""The three clouds through their SDKs' own clients, with made-up credentials and every address on loopback."""

import base64
import hashlib
import hmac
import json
import os
import struct
import time
import zlib
from itertools import count
from urllib.parse import parse_qs, quote

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from orchestrator import InputError, run_council
from tests.loopback import Call, Error, Raw, render
from tests.replies import DECISION, good

SECRET = "made-up-secret-key"


@pytest.fixture(autouse=True)
def signed_out(monkeypatch, tmp_path):
    """Nothing of this machine's own sign-ins can be found, and no metadata address is asked."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "CLOUDSDK_", "CLOUD_ML_", "IDENTITY_", "MSI_", "IMDS_")):
            monkeypatch.delenv(name)
    for name in ("HOME", "CLOUDSDK_CONFIG", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential")


def as_json(data):
    return Raw(json.dumps(data), "application/json")


def answer(api, data):
    call = Call(api, "", {}, json.loads(data), 0, 0)
    return render(call, good(call))


async def council_on(model, **provider):
    config = {"pool": [model], "providers": {model.partition("/")[0]: provider}, "max_parallel": 1}
    return await run_council(DECISION, config=config)


async def test_azure_takes_a_key(lab, monkeypatch):
    seen = set()

    def serve(method, path, headers, data):
        seen.add((path, headers["api-key"], headers["authorization"]))
        return answer("openai", data)

    lab.other = serve
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", lab.url("anthropic") + "/openai/v1/")
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", SECRET)

    assert (await council_on("azure/my-gpt")).status == "complete"
    assert {each[:2] for each in seen} == {("/openai/deployments/my-gpt/chat/completions", SECRET)}
    assert {each[2] for each in seen} <= {None, f"Bearer {SECRET}"}


async def test_azure_signs_in_and_renews_its_token(lab, monkeypatch):
    issued, tokens = count(), []

    def serve(method, path, headers, data):
        if path == "/identity":
            token = {"access_token": f"token-{next(issued)}", "expires_on": int(time.time()) - 1}
            return as_json(token | {"resource": "https://cognitiveservices.azure.com", "token_type": "Bearer"})
        assert (path, headers["api-key"]) == ("/openai/deployments/my-gpt/chat/completions", None)
        tokens.append(headers["authorization"])
        return answer("openai", data)

    lab.other = serve
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", lab.url("anthropic"))
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential")
    monkeypatch.setenv("IDENTITY_ENDPOINT", lab.url("anthropic") + "/identity")
    monkeypatch.setenv("IDENTITY_HEADER", "made-up")

    assert (await council_on("azure/my-gpt")).status == "complete"
    assert tokens[0].startswith("Bearer token-")
    assert len(set(tokens)) == 6


def aws_frame(event):
    fields = {b":event-type": b"chunk", b":content-type": b"application/json", b":message-type": b"event"}
    head = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", 7, len(each)) + each for name, each in fields.items()
    )
    payload = json.dumps({"bytes": base64.b64encode(event).decode()}).encode()
    frame = struct.pack(">II", len(head) + len(payload) + 16, len(head))
    frame += struct.pack(">I", zlib.crc32(frame)) + head + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


def signer_of(path, headers, data):
    """The access key, if the request's Signature Version 4 holds."""
    parts = dict(part.split("=") for part in headers["authorization"].removeprefix("AWS4-HMAC-SHA256 ").split(", "))
    access_key, scope = parts["Credential"].split("/", 1)
    signed = "".join(f"{name}:{headers[name]}\n" for name in parts["SignedHeaders"].split(";"))
    request = "\n".join(["POST", quote(path), "", signed, parts["SignedHeaders"], hashlib.sha256(data).hexdigest()])
    key = f"AWS4{SECRET}".encode()
    digest = hashlib.sha256(request.encode()).hexdigest()
    for step in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{headers['x-amz-date']}\n{scope}\n{digest}"]:
        key = hmac.digest(key, step.encode(), "sha256")
    return access_key if key.hex() == parts["Signature"] and "/eu-west-1/bedrock/" in scope else None


async def test_bedrock_signs_each_request_with_credentials_that_it_renews(lab, monkeypatch):
    issued, signers = count(), []

    def serve(method, path, headers, data):
        if path == "/credentials":
            soon = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 120))
            keys = {"AccessKeyId": f"KEY{next(issued)}", "SecretAccessKey": SECRET}
            return as_json(keys | {"Token": "session", "Expiration": soon})
        assert path.replace("%3A", ":") == "/model/eu.anthropic.claude-x-v1:0/invoke-with-response-stream"
        signers.append(signer_of(path, headers, data))
        lines = answer("anthropic", json.dumps(json.loads(data) | {"stream": True})).body[0].splitlines()
        frames = [aws_frame(line[6:]) for line in lines if line.startswith(b"data: ")]
        return Raw(frames, "application/vnd.amazon.eventstream")

    lab.other = serve
    monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", lab.url("anthropic"))
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", lab.url("anthropic") + "/credentials")
    result = await council_on("bedrock/eu.anthropic.claude-x-v1:0", region="eu-west-1")

    assert (result.status, result.usage.input_tokens > 0) == ("complete", True)
    assert None not in signers
    assert len(set(signers)) == 6


async def test_vertex_signs_in_and_renews_its_token(lab, monkeypatch):
    issued, tokens = count(), []

    def serve(method, path, headers, data):
        if path == "/token":
            assert parse_qs(data.decode())["assertion"]
            return as_json({"access_token": f"token-{next(issued)}", "expires_in": 1})
        assert path == "/v1/projects/ours/locations/europe-west1/publishers/anthropic/models/claude-x:streamRawPredict"
        tokens.append(headers["authorization"])
        return answer("anthropic", data)

    lab.other = serve
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "client_email": "a@example.org", "private_key": key.decode()}
    account |= {"project_id": "ours", "token_uri": lab.url("anthropic") + "/token"}
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(lab.write("account.json", account)))
    monkeypatch.setenv("ANTHROPIC_VERTEX_BASE_URL", lab.url("openai"))

    assert (await council_on("vertex/claude-x", project="ours", region="europe-west1")).status == "complete"
    assert tokens[0].startswith("Bearer token-")
    assert len(set(tokens)) == 6


@pytest.mark.parametrize(
    ("model", "variable", "settings", "cure"),
    [
        ("azure/gpt", "AZURE_OPENAI_ENDPOINT", {}, "az login"),
        ("bedrock/claude", "ANTHROPIC_BEDROCK_BASE_URL", {"region": "us-east-2"}, "aws sso login"),
        ("vertex/claude", "ANTHROPIC_VERTEX_BASE_URL", {"project": "ours"}, "gcloud auth"),
    ],
)
async def test_a_missing_sign_in_names_its_cure(lab, monkeypatch, model, variable, settings, cure):
    lab.other = lambda *request: Error(400, "No request should come.")
    monkeypatch.setenv(variable, lab.url("anthropic"))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(lab.folder / "absent.json"))
    result = await council_on(model, **settings)
    assert (result.status, cure in result.error) == ("failed", True), result.error


async def test_a_cloud_is_not_reached_where_live_calls_are_off():
    with pytest.raises(InputError, match="COUNCIL_NO_LIVE_CALLS"):
        await council_on("bedrock/claude", region="us-east-1")
