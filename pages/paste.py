from augscope.ui.operators.paste import PastePage

PastePage().show()
