"""The public functions, their torch operators and their gradients: a file for each."""
