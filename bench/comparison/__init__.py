"""Workloads that are written once, and the engines that run them."""
