from augscope.ui.operators.nms import NmsPage

NmsPage().show()
