"""The recipe, augmentation and the one training loop."""
