"""Steadying the picture on a moving boat, and tracking what is in it."""
