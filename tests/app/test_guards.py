import sys
from contextlib import closing
from http.client import HTTPConnection

import pytest
from mosaics import noise, write_mosaic

from agriseg.app.guards import MAX_UPLOAD_BYTES
from agriseg.app.server import _listen
from agriseg.app.workspace import Workspace
from agriseg.errors import InputError

FOREIGN = "elsewhere.invalid"
WEBSOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg==",
}


def ask(server, path="/", headers=(), method="GET"):
    """Whatever the headers say, the request goes to the test's own server."""
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=120)) as connection:
        connection.request(method, path, headers=dict(headers))
        response = connection.getresponse()
        response.text = b"" if response.status == 101 else response.read()
        return response


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.symlink_to(target)
    except OSError:
        pytest.skip("links cannot be made here")


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "farm").mkdir()
    (tmp_path / "farm-private").mkdir()
    (tmp_path / "farm-private" / "secret.tif").write_text("secret")
    return Workspace(tmp_path / "farm")


def test_it_listens_on_loopback_only():
    with _listen(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


def test_a_taken_port_and_a_missing_folder_each_get_one_message(cli, server, tmp_path):
    status, _, errors = cli("app", tmp_path, "--port", server.port, "--no-browser")
    assert (status, "in use" in errors) == (2, True)
    status, _, errors = cli("app", tmp_path / "missing", "--no-browser")
    assert (status, "not a folder" in errors) == (2, True)


def test_without_its_extra_the_app_says_what_to_install(cli, monkeypatch):
    monkeypatch.delitem(sys.modules, "agriseg.app.server")
    monkeypatch.setitem(sys.modules, "nicegui", None)
    status, _, errors = cli("app", "--no-browser")
    assert (status, 'pip install ".[app]"' in errors) == (2, True)


def test_only_its_own_names_are_answered(server):
    assert ask(server, headers={"Host": f"localhost:{server.port}"}).status == 200
    for host in (FOREIGN, f"{FOREIGN}:{server.port}", f"localhost.{FOREIGN}:{server.port}", "localhost"):
        assert ask(server, headers={"Host": host}).status == 403


@pytest.mark.parametrize("origin", [f"http://{FOREIGN}", "null", "http://127.0.0.1:1"])
def test_a_foreign_origin_is_refused_on_pages_and_sockets(server, origin):
    socket = "/_nicegui_ws/socket.io/?EIO=4&transport="
    assert ask(server, headers={"Origin": origin}).status == 403
    assert ask(server, f"{socket}polling", {"Origin": origin}).status == 403
    assert ask(server, f"{socket}websocket", WEBSOCKET | {"Origin": origin}).status == 403
    assert ask(server, f"{socket}websocket", WEBSOCKET | {"Origin": server.url}).status == 101


def test_another_site_may_link_to_the_app_but_not_embed_it(server):
    assert ask(server, headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}).status == 403
    linked = ask(server, headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert linked.status == 200
    assert "default-src 'self'" in linked.headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in linked.headers["Content-Security-Policy"]


def test_an_oversized_upload_is_refused_before_it_is_sent(server):
    path = "/_nicegui/client/any/upload/1"
    assert ask(server, path, {"Content-Length": str(2 * MAX_UPLOAD_BYTES)}, "POST").status == 413
    assert ask(server, path, {"Transfer-Encoding": "chunked"}, "POST").status == 411


def test_only_results_are_served_and_their_pages_are_sandboxed(server, tmp_path):
    (server.folder / "own.txt").write_text("secret")
    (tmp_path / "outside.txt").write_text("secret")
    results = server.folder / "agriseg-results" / "served"
    link(results / "link.txt", tmp_path / "outside.txt")
    (results / "page.html").write_text("<p>")
    assert ask(server, "/results/served/page.html").headers["Content-Security-Policy"].startswith("sandbox")
    for name in (
        "../own.txt",
        "%2e%2e/own.txt",
        "served/link.txt",
        f"{tmp_path.as_posix()}/outside.txt",
        "%00",
    ):
        assert ask(server, f"/results/{name}").status == 403


def test_a_mosaic_outside_the_folder_gives_no_page_and_no_tile(server, tmp_path):
    outside = write_mosaic(tmp_path / "outside.tif", noise(3), ("red", "green", "blue"))
    link(server.folder / "linked.tif", outside)
    for name in (outside.as_posix(), f"../{tmp_path.name}/outside.tif", "linked.tif"):
        assert b"lies outside the folder" in ask(server, f"/field?mosaic={name}").text
        assert ask(server, f"/field/tiles/0/0/0?view=True+colour&mosaic={name}").status == 400


@pytest.mark.parametrize("name", ["..", "../farm-private/secret.tif", "a/../../farm-private", "a\0b"])
def test_names_cannot_leave_the_folder(workspace, name):
    with pytest.raises(InputError, match="outside"):
        workspace.path(name)


def test_links_that_leave_the_folder_are_neither_listed_nor_read(workspace):
    private, root = workspace.root.with_name("farm-private"), workspace.root
    link(root / "away", private)
    link(root / "photos" / "deep" / "a.jpg", private / "secret.tif")
    link(root / "field.tif.ovr", private / "secret.tif")
    (root / "field.tif").touch()
    (root / "other.tif").touch()
    link(root / "alias.tif", root / "other.tif")
    listed = [path.name for path in workspace.entries(".", {".tif", ".ovr"})]
    assert listed == ["photos", "alias.tif", "field.tif", "other.tif"]
    assert workspace.input("alias.tif").exists()
    for name in ("away/secret.tif", "photos", "field.tif"):
        with pytest.raises(InputError, match="outside"):
            workspace.input(name)


def test_results_are_not_written_through_a_link(workspace):
    link(workspace.root / "agriseg-results", workspace.root.with_name("farm-private"))
    with pytest.raises(InputError, match="outside"):
        workspace.result("fields", "new.json")
