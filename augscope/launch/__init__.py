"""What the app is started with: the data that it serves, and the kernels that it compiles ahead."""
