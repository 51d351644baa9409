"""Every address here, GDAL's own defaults included, is a server on loopback that the test starts."""

import hashlib
import os
import re
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import rasterio.shutil
from batches import field, field_model, written
from mosaics import write_mosaic

from agriseg import InputError, map_field
from agriseg.imagery.gdal import block_cache
from agriseg.imagery.lattice import lattice_values
from agriseg.imagery.open import open_imagery
from agriseg.imagery.pixels import Window, tile
from agriseg.imagery.url import locate

SECRET = "hush0123"
SIGNED = f"?X-Amz-Signature={SECRET}&X-Amz-Expires=60"
needs_versions = pytest.mark.skipif(
    sys.platform == "win32", reason="a server's files are always mapped again"
)


class Bucket(BaseHTTPRequestHandler):
    """Serves ranges of `server.files`, and notes each request."""

    def do_GET(self):
        self.server.requests.append(self)
        content = self.server.files.get(self.path.partition("?")[0])
        if content is None:
            return self.send_error(403)
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        part = content[int(asked[1]) : int(asked[2]) + 1] if asked else content
        self.send_response(206 if asked else 200)
        if asked:
            self.send_header(
                "Content-Range", f"bytes {asked[1]}-{int(asked[1]) + len(part) - 1}/{len(content)}"
            )
        if self.server.has_versions:
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        if self.command == "GET":
            self.server.sent += len(part)
            with suppress(ConnectionError):  # GDAL hangs up once it has seen enough.
                self.wfile.write(part)
        return None

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        server.files, server.requests, server.sent, server.has_versions = {}, [], 0, True
        server.host = f"127.0.0.1:{server.server_port}"
        for name in [name for name in os.environ if re.match(r"(?i)aws_|.*_proxy$", name)]:
            monkeypatch.delenv(name)
        settings = {
            "AWS_S3_ENDPOINT": server.host,
            "AWS_HTTPS": "NO",
            "AWS_VIRTUAL_HOSTING": "FALSE",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_EC2_METADATA_DISABLED": "true",
            "CPL_AWS_EC2_API_ROOT_URL": f"http://{server.host}/metadata",
        }
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(tmp_path)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return field_model(tmp_path_factory.mktemp("model") / "m.agriseg")


def cog(*size, **options):
    rasterio.shutil.copy(field(Path("plain.tif"), *size, **options), "a.tif", driver="COG", compress="none")
    return Path("a.tif").read_bytes()


@pytest.mark.parametrize("address", ["s3://farm/a.tif", "http://me:" + SECRET + "@{}/farm/a.tif" + SIGNED])
def test_a_url_gives_the_files_map_and_keeps_its_secrets(server, model, cli, address):
    server.files["/farm/a.tif"] = cog(300, 400)
    cli("map", "a.tif", "-o", "local", "-m", model)
    status, *shown = cli("map", address.format(server.host), "-o", "out", "-m", model)
    remote, local = written(Path("out")), written(Path("local"))
    assert status == 0
    assert all(remote[name] == local[name] for name in ("a/classes.tif", "a/patches.gpkg", "a/report.html"))
    assert SECRET not in str([shown, remote])
    assert {request.path.partition("?")[0] for request in server.requests} == {"/farm/a.tif"}
    assert all("Authorization" in request.headers for request in server.requests)


def test_only_the_window_is_fetched(server):
    server.files["/a.tif"] = content = cog(1100, 1600)
    imagery = open_imagery(locate(f"http://{server.host}/a.tif"))
    assert imagery.read(Window(600, 600, 50, 50), ["nir"]).valid.all()
    imagery.close()
    assert server.sent < len(content) / 5


def test_what_was_sampled_is_not_downloaded_again(server):
    layout = {"tiled": True, "blockxsize": 512, "blockysize": 512, "nodata": 0}
    path = write_mosaic(Path("a.tif"), np.ones((3, 4608, 4608), np.uint8), ("red", "green", "blue"), **layout)
    server.files["/a.tif"] = content = path.read_bytes()
    imagery = open_imagery(locate(f"http://{server.host}/a.tif"))
    with block_cache(imagery.cache_bytes):
        lattice_values(imagery, imagery.bands)
        for window in tile(imagery.height, imagery.width, 1536):
            imagery.read(window, imagery.bands)
    imagery.close()
    assert server.sent < 1.1 * len(content)


