from augscope.ui.pages.crop.lesson import CropLesson
from augscope.ui.pages.crop.page import CropPage

CropPage(CropLesson()).show()
