"""The live pages: labelling images with a model's help, and reviewing a fitted study."""
