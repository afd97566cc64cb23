from pathlib import Path

from augscope.ui.pages.crop.page import CropPage
from augscope.ui.pages.grid_mask.page import GridMaskPage
from augscope.ui.pages.home.page import show
from augscope.ui.pages.mask_pixel.page import MaskPixelPage
from augscope.ui.pages.nms.page import NmsPage
from augscope.ui.pages.paste.page import PastePage
from augscope.ui.pages.pixels.page import PixelsPage
from augscope.ui.pages.warp.page import WarpPage

show(
    Path(__file__).parent,
    {
        "mask_pixel.py": MaskPixelPage(),
        "grid_mask.py": GridMaskPage(),
        "paste.py": PastePage(),
        "crop.py": CropPage(),
        "warp.py": WarpPage(),
        "pixels.py": PixelsPage(),
        "nms.py": NmsPage(),
    },
)
