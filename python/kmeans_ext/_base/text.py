"""Users' text, made safe to show on one line."""

# Longer names would push the rest of a line out of view.
LONGEST_TEXT = 40


def one_line(text: object, longest: int = LONGEST_TEXT) -> str:
    """Control characters, which could steer a terminal, are spelt out; a long text is cut."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text)[: longest + 1])
    return shown if len(shown) <= longest else shown[: longest - 3] + "..."
