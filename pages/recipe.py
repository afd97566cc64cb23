from augscope.ui.recipe.page import RecipePage

RecipePage().show()
