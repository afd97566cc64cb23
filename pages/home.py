from augscope.ui import home
from augscope.ui.operators.crop import CropPage
from augscope.ui.operators.grid_mask import GridMaskPage
from augscope.ui.operators.mask_pixel import MaskPixelPage
from augscope.ui.operators.nms import NmsPage
from augscope.ui.operators.paste import PastePage

home.show(
    {
        "pages/mask_pixel.py": MaskPixelPage(),
        "pages/grid_mask.py": GridMaskPage(),
        "pages/paste.py": PastePage(),
        "pages/crop.py": CropPage(),
        "pages/nms.py": NmsPage(),
    }
)
