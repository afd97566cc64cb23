from augscope.ui.operators.crop import CropPage

CropPage().show()
