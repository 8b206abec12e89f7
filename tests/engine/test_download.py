"""Fetching the toolchain, from servers on this machine alone."""

import io
import json
import socket
import tarfile
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from rattler import Channel, Subdir

from stanreg._engine import toolchain

INSTALL = (
    "import stanreg._engine.toolchain as t; t.STALL_SECONDS = {}; print(t._install(None).version)"
)


@pytest.fixture
def offline(machine):
    """A machine whose only way out is a proxy that never answers."""
    machine.use_no_toolchain()
    ignored = ("_proxy", "xdg_config_home", "stanreg_no_download")
    machine.env = {k: v for k, v in machine.env.items() if not k.lower().endswith(ignored)}
    with socket.create_server(("127.0.0.1", 0)) as silent:
        proxy = f"http://127.0.0.1:{silent.getsockname()[1]}"
        machine.env |= {"HTTPS_PROXY": proxy, "HTTP_PROXY": proxy, "NO_PROXY": "127.0.0.1"}
        yield machine


@pytest.fixture
def mirror(tmp_path):
    """The address of a channel that holds a stand-in for CmdStan."""
    channel, subdir = tmp_path / "channel", str(Subdir.current())
    record = {"name": "cmdstan", "version": toolchain.MANAGED, "build": "0", "build_number": 0}
    record |= {"depends": [], "subdir": subdir}
    files = {
        "bin/cmdstan/makefile": f"CMDSTAN_VERSION := {toolchain.MANAGED}.7",
        "bin/cmdstan/bin/stanc": "",
    }
    files |= {"info/files": "\n".join(files), "info/index.json": json.dumps(record)}
    name = f"cmdstan-{toolchain.MANAGED}-0.tar.bz2"
    for folder, packages in {"noarch": {}, subdir: {name: record}}.items():
        (channel / folder).mkdir(parents=True)
        index = {"info": {"subdir": folder}, "packages": packages}
        (channel / folder / "repodata.json").write_text(json.dumps(index))
    with tarfile.open(channel / subdir / name, "w:bz2") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(path)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    handler = partial(SimpleHTTPRequestHandler, directory=channel)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_a_proxy_that_never_answers_is_given_up(offline):
    error = offline.run(INSTALL.format(2))[1]
    assert "nothing was kept: nothing arrived for 2 seconds" in error
    assert [path for path in offline.cache.iterdir() if path.suffix != ".lock"] == []


def test_the_users_mirror_is_used(offline, mirror):
    (folder := offline.work / ".config" / "rattler").mkdir(parents=True)
    setting = f'[mirrors]\n"{Channel("conda-forge").base_url}" = ["{mirror}"]\n'
    (folder / "config.toml").write_text(setting)
    output, notices = offline.run(INSTALL.format(60))
    assert output == f"({toolchain.MANAGED.replace('.', ', ')}, 7)\n", notices


def test_a_slow_download_goes_on_while_bytes_arrive(tmp_path, monkeypatch):
    monkeypatch.setattr(toolchain, "STALL_SECONDS", 0.01)
    watch = toolchain._while_growing(tmp_path, lambda: None)
    for size in range(1, 5):
        (tmp_path / "part").write_bytes(bytes(size))
        time.sleep(0.02)
        watch()
    time.sleep(0.02)
    with pytest.raises(TimeoutError):
        watch()
