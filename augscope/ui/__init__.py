"""The app's widgets and pages. With ``app.py`` and ``pages/``, all that imports Streamlit. None of it is API."""
