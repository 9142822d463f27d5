"""The stated limits. The operating guide lists each of them."""

UPLOAD_BYTES = 2 * 2**30
JSON_BYTES = 256 * 2**20
JSON_DEPTH = 16
COLUMNS = 20_000
