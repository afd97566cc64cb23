from augscope.ui.lessons.crop import CropLesson
from augscope.ui.operators.crop import CropPage

CropPage(CropLesson()).show()
