"""CUDA versions, GPU memory and shared GPUs."""
