"""The Detector protocol and the detectors that meet it."""
