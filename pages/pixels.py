from augscope.ui.pages.pixels.lesson import PixelsLesson
from augscope.ui.pages.pixels.page import PixelsPage

PixelsPage(PixelsLesson()).show()
