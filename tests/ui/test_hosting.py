"""The cap on all visitors' memory, and clearing up after them."""

import gc
import shutil
import socket
import threading
import weakref
from pathlib import Path

import numpy as np
import psutil
import pytest

from augscope import Recipe, Sample
from augscope.core import limits, memory
from augscope.core.cache import ByteCache
from augscope.core.errors import MemoryFull
from augscope.core.memory import MemoryCap, room_for
from augscope.ui.runtime.channel import send_without_delay
from augscope.ui.session import own_files
from tests.formats.making import JPEG, PIXELS, coco, encoded, zipped
from tests.ui import driving as ui
from tests.ui.test_uploads import give, state  # noqa: F401

MIB = 2**20


def test_caches_give_way_before_work_is_refused(monkeypatch):
    cache = ByteCache(100 * MIB)
    for key in range(6):
        cache.get(key, lambda: np.empty(10 * MIB, np.uint8))
    monkeypatch.setattr(memory, "cap", MemoryCap(100 * MIB, lambda: 30 * MIB + cache.used, [cache]))
    with room_for(20 * MIB, "This"):
        assert cache.used // (10 * MIB) == 4
        with pytest.raises(MemoryFull, match=r"That needs about 60 MiB .* 50 MiB to spare of the 100 MiB"):
            room_for(60 * MIB, "That").__enter__()


def test_a_cache_keeps_what_is_in_use_elsewhere():
    cache = ByteCache(MIB)
    held = cache.get("held", lambda: np.empty(1000, np.uint8))
    cache.get("text", lambda: "x" * 5000)
    assert (cache.shed(MIB) // 1000, cache.get("held", list) is held) == (5, True)


@pytest.mark.parametrize("path", ["grid-mask", "crop", "paste", "mask-pixel", "warp"])
def test_a_draw_is_freed_as_soon_as_the_next_is_shown(path):
    """Reference cycles would keep each draw's pixels until the collector happens to run."""
    app = ui.open_page(path, {"tab.open": "Code"})
    gc.disable()
    try:
        ui.slide(app, {"at": {"draw": 1}})
        image = weakref.ref(ui.in_view(app).work.trace.result.image)
        ui.slide(app, {"at": {"draw": 2}})
        assert image() is None
    finally:
        gc.enable()


def test_new_data_is_refused_while_there_is_still_room_to_work(monkeypatch):
    monkeypatch.setattr(memory, "cap", MemoryCap(100 * MIB, lambda: 70 * MIB))
    with pytest.raises(MemoryFull, match="has 5 MiB to spare"):
        room_for(10 * MIB, "An upload", is_new_data=True).__enter__()
    with room_for(30 * MIB, "A draw"):
        pass


def test_work_waits_for_other_work_to_end(monkeypatch):
    monkeypatch.setattr(memory, "cap", MemoryCap(100, lambda: 0))
    order = []

    def second():
        with room_for(60, "The second"):
            order.append(2)

    with room_for(60, "The first"):
        (thread := threading.Thread(target=second)).start()
        thread.join(0.1)
        order.append(1)
    thread.join()
    assert order == [1, 2]


def test_at_the_cap_a_page_says_so_and_goes_on_once_there_is_room(monkeypatch):
    used = [0]
    monkeypatch.setattr(memory, "cap", MemoryCap(100 * MIB, lambda: used[0]))
    app = ui.open_page("paste", {"paste_view.mode": "mosaic", "mosaic.size": "9000", "tab.open": "Code"})
    assert ui.alerts(app)[0].startswith("This draw needs about")
    assert ui.alerts(ui.edit(app, "mosaic", size=300)) == []
    used[0] = 90 * MIB
    ui.upload(app, ("large.png", encoded(np.zeros((2000, 2000, 3), np.uint8))))
    assert any("large.png needs about 22 MiB" in text for text in ui.alerts(app))
    used[0] = 0
    ui.upload(app, ("large.png", encoded(np.zeros((2000, 2000, 3), np.uint8))))
    assert (ui.alerts(app), ui.in_view(app).work.sample.name) == ([], "large.png")


@pytest.mark.parametrize(
    "steps",
    [
        [{"op": "yolo_mosaic", "size": 1500}, {"op": "letterbox", "size": 64}],
        [{"op": "resize", "size": 1500}, {"op": "mosaic", "size": 64}],
    ],
)
def test_canvases_and_partners_on_the_way_count_towards_a_draw(monkeypatch, steps):
    monkeypatch.setattr(memory, "cap", MemoryCap(30 * MIB, lambda: 0))
    samples = [Sample(name, PIXELS) for name in "abcd"]
    with pytest.raises(MemoryFull, match="This draw needs"):
        Recipe(steps=steps)(samples[0], dataset=samples)


@pytest.mark.parametrize("way", ["clear", "make room"])
def test_a_zip_is_closed_before_it_is_deleted(state, monkeypatch, way):  # noqa: F811
    """Windows refuses to delete a file that is open."""
    content, remove, held = zipped({"a.jpg": JPEG, "a.json": coco("a.jpg")}), shutil.rmtree, []

    def removing(path, **options):
        held.append([file.path for file in psutil.Process().open_files() if Path(file.path).is_relative_to(path)])
        remove(path, **options)

    monkeypatch.setattr(shutil, "rmtree", removing)
    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", len(content) + 1)
    give({"set.zip": content})
    dataset, path = state.uploads.dataset, state.uploads.value[0].path
    assert dataset[0].image.size
    if way == "clear":
        own_files.clear()
    else:
        own_files.remove(state.uploads.value[0])
        give({"b.jpg": JPEG})
    assert (held, path.exists()) == ([[]], False)


def test_the_servers_connections_send_without_delay():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        send_without_delay()
        with socket.create_connection(listening.getsockname()), listening.accept()[0] as accepted:
            assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
