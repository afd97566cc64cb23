from augscope.ui.pages.nms.lesson import NmsLesson
from augscope.ui.pages.nms.page import NmsPage

NmsPage(NmsLesson()).show()
