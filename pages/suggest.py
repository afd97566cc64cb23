from augscope.ui.pages.suggest.page import show

show()
