from augscope.ui.pages.paste.lesson import PasteLesson
from augscope.ui.pages.paste.page import PastePage

PastePage(PasteLesson()).show()
