import hashlib
import tarfile
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from fieldmarks.errors import FieldmarksError
from fieldmarks.images import Dataset, download_dataset, open_collection


@pytest.fixture
def publish(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()

    def publish(*names):
        with tarfile.open(tmp_path / "set.tgz", "w:gz") as tar:
            for name in names:
                tar.addfile(tarfile.TarInfo(name))
        data = (tmp_path / "set.tgz").read_bytes()
        url = f"http://127.0.0.1:{server.server_port}/set.tgz"
        return Dataset("Set", url, hashlib.md5(data).hexdigest(), len(data), "")

    yield publish
    server.shutdown()
    server.server_close()


def test_a_data_set_downloads_once(publish, tmp_path):
    dataset, calls = publish("set/train/cat/a.jpg", "set/val/dog/b.jpg"), []
    folder = download_dataset(dataset, tmp_path / "data", progress=lambda *call: calls.append(call))
    assert list(open_collection(folder).classes) == ["cat", "dog"]
    assert calls[-1] == (dataset.size, dataset.size)
    (tmp_path / "set.tgz").unlink()
    assert download_dataset(dataset, tmp_path / "data", progress=print) == folder


def test_a_failed_download_leaves_nothing(publish, tmp_path):
    dataset = publish("a.jpg", "../../../out.jpg")
    for broken, message in [
        (replace(dataset, checksum="0" * 32), "checksum"),
        (replace(dataset, url=f"{dataset.url}.gone"), "404"),
        (dataset, "outside"),
    ]:
        with pytest.raises(FieldmarksError, match=message):
            download_dataset(broken, tmp_path / "data", progress=print)
        assert not list((tmp_path / "data").iterdir())


def test_it_needs_none_of_the_filters_that_python_3_11_2_lacks(publish, tmp_path, monkeypatch):
    for name in ("extract", "extractall"):
        monkeypatch.delattr(tarfile.TarFile, name)
    folder = download_dataset(publish("set/cat/a.jpg"), tmp_path / "data", progress=print)
    assert (folder / "set/cat/a.jpg").is_file()


def test_progress_can_cancel(publish, tmp_path):
    def cancel(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        download_dataset(publish("a.jpg"), tmp_path / "data", progress=cancel)
    assert not list((tmp_path / "data").iterdir())
