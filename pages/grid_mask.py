from augscope.ui.lessons.grid_mask import GridMaskLesson
from augscope.ui.operators.grid_mask import GridMaskPage

GridMaskPage(GridMaskLesson()).show()
