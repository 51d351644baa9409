"""The local web app. Its pages only ask, call the library, and show."""
