"""The containers that users pass, to blocks of documents."""
