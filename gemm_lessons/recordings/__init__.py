"""Measurements from real GPUs, with a folder for each, and the code that keeps and replays them."""
