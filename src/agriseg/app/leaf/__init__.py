"""The leaf pages: a gallery, an editor for one photo, growth, and teaching."""
