"""The library's messages advise a command's options. On a page, they name its controls instead."""

_CONTROLS = {
    "Name the file's bands in order with --bands (such as --bands red,green,blue,nir)": "Change the bands",
    "A smaller --cell, or --format shp,": "A smaller cell size, or a shapefile,",
    "Pass a larger --cell or a smaller --boundary": "Enter a larger cell size, or load a smaller boundary",
    "Pass only this field's boundary, or state --unmapped-rate (0 for no spray)": (
        "Load only this field's boundary under Map"
    ),
    " (--unmapped-rate)": "",
    "Pass a --pattern": "Enter a Pattern",
    "fit --pattern": "fit the Pattern",
    "--pattern ": "Pattern ",
    "a --metadata table": "choose a Metadata table",
    ", --metadata with": ", choose a Metadata table with",
    "--plant NAME for one plant": "fill in Plant if all photos show one",
    ", or choose another -o": "",
    " Choose another -o.": "",
}


def for_the_page(message: str) -> str:
    for option, control in _CONTROLS.items():
        message = message.replace(option, control)
    return message
