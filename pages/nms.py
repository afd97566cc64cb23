from augscope.ui.lessons.nms import NmsLesson
from augscope.ui.operators.nms import NmsPage

NmsPage(NmsLesson()).show()
