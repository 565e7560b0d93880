"""Certificates and proxies, with servers of the tests' own on loopback."""

import shutil
import ssl
import subprocess
from functools import partial
from pathlib import Path

import pytest
from aiohttp import web
from hosted_runs import CALLS, command
from model_server import ModelServer

from llm_hiring.models.routes import Route

SOCKS = "socks://name:secret@127.0.0.1:1080"


@pytest.fixture(autouse=True)
def _no_proxies(monkeypatch):
    for scheme in ("http", "https", "all", "no"):
        monkeypatch.delenv(f"{scheme}_proxy", raising=False)
        monkeypatch.delenv(f"{scheme.upper()}_PROXY", raising=False)


@pytest.fixture
def remote(monkeypatch):
    """The loopback server is taken for one on another machine."""
    monkeypatch.setattr(Route, "loopback", False)


@pytest.mark.skipif(not shutil.which("openssl"), reason="makes its certificate with openssl")
def test_a_loopback_server_is_trusted_through_ssl_cert_file(llmhire, monkeypatch):
    make = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    )
    subprocess.run(make.split(), check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain("cert.pem", "key.pem")
    monkeypatch.setattr(web, "TCPSite", partial(web.TCPSite, ssl_context=context))
    with ModelServer() as server:
        server.url = server.url.replace("http:", "https:")
        assert "certificate" in llmhire(*command(server, out="untrusted"), status=3).stderr
        monkeypatch.setenv("SSL_CERT_FILE", "absent.pem")
        assert "SSL_CERT_FILE" in llmhire(*command(server), status=2).stderr
        monkeypatch.setenv("SSL_CERT_FILE", "cert.pem")
        llmhire(*command(server))
    assert len(server.requests) == CALLS


@pytest.mark.parametrize("proxy", [SOCKS, "socks5h://127.0.0.1:1080", "http://127.0.0.1:port"])
def test_a_proxy_that_cannot_be_used_is_named(llmhire, server, remote, monkeypatch, proxy):
    monkeypatch.setenv("ALL_PROXY", proxy)
    message = llmhire(*command(server, yes=True), status=2).stderr
    assert "ALL_PROXY" in message
    assert "secret" not in message
    assert not server.requests
    assert not Path("run").exists()


def test_a_loopback_server_needs_no_proxy(llmhire, server, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", SOCKS)
    llmhire(*command(server))
    assert len(server.requests) == CALLS


@pytest.mark.parametrize("others", [SOCKS, ""])
def test_a_socks_proxy_that_does_not_apply_is_no_matter(
    llmhire, server, remote, monkeypatch, others
):
    monkeypatch.setenv("ALL_PROXY", others)
    with ModelServer() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.removesuffix("/v1"))
        llmhire(*command(server, yes=True))
        assert (len(proxy.requests), len(server.requests)) == (CALLS, 0)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        llmhire(*command(server, out="direct", yes=True, cache=False))
        assert (len(proxy.requests), len(server.requests)) == (CALLS, CALLS)
