"""The field page: look at a mosaic, map it, teach a model, measure plots, and prescribe."""
