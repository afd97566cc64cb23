from augscope.ui.operators.mask_pixel import MaskPixelPage

MaskPixelPage().show()
