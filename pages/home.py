from augscope.ui.pages.home.page import show

show()
