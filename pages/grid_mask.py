from augscope.ui.operators.grid_mask import GridMaskPage

GridMaskPage().show()
