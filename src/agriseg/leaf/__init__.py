"""From photos to leaf outlines, traits and growth."""
