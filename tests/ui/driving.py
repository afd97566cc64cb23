"""Drives the app under AppTest, which runs no JavaScript: events are sent as the scripts would send them."""

import base64
import io
import json
from concurrent.futures import wait
from urllib.parse import parse_qsl

import numpy as np
from PIL import Image
from streamlit import config
from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

from augscope.launch.served import APP_FOLDER
from augscope.ui.runtime.channel import call
from augscope.ui.session.screen import on_screen
from augscope.ui.session.visit import acting_for

# AppTest.from_file draws nothing for a file that ends in st.App.
_SCRIPT = f"import runpy; runpy.run_path({str(APP_FOLDER / 'app.py')!r})['main']()"


def open_page(path, link=None):
    """Come to a page, such as "grid-mask", as a new visitor. `link` has the parts of the query string."""
    config.set_option("client.showErrorDetails", "full")
    app = AppTest.from_string(_SCRIPT, default_timeout=120)
    app.query_params.update(link or {})
    return go_to(app, path)


def go_to(app, path):
    app._page_hash = calc_hash(path or "home")  # switch_page knows the pages only after a first run
    return run(app)


def run(app):
    """Run the page, which must not end in a traceback."""
    app.run()
    assert not app.exception, "\n".join([app.exception[0].message, *app.exception[0].stack_trace])
    return app


def finish_jobs(app):
    """Wait for background work, and run the page until it starts no more."""
    while True:
        jobs = list(app.session_state["visit"].jobs.values())
        wait([job.future for job in jobs if job.wanted.is_set() and not job.cancelled], 120)
        if list(run(app).session_state["visit"].jobs.values()) == jobs:
            return app


def _component(app, key):
    found = [element.proto for element in app.get("bidi_component") if element.proto.id.endswith(f"-{key}")]
    assert len(found) == 1, (key, alerts(app))
    return found[0]


def shown(app, key="viewer"):
    """Return the data that the component of that key was last given."""
    return json.loads(_component(app, key).json)


def _events(app, to, **event):
    return [{"number": app.session_state["visit"].received + 1, "to": to, **event}]


def send(app, to, **event):
    """Send an event with a rerun. As on a real server, it is delivered before the page runs."""
    call(shown(app, "page")["address"], {"events": _events(app, to, **event)})
    return run(app)


def edit(app, section, key="controls", **changes):
    """Move controls of a panel."""
    return send(app, shown(app, key)["name"], changes={section: changes})


def slide(app, changes, gesture=None, **message):
    """Send an edit, which has changed fields by section, down the channel. Return the answer."""
    panel = shown(app, "controls")
    return call(panel["address"], {"events": _events(app, panel["name"], changes=changes, gesture=gesture), **message})


def gesture(app, event, key="viewer", **value):
    """Send a viewer's "click" (pane, x, y) or "drag" (pane, xyxy)."""
    assert ("xyxy" in value) == (event == "drag")
    return send(app, key, subject=shown(app, key)["subject"], **value)


def open_tab(app, title, label):
    """Open a tab of the page with that title."""
    app.session_state[f"{title} tab"] = label
    return run(app)


def upload(app, *files, label="Upload your files"):
    """Give files, as (name, bytes), to the uploader whose label starts so."""
    uploader = next(each for each in app.file_uploader if each.label.startswith(label))
    typed = [(name, content, "application/octet-stream") for name, content in files]
    uploader.set_value(typed if uploader.proto.multiple_files else typed[0])
    return run(app)


def press(app, label):
    next(button for button in app.button if label in (button.label, button.key)).click()
    return run(app)


def headlines(app, key="viewer"):
    return {headline["label"]: headline["value"] for headline in shown(app, key)["headlines"]}


def link(app):
    written = [each.proto for each in app.get("bidi_component") if each.proto.id.endswith(("-link", "-address"))]
    return dict(parse_qsl(json.loads(written[-1].json)["query"]))


def alerts(app):
    """Return the page's errors and warnings, as they read."""
    return [alert.value.replace("\\", "").replace("\u2060", "") for alert in [*app.error, *app.warning]]


def png(array):
    content = io.BytesIO()
    Image.fromarray(array).save(content, "PNG")
    return content.getvalue()


def in_view(app):
    """Return the draw and the scene that the page shows."""
    with acting_for(app.session_state["visit"]):
        return on_screen()


def choose(app, label, option):
    next(box for box in app.selectbox if box.label == label).select(option)
    return run(app)


def pixels(data_uri):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(data_uri.partition(",")[2]))))
