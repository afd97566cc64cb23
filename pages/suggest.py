from pathlib import Path

from augscope.ui.pages.suggest.page import show

show(Path(__file__).with_name("recipe.py"))
