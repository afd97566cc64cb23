"""Scenes, still pictures and reports, with no Streamlit."""
