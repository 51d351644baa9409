import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FETCH = """
import huggingface_hub.constants  # As timm does, before any of our code runs.
from agriseg.networks.hub import fetched
print(fetched("timm/some", "model.safetensors").read_bytes())
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.path, self.headers["User-Agent"]))
        self.send_response(200)
        for name, value in {"X-Repo-Commit": "a" * 40, "ETag": "b" * 40, "Content-Length": "7"}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"weights")

    def log_message(self, *_):
        pass


def test_only_the_weights_are_asked_for_and_only_once(tmp_path):
    def requests_of_a_process():
        hub.requests = []
        environment = {name: x for name, x in os.environ.items() if not name.startswith("HF_")}
        environment |= {"HF_HOME": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}
        environment |= {"no_proxy": "127.0.0.1", "NO_PROXY": "127.0.0.1"}
        assert b"weights" in subprocess.check_output([sys.executable, "-c", FETCH], env=environment)
        return hub.requests

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        first, second = requests_of_a_process(), requests_of_a_process()
        hub.shutdown()
    assert {path for path, _ in first} == {"/timm/some/resolve/main/model.safetensors"}
    assert not any("torch" in agent for _, agent in first)
    assert second == []
