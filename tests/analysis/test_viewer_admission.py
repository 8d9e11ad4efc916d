"""The replay viewer answers only the browser that holds its link."""

import os
import re
import shutil
import threading
from functools import partial
from http.client import HTTPConnection
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest
from helpers import ROOT, free_port, wait_for

pytestmark = pytest.mark.slow

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}
REACHED = """async host => {
    const socket = path => new Promise(done => {
        const opening = new WebSocket(`ws://${host}${path}`);
        opening.onopen = () => done(path);
        opening.onerror = () => done(null);
    });
    const model = fetch(`http://${host}/model`).then(got => got.ok && "/model", () => null);
    return (await Promise.all([...["/state", "/ui", "/drop"].map(socket), model])).filter(Boolean);
}"""


@pytest.fixture
def opened(start, tmp_path):
    """The viewer's port, and what it told the user's browser to open."""
    run = shutil.copytree(ROOT / "tests/fixtures/format-1/simulated-run", "run")
    browser, told, port = tmp_path / "browser", tmp_path / "told", free_port()
    browser.write_text(f'#!/bin/sh\necho "$1" > {told}\n')
    browser.chmod(0o700)
    desktop = {"DISPLAY": ":none", "BROWSER": str(browser), "HOME": str(tmp_path)}
    start("replay", run, "--port", port, env=os.environ | desktop)
    return port, wait_for(lambda: told.exists() and told.read_text().strip())


def get(port, path, **headers):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    connection.close()
    return response


def test_whoever_lacks_the_link_gets_nothing(opened):
    port, address = opened
    for path in ("/", "/index.html", "/model", "/?token=", "/?token=" + "0" * 32):
        assert get(port, path).status == 403
    for path in ("/state", "/ui", "/drop"):
        assert get(port, path, Origin=f"http://127.0.0.1:{port}", **UPGRADE).status == 403

    page = Path(url2pathname(urlsplit(address).path))
    assert "token" not in address and page.parent.stat().st_mode & 0o077 == 0
    link = re.search(r"/\?token=\w+", page.read_text())[0]
    cookie = get(port, link).headers["Set-Cookie"].partition(";")[0]
    assert get(port, "/model", Cookie=cookie, Host="localhost:9000").status == 200  # a tunnel
    assert get(port, "/state", Cookie=cookie, **UPGRADE).status == 101
    for host in ("elsewhere.test", f"localhost.elsewhere.test:{port}"):
        assert get(port, link, Cookie=cookie, Host=host).status == 403
    assert get(port, "/model", Cookie=cookie[:-1] + "é").status == 403


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_page_of_another_origin_gets_nothing_in_the_users_own_browser(opened, tmp_path):
    from playwright.sync_api import sync_playwright

    port, address = opened
    host, files = f"127.0.0.1:{port}", partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as other, sync_playwright() as playwright:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        context = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_context()
        context.route("**/*.wasm", lambda route: route.abort())  # drawing is slow, and not needed
        page = context.new_page()
        page.goto(address, wait_until="commit")
        page.wait_for_url(f"http://{host}/*", wait_until="domcontentloaded")
        assert page.evaluate(REACHED, host) == ["/state", "/ui", "/drop", "/model"]
        for name in ("127.0.0.1", "localhost"):
            page.goto(f"http://{name}:{other.server_port}/")
            assert page.evaluate(REACHED, host) == []
        other.shutdown()
