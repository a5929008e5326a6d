"""What holds a kernel back, and why one point beats another. `show`, `explain` and the report all ask here."""
