"""Every use of Streamlit's internals and of its server, so that an upgrade touches nothing else."""
