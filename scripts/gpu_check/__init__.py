"""What scripts/gpu-check packs."""
