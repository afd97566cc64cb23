from augscope.ui.lessons.mask_pixel import MaskPixelLesson
from augscope.ui.operators.mask_pixel import MaskPixelPage

MaskPixelPage(MaskPixelLesson()).show()
