"""From text to terms, and the language of their expressions. Nothing here is ever run as code."""
