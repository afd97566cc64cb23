"""The app's navigation. Start it with ``augscope``, or with ``streamlit run app.py``."""

from pathlib import Path

import streamlit as st

from augscope.ui.hosting import MIDDLEWARE, lifespan
from augscope.ui.runtime.channel import ROUTES
from augscope.ui.widgets.chrome import run_page

PAGES = {
    "home": "Home",
    "data": "Data",
    "mask_pixel": "Mask pixel",
    "grid_mask": "GridMask",
    "paste": "Paste",
    "crop": "Crop",
    "warp": "Warp",
    "pixels": "Pixels",
    "nms": "NMS",
    "recipe": "Recipe",
    "suggest": "Suggest",
}


def main() -> None:
    """Run the page that the address names. Pages have no icons, since Streamlit would fetch those from another host."""
    folder = Path(__file__).resolve().with_name("pages")
    pages = [
        st.Page(folder / f"{name}.py", title=title, url_path=name.replace("_", "-"), default=name == "home")
        for name, title in PAGES.items()
    ]
    run_page(pages)


# As a plain script beside pages/, a first visit that links straight to a page would skip the navigation.
app = st.App(main, routes=ROUTES, middleware=MIDDLEWARE, lifespan=lifespan)
