from augscope.ui.pages.recipe.pipeline import recipe_page

recipe_page().show()
