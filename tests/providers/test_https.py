"""TLS, with a certificate made for the test."""

import ssl
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from orchestrator.engine.calls.provider import Endpoint, ProviderError
from orchestrator.errors import InputError
from tests.loopback import Loopback
from tests.providers.test_adapters import ADAPTERS, REQUEST

pytestmark = pytest.mark.parametrize("api", ADAPTERS)


@pytest.fixture
def server(tmp_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=loopback")
    now, day = datetime.now(UTC), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    (tmp_path / "certificate.pem").write_bytes(certificate.public_bytes(Encoding.PEM))
    (tmp_path / "key.pem").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "certificate.pem", tmp_path / "key.pem")
    with Loopback(lambda call: "fine", tls=tls) as server:
        yield server


async def ask(api, server):
    async with aclosing(ADAPTERS[api](Endpoint(name="test", base_url=server.url(api)))) as provider:
        return await provider.complete(REQUEST)


async def test_a_server_is_refused_until_its_certificate_is_named(api, server, tmp_path, monkeypatch):
    with pytest.raises(ProviderError, match="SSL_CERT_FILE") as caught:
        await ask(api, server)
    assert (caught.value.fault, caught.value.maybe_billed, server.calls) == ("rejected", False, [])
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate.pem"))
    assert (await ask(api, server)).text == "fine"


@pytest.mark.parametrize("name", ["missing.pem", "key.pem"])
async def test_a_file_without_certificates_is_an_input_error(api, server, tmp_path, monkeypatch, name):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / name))
    with pytest.raises(InputError, match=f"SSL_CERT_FILE.*{name}"):
        await ask(api, server)