@needs_versions
@pytest.mark.parametrize("address", ["s3://farm/a.tif", "http://{}/farm/a.tif?X-Amz-Signature={}"])
def test_a_url_is_skipped_until_its_file_changes_however_it_is_signed(server, model, address):
    batches = []
    for signature, seed in [(1, 0), (2, 0), (2, 1)]:
        server.files["/farm/a.tif"] = cog(seed=seed)
        batches.append(map_field(address.format(server.host, signature), "out", model=model))
    assert [batch.skipped for batch in batches] == [0, 1, 0]
    assert batches[2].results[0].classes == map_field("a.tif", "local", model=model).results[0].classes


def test_a_server_that_gives_no_version_is_always_read_again(server, model):
    server.files["/a.tif"], server.has_versions = cog(), False
    assert [map_field(f"http://{server.host}/a.tif", "out", model=model).skipped for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("key", ["id", "token", "sku"])
def test_files_that_differ_only_in_their_query_are_different_inputs(server, model, key):
    server.files["/get"] = cog()
    first, second = (f"http://{server.host}/get?{key}={number}" for number in (1, 2))
    map_field(first, "out", model=model)
    with pytest.raises(InputError, match="was not made from this file"):
        map_field(second, "out", model=model)
    with pytest.raises(InputError, match="also named"):
        map_field([first, second], "both", model=model)


def test_results_mirror_the_paths_and_stay_inside_the_output(server, model):
    names = ["may/odm.tif", "june/odm.tif", "%2e%2e/%2e%2e/odm%20x.tif"]
    server.files = dict.fromkeys([f"/{name}" for name in names], cog())
    batch = map_field([f"http://{server.host}/{name}" for name in names], "out", model=model)
    assert [each.folder.as_posix() for each in batch.results[:2]] == ["out/may/odm", "out/june/odm"]
    assert ".." not in locate(f"http://{server.host}/{names[2]}").place.parts


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: None, "the server answers 403"),
        (lambda: b"<html>Please sign in</html>", "no whole GeoTIFF"),
        (lambda: cog(600, 600)[:900_000], "no whole GeoTIFF"),
        (lambda: field(Path("b.tif"), crs=None).read_bytes(), "not a georeferenced COG"),
    ],
)
def test_a_url_that_cannot_be_read_gets_one_message_without_its_secrets(server, model, cli, content, message):
    server.files["/a.tif"] = content()
    status, _, error = cli("map", f"http://{server.host}/a.tif{SIGNED}", "-o", "out", "-m", model)
    assert (status, error.count("\n"), SECRET in error, Path("out").exists()) == (2, 1, False, False)
    assert f"http://{server.host}/a.tif: " in error
    assert message in error


@pytest.mark.parametrize(
    "arguments",
    [
        ["measure", "http://{}/a.jpg" + SIGNED],
        ["growth", "http://{}/leaves.csv" + SIGNED],
        ["map", "a.tif", "--zones", "http://{}/plots.geojson" + SIGNED],
        ["map", "a.tif", "-m", "http://{}/m.agriseg" + SIGNED],
        ["inspect", "http://{}/a.tif" + SIGNED],
        ["inspect", ".", "--labels", "http://{}/a.tif" + SIGNED],
        ["map", "--band", "http://{}/a.tif" + SIGNED],
        ["map", "ftp://{}/a.tif" + SIGNED],
        ["map", "http://{}/farm/" + SIGNED],
        ["map", f"s3://key:{SECRET}@farm/a.tif"],
        ["map", f"s3://key:{SECRET}/more@farm/a.tif"],
    ],
)
def test_a_url_in_the_wrong_place_is_refused_without_its_secrets(server, cli, arguments):
    status, _, error = cli(*(each.format(server.host) for each in arguments), "-o", "out")
    assert (status, SECRET in error, server.requests) == (2, False, [])


def test_no_file_can_send_us_to_a_server(server, model):
    pointer = (
        '<VRTDataset rasterXSize="120" rasterYSize="90"><VRTRasterBand dataType="Byte" band="1">'
        f"<SimpleSource><SourceFilename>/vsicurl/http://{server.host}/other.tif</SourceFilename>"
        "</SimpleSource></VRTRasterBand></VRTDataset>"
    )
    field(Path("masked.tif"))
    for name in ("pointer.tif", "masked.tif.msk"):
        Path(name).write_text(pointer)
    batch = map_field([".", f"/vsicurl/http://{server.host}/other.tif"], "out", model=model)
    assert (len(batch.failures), server.requests) == (3, [])
    server.files["/pointer.tif"] = pointer.encode()
    with pytest.raises(InputError, match="no whole GeoTIFF"):
        map_field(f"http://{server.host}/pointer.tif", "out", model=model)
    assert {request.path for request in server.requests} == {"/pointer.tif"}
