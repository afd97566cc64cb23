from augscope.ui.pages.grid_mask.lesson import GridMaskLesson
from augscope.ui.pages.grid_mask.page import GridMaskPage

GridMaskPage(GridMaskLesson()).show()
