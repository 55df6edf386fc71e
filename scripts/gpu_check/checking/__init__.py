"""What runs on the machine with the GPU. It is copied into the packed folder."""
