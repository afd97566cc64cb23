from pathlib import Path

from augscope.ui import home
from augscope.ui.operators.crop import CropPage
from augscope.ui.operators.grid_mask import GridMaskPage
from augscope.ui.operators.mask_pixel import MaskPixelPage
from augscope.ui.operators.nms import NmsPage
from augscope.ui.operators.paste import PastePage

home.show(
    Path(__file__).parent,
    {
        "mask_pixel.py": MaskPixelPage(),
        "grid_mask.py": GridMaskPage(),
        "paste.py": PastePage(),
        "crop.py": CropPage(),
        "nms.py": NmsPage(),
    },
)
