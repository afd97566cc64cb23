from augscope.ui.pages.mask_pixel.lesson import MaskPixelLesson
from augscope.ui.pages.mask_pixel.page import MaskPixelPage

MaskPixelPage(MaskPixelLesson()).show()
