"""A hub on the loopback that gives one answer to everything, and a cache to go with it."""

import contextlib
import http.server
import shutil
import threading

import huggingface_hub.constants
import huggingface_hub.hf_api
import pytest

PAGE = b"<!DOCTYPE html><html>Log in to this network.</html>"


@contextlib.contextmanager
def answering(cache, status, code=""):
    """Yields the paths that are asked for."""
    asked = []

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_response(status)
            self.send_header("X-Error-Code", code)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(PAGE)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(PAGE)

    with (
        http.server.HTTPServer(("127.0.0.1", 0), Hub) as hub,
        pytest.MonkeyPatch.context() as patch,
    ):
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{hub.server_port}"
        settings = {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(cache),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }
        for name, value in settings.items():
            patch.setattr(huggingface_hub.constants, name, value)
        patch.setattr(huggingface_hub.hf_api.api, "endpoint", address)
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setattr("time.sleep", lambda seconds: None)
        try:
            yield asked
        finally:
            hub.shutdown()


def put_in_cache(folder, cache, name, commit="a" * 40):
    model = cache / f"models--{name.replace('/', '--')}"
    shutil.copytree(folder, model / "snapshots" / commit)
    (model / "refs").mkdir()
    (model / "refs" / "main").write_text(commit)
