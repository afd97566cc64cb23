"""The app's widgets and pages. With ``app.py`` and ``pages/``, this is all that imports Streamlit. None of it is API."""
