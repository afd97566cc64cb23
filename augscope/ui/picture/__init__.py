"""What a viewer shows, and how that becomes pixels. Nothing here knows an operator or imports Streamlit."""
