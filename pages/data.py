from augscope.ui.pages.data.page import DataPage

DataPage().show()
