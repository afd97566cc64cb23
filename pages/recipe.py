from augscope.ui.pages.recipe.page import RecipePage

RecipePage().show()
