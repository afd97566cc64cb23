from augscope.ui.pages.warp.lesson import WarpLesson
from augscope.ui.pages.warp.page import WarpPage

WarpPage(WarpLesson()).show()
