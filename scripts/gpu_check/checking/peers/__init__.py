"""What dtf is timed beside: a bare cuBLAS call or a copy, PyTorch and JAX."""
