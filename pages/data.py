from augscope.ui.data.page import DataPage

DataPage().show()
