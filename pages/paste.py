from augscope.ui.lessons.paste import PasteLesson
from augscope.ui.operators.paste import PastePage

PastePage(PasteLesson()).show()
